"""The outages that a run is waiting out: at most one for each agent, whichever play met it.

Invariants:
- While an agent has an outage, one lane at a time may spawn it. That spawn is the probe.
- The lanes take turns, so a lane whose own model is down cannot hold up the others for good.
- An outage ends as soon as a model of its agent answers any spawn.
"""

import threading
import time
from dataclasses import dataclass, field

from looppool.types.records import Waiting


@dataclass
class _Outage:
    wait: Waiting
    since: float = field(default_factory=time.time)
    queue: list[object] = field(default_factory=list)
    """The lanes that are held up. The first makes the next probe, and stays until that is over."""

    def is_probed_by(self, lane: object) -> bool:
        return bool(self.queue) and self.queue[0] is lane


class Outages:
    def __init__(self) -> None:
        self._by_agent: dict[str, _Outage] = {}
        self._lock = threading.Lock()
        self.answered_at: dict[str, float] = {}
        """When a model of each agent was last heard from, by the monotonic clock."""

    def seconds(self, agent: str) -> float:
        """How long an agent's outage has lasted so far."""
        outage = self._by_agent.get(agent)
        return time.time() - outage.since if outage else 0.0

    def report(self, agent: str, lane: object, wait: Waiting) -> None:
        """A spawn has met an outage. One that was in flight when it began adds nothing."""
        with self._lock:
            outage = self._by_agent.setdefault(agent, _Outage(wait))
            if outage.is_probed_by(lane):
                outage.wait = wait
                del outage.queue[0]

    def wait_of(self, agent: str, lane: object) -> Waiting | None:
        """Join the queue, and return what holds the lane up. None means that it may spawn now."""
        with self._lock:
            if (outage := self._by_agent.get(agent)) is None:
                return None
            if lane not in outage.queue:
                outage.queue.append(lane)
            is_due = outage.is_probed_by(lane) and time.time() >= outage.wait.until
            return None if is_due else outage.wait

    def answered(self, agent: str) -> None:
        with self._lock:
            self.answered_at[agent] = time.monotonic()
            self._by_agent.pop(agent, None)

    def got_through(self, lane: object) -> None:
        """A lane's spawn has ended with no outage. If it was a probe, the outage is over."""
        with self._lock:
            self._by_agent = {
                agent: outage
                for agent, outage in self._by_agent.items()
                if not outage.is_probed_by(lane)
            }

    def leave(self, lane: object) -> None:
        """A lane waits and probes no longer, so the next one takes its place."""
        with self._lock:
            for outage in self._by_agent.values():
                outage.queue = [other for other in outage.queue if other is not lane]
