"""When a runner is killed, and what it was doing then.

Most steps take milliseconds, and a clock would seldom find them. So a kill is aimed: it comes a
random moment after a record of a kind that is drawn by lot.
"""

import random
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from benchmarks.soak.journals import Journals
from looppool import records

PHASES = STARTING, OPENING, SPAWNING, WAITING, PROVING, VERIFYING, MERGING = (
    "at start-up",
    "in a trial or a new worktree",
    "in an agent's spawn",
    "in a wait",
    "in a proof",
    "in verify",
    "in a commit or a merge",
)
SILENCE_SECONDS = 90
_LONGEST_WAIT_SECONDS = 5
_POLL_SECONDS = 0.004
_PATIENCE_RECORDS = 20
"""If the record that a kill is aimed at is not among so many, the kill comes anyway."""

Aim = type[records.Record] | str
"""A kind of record, or `STARTING` or `VERIFYING`."""


class Hung(Exception):
    pass


class Killer:
    def __init__(
        self,
        chance: random.Random,
        journals: Journals,
        aims: Sequence[Aim],
        respite_records: int,
    ) -> None:
        """A runner may write up to `respite_records` before the kill is aimed."""
        self._chance, self._journals = chance, journals
        self._aims, self._respite_records = aims, respite_records
        self._start_up_seconds = 0.3

    def await_moment(
        self, runner: subprocess.Popen[str], is_verifying: Callable[[], bool], *, is_due: bool
    ) -> None:
        """Return when it is time for the kill, or the runner has ended. Raises `Hung`.

        Even if no kill is due, a wait is cut short by one, since `resume` tries at once.
        """
        chance = self._chance
        aim = chance.choice(self._aims) if is_due else None
        respite, count = chance.randint(0, self._respite_records), 0
        began = heard = time.monotonic()
        if aim == STARTING:
            return _pause(runner, chance.uniform(0.3, 1.1) * self._start_up_seconds)
        while runner.poll() is None:
            for record in self._journals.read():
                heard, count = time.monotonic(), count + 1
                if count == 1:
                    self._start_up_seconds = heard - began
                if isinstance(record, records.Waiting):
                    is_long = record.until - record.at > _LONGEST_WAIT_SECONDS
                    if is_long or not is_due or chance.random() < 0.7:
                        return _pause(runner, chance.uniform(0, 0.1))
                is_aim = type(record) is aim and count > respite
                if is_aim or (is_due and count > respite + _PATIENCE_RECORDS):
                    return _pause(runner, 0.15 * chance.random() ** 3)
            if aim == VERIFYING and is_verifying():
                return _pause(runner, chance.uniform(0, 0.02))
            if time.monotonic() > heard + SILENCE_SECONDS:
                raise Hung
            time.sleep(_POLL_SECONDS)
        return None


def _pause(runner: subprocess.Popen[str], seconds: float) -> None:
    with suppress(subprocess.TimeoutExpired):
        runner.wait(seconds)


def phases(journals: Journals, since: float) -> set[str]:
    """What the plays were doing, by the last records of the runner that began at `since`."""
    last = [each[-1] for each in journals.records.values() if each and each[-1].at >= since]
    return set(filter(None, map(_phase_after, last))) if last else {STARTING}


def _phase_after(record: records.Record) -> str | None:
    match record:
        case records.Tried() | records.Branched():
            return OPENING
        case records.SpawnStarted(kind="agent") | records.Connected():
            return SPAWNING
        case records.Waiting():
            return WAITING
        case records.SpawnStarted():
            return PROVING
        case records.Graded() | records.Committed() | records.Verified() | records.Merged():
            return MERGING
    return None
