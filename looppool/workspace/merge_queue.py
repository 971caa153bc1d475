"""The order in which plays move the user's branch, and the commit that each one builds on.

In a train, an entry builds on the commit that is offered ahead of it, as if that had landed, so
that all of them can be verified side by side. An entry that is alone waits for the front instead,
and those behind it wait until it has left.

Invariants:
- Only the entry at the front moves the branch, or takes its own failure for true.
- When an offer is taken back, every entry behind it is stale, and must begin again. So an entry
  that reaches the front without being stale was built on nothing but what has landed.
- A process holds the repository's merge lock for as long as its queue has entries. While another
  process waits for that lock, no entry can join, so the queue empties and the other has its turn.
- Nothing here is stored. After a kill, the plays join a new queue and are verified again.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from looppool.system.lock import Turns


class MergeQueue:
    def __init__(self, folder: Path) -> None:
        self._entrance = Turns(folder / "merge-entrance-lock")
        self._lock = Turns(folder / "merge-lock")
        self._held_lock = ExitStack()
        self.entries: list[QueueEntry] = []
        self.changed = threading.Condition()
        """This guards the entries, and is notified whenever one of them changes or leaves."""

    @contextmanager
    def take(
        self, check: Callable[[], None] | None = None, *, is_alone: bool = True
    ) -> Iterator["QueueEntry"]:
        """Take a place at the back. `check` may raise to give up a wait for another process."""
        entry = QueueEntry(self, is_alone)
        with self._entrance.take(check), self.changed:
            if not self.entries:
                self._held_lock.enter_context(self._lock.take(check))
            self.entries.append(entry)
        try:
            if is_alone:
                entry.begin()
            yield entry
        finally:
            with self.changed:
                entry.offer(None)
                self.entries.remove(entry)
                if not self.entries:
                    self._held_lock.close()
                self.changed.notify_all()


class QueueEntry:
    def __init__(self, queue: MergeQueue, is_alone: bool) -> None:
        self._queue, self._is_alone = queue, is_alone
        self._offered: str | None = None
        self._has_answered = False
        """True once those behind know whether it has a commit for them to build on."""
        self._has_begun = False
        self._is_stale = False
        """True if it was built on a commit that is not going to land."""
        self.had_company = False
        """True if another entry may have run its commands since this one last began."""

    def begin(self) -> str | None:
        """Wait for the commit to build on. None stands for the tip of the branch."""
        with self._queue.changed:
            self._unsettle(self._behind())
            self._offered, self._has_answered = None, False
            self._queue.changed.wait_for(self._may_begin)
            self._is_stale, self.had_company, self._has_begun = False, False, True
            for other in self._queue.entries:
                if other is not self and other._has_begun:
                    self.had_company = other.had_company = True
            offers = [entry._offered for entry in self._ahead() if entry._offered]
            return offers[-1] if offers else None

    def offer(self, commit: str | None) -> None:
        """Give those behind a commit to build on. With None they are to do without this entry."""
        with self._queue.changed:
            if self._is_stale or self._is_alone:
                return
            if self._offered:
                self._unsettle(self._behind())
            self._offered, self._has_answered = commit, True
            self._queue.changed.notify_all()

    def note_landed(self) -> None:
        """The branch is at the offered commit, so those behind are right to build on it."""
        with self._queue.changed:
            self._offered = None

    def reaches_front(self) -> bool:
        """Wait until all the entries ahead have left. False if this one goes stale first."""
        with self._queue.changed:
            self._queue.changed.wait_for(lambda: self._is_stale or not self._ahead())
            return not self._is_stale

    def _may_begin(self) -> bool:
        if self._is_alone:
            return not self._ahead()
        return all(entry._has_answered for entry in self._ahead())

    def _unsettle(self, entries: list["QueueEntry"]) -> None:
        for entry in entries:
            entry._is_stale, entry._offered, entry._has_answered = True, None, False
        self._queue.changed.notify_all()

    def _ahead(self) -> list["QueueEntry"]:
        return self._queue.entries[: self._queue.entries.index(self)]

    def _behind(self) -> list["QueueEntry"]:
        return self._queue.entries[self._queue.entries.index(self) + 1 :]
