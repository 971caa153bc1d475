"""What all the plays of a run answer to: signals, `stop`, the run's budgets, and its waits."""

import math
import os
import signal
import threading
import time
from contextlib import suppress

from looppool.errors import Pause
from looppool.run.outages import Outages
from looppool.system.signals import Flag
from looppool.types.executors import Uplink
from looppool.types.outcomes import Ending, Outcome
from looppool.types.records import Waiting
from looppool.types.runs import RunInfo
from looppool.types.units import format_duration, format_money

STOPPED = Ending(Outcome.PAUSED, "stopped by `looppool stop`")

_CLOCK_CHECK_SECONDS = 10.0
"""A long sleep looks at the clock this often, since a machine that is suspended stops timers."""


class Control:
    """With an `uplink`, the run's other plays are on other machines, and spend from it too."""

    def __init__(
        self,
        run: RunInfo,
        earlier_cost_usd: float,
        earlier_seconds: float,
        uplink: Uplink | None,
    ) -> None:
        self._options, self._uplink = run.options, uplink
        self._project, self._project_status = run.project, run.project.stat()
        self._cost_usd = earlier_cost_usd
        self._elsewhere_usd = 0.0
        """What the plays on other machines had spent, when the uplink was last asked."""
        self._began = time.time() - earlier_seconds
        self._until = run.until or math.inf
        self._lock = threading.Lock()
        self.trial_lock = threading.Lock()
        """The play that holds this is trying the proof's command, and the others wait for it."""
        self._halted = Flag()
        self.interrupted = Flag()
        self.halt_ending: Ending | None = None
        """Once set, no further spawn starts, and plays end with this."""
        self.limit_waits: dict[str, Waiting] = {}
        """Each agent's latest usage limit. A limit that one play has met holds for every play."""
        self.outages = Outages()

    def close(self) -> None:
        self._halted.close()
        self.interrupted.close()

    def halt(self, ending: Ending) -> None:
        """Let the spawns in flight end, and start no more."""
        self.halt_ending = self.halt_ending or ending
        self._halted.set()

    def interrupt(self, number: int, reason: str | None = None) -> None:
        """Halt, and stop the spawns in flight too. This is safe in a signal handler."""
        if not self.interrupted.raised:
            cause = "" if reason else "signal"
            reason = reason or f"interrupted by {signal.Signals(number).name}"
            self.halt_ending = Ending(Outcome.INTERRUPTED, reason, int(number), cause)
            self.interrupted.set()
            self._halted.set()

    def charge(self, cost_usd: float) -> None:
        with self._lock:
            self._cost_usd = round(self._cost_usd + cost_usd, 9)

    @property
    def seconds(self) -> float:
        return time.time() - self._began

    @property
    def cost_left_usd(self) -> float | None:
        ceiling = self._options.max_cost_usd
        return None if ceiling is None else ceiling - self._cost_usd - self._elsewhere_usd

    def refusal(self, *, for_agent: bool) -> Ending | None:
        """Why no spawn may start now, or None if one may."""
        ceiling, longest = self._options.max_cost_usd, self._options.max_seconds
        if self.halt_ending or self.project_is_gone():
            return self.halt_ending
        if longest is not None and self.seconds >= longest:
            return _exhausted(f"the run has had its {format_duration(longest)}", "--max-time")
        if time.time() >= self._until:
            time_of_day = time.strftime("%H:%M", time.localtime(self._until))
            return _exhausted(f"it is past {time_of_day}, the run's --until", "--until")
        if for_agent and ceiling is not None:
            if self._uplink:
                with self._lock:
                    self._elsewhere_usd = self._uplink.elsewhere().cost_usd
            if (cost_usd := round(self._cost_usd + self._elsewhere_usd, 9)) >= ceiling:
                spent = f"{format_money(cost_usd)} of {format_money(ceiling)}"
                return _exhausted(f"the run has spent {spent}", "--max-cost")
        return None

    def project_is_gone(self) -> bool:
        """True if the project's folder has been moved or deleted, which also halts the run."""
        with suppress(OSError):
            if os.path.samestat(self._project.stat(), self._project_status):
                return False
        self.halt(Ending(Outcome.PAUSED, self._gone))
        return True

    def require_project(self) -> None:
        if self.project_is_gone():
            raise Pause(self._gone)

    @property
    def _gone(self) -> str:
        way_out = "run `looppool resume` where it is now"
        return f"the project is no longer at {self._project} ({way_out})"

    def sleep_until(self, epoch_seconds: float) -> None:
        """Sleep, but not past a halt or the run's `--max-time` or `--until`."""
        epoch_seconds = min(epoch_seconds, self._until)
        if self._options.max_seconds is not None:
            epoch_seconds = min(epoch_seconds, self._began + self._options.max_seconds)
        while (left := epoch_seconds - time.time()) > 0:
            if self._halted.wait(min(left, _CLOCK_CHECK_SECONDS)):
                return


def _exhausted(problem: str, flag: str) -> Ending:
    return Ending.caused_by(flag, Outcome.EXHAUSTED, problem)
