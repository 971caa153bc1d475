"""Which plays may start, given the tasks that their own tasks need.

Invariants:
- What a play waits for follows from the manifest and the other plays' journals alone, so a kill
  can neither free a play nor hold one up.
- A play that has begun waits for nothing.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

from looppool.types.outcomes import Outcome, PlayResult
from looppool.types.tasks import REOPENED, Backlog
from looppool.types.text import listed


def frees_others(play: PlayResult) -> bool:
    """True if a play that starts now would find this one's work."""
    return play.merged or (play.outcome is Outcome.COMPLETED and play.changed_nothing)


class Needs:
    """What each of a run's plays waits for, at one moment."""

    def __init__(
        self,
        backlog: Backlog | None,
        plays: Mapping[str, Mapping[str, Any]],
        begun: Iterable[PlayResult] = (),
    ) -> None:
        self._backlog, self._plays = backlog, plays
        self._begun = {play.id: play for play in begun}
        self._plays_of: defaultdict[str, list[str]] = defaultdict(list)
        if backlog:
            for play_id, values in plays.items():
                self._plays_of[values[backlog.variable]].append(play_id)

    def unmet(self, play_id: str) -> Iterator[tuple[str, str | None]]:
        """Yield each task that holds a play up, and that task's play if this run has one."""
        if not self._backlog or play_id in self._begun:
            return
        for name in self._backlog.needs.get(self._plays[play_id][self._backlog.variable], ()):
            if name not in self._plays_of or self._backlog.held.get(name) == REOPENED:
                yield name, None
            for other in self._plays_of.get(name, ()):
                if not (other in self._begun and frees_others(self._begun[other])):
                    yield name, other

    def waiting(self) -> dict[str, str]:
        """For each play that cannot start yet, the reason."""
        if not (self._backlog and self._backlog.needs):
            return {}
        reasons = {}
        for play_id in self._plays:
            if needs := dict.fromkeys(self._describe(*need) for need in self.unmet(play_id)):
                reasons[play_id] = f"needs {listed(needs)}"
        return reasons

    def _describe(self, name: str, play_id: str | None) -> str:
        assert self._backlog
        if play_id is None:
            return f"{name} ({self._backlog.held.get(name, 'not selected')})"
        outcome = self._begun[play_id].outcome if play_id in self._begun else None
        if outcome is Outcome.COMPLETED:
            return f"{name} (not merged)"
        if outcome and self._begun[play_id].undone:
            return f"{name} (undone)"
        return f"{name} ({outcome})" if outcome else name

    def in_order(self, play_ids: Sequence[str]) -> list[str]:
        """The order in which one worker would take these plays, less any that it never could."""
        queue = Queue(self, play_ids)
        order = []
        while queue.next:
            order.append(queue.take())
            queue.free(order[-1])
        return order

    def behind(self, play_ids: Sequence[str]) -> list[str]:
        """The plays that would be free to start if these were merged, and so on."""
        waiting = [play_id for play_id in self._plays if any(self.unmet(play_id))]
        return [i for i in self.in_order([*play_ids, *waiting]) if any(self.unmet(i))]


class Queue:
    """Plays that are yet to start. Of those that are ready, the first that was given comes next."""

    def __init__(self, needs: Needs, play_ids: Sequence[str]) -> None:
        self._ids = play_ids
        self._ranks = {play_id: at for at, play_id in enumerate(play_ids)}
        self._graph = TopologicalSorter(
            {i: {other for _, other in needs.unmet(i)} for i in play_ids}
        )
        self._graph.prepare()
        self._ready: list[int] = []
        """A heap of the ranks of the plays that are ready."""
        self.left = len(play_ids)
        self._gather()

    @property
    def next(self) -> str | None:
        return self._ids[self._ready[0]] if self._ready else None

    def take(self) -> str:
        self.left -= 1
        return self._ids[heapq.heappop(self._ready)]

    def free(self, play_id: str) -> None:
        """Let the plays start that waited only for this one, which has been taken."""
        self._graph.done(play_id)
        self._gather()

    def _gather(self) -> None:
        for play_id in self._graph.get_ready():
            if play_id in self._ranks:  # any other is not to be played, and so frees nobody
                heapq.heappush(self._ready, self._ranks[play_id])
