"""Playing a run's plays on this machine: a thread for each worker, since the work is waiting."""

import signal
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress

from looppool.errors import LooppoolError
from looppool.runner.play import Play, Run
from looppool.runner.plays import play_out
from looppool.store import inbox
from looppool.store.journal import Journal
from looppool.types.outcomes import Ending, Outcome
from looppool.types.records import Record, Told
from looppool.types.runs import Manifest
from looppool.workspace.worktree import Repository

_TICK_SECONDS = 0.2


class Workers:
    def __init__(
        self, run: Run, manifest: Manifest, journals: Mapping[str, Journal], input: Sequence[Record]
    ) -> None:
        self._run, self._manifest, self._journals, self._input = run, manifest, journals, input
        self._queue = deque(run.info.plays)
        self._going: set[Play] = set()
        self._unsuccessful = 0
        self._lock = threading.Lock()
        self._inbox = run.store.layout.inbox
        self._repository: Repository | None = None
        self.halt: Ending | None = None
        """What kept plays from starting, unless it was `--maxfail`."""
        run.read_inbox = self.read_inbox

    def play_all(self) -> None:
        run = self._run
        if run.playbook.matrix or run.playbook.workspace or run.uplink:
            self._repository = Repository(run.store.layout, self._manifest, run.store.held_fds)
        count = min(run.info.options.workers, len(self._queue))
        threads = [threading.Thread(target=self._work, name=f"worker {n}") for n in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():  # a signal that lands on a worker is handled only here
                thread.join(_TICK_SECONDS)
                self._look_after()
        if self._repository:
            self._repository.tidy()

    def _work(self) -> None:
        while play := self._take():
            result = play_out(play, self._manifest, self._repository, self._input)
            with self._lock:
                self._going.remove(play)
                self._unsuccessful += bool(result.outcome and result.outcome.unsuccessful)

    def _take(self) -> Play | None:
        run = self._run
        with self._lock:
            maxfail = run.info.options.maxfail
            if not self._queue or (maxfail and self._unsuccessful >= maxfail):
                return None
            # A play that was begun may need no more agents, and can speak for itself.
            is_new = self._journals[self._queue[0]].tally.source is None
            if (refusal := run.control.refusal(for_agent=is_new)) and run.playbook.matrix:
                self.halt = refusal
                return None
            play_id = self._queue.popleft()
            self._going.add(play := Play(run, play_id, self._journals[play_id]))
            return play

    def _look_after(self) -> None:
        with suppress(LooppoolError, OSError):  # it is tried again, and a write will report it
            self._run.store.heal()
        self.read_inbox()

    def read_inbox(self) -> None:
        control, uplink = self._run.control, self._run.uplink
        if halt := uplink and uplink.halt:
            is_urgent = halt.outcome is Outcome.INTERRUPTED
            control.interrupt(halt.signal, halt.reason) if is_urgent else control.halt(halt)
        with self._lock:
            for path, message in inbox.waiting(self._inbox):
                if self._act_on(message):
                    path.unlink(missing_ok=True)

    def _act_on(self, message: inbox.Tell | inbox.Stop) -> bool:
        if isinstance(message, inbox.Stop):
            if message.now:
                self._run.control.interrupt(signal.SIGINT, "stopped by `looppool stop --now`")
            else:
                self._run.control.halt(Ending(Outcome.PAUSED, "stopped by `looppool stop`"))
            return True
        delivered = False
        for play in self._going:
            with play.lock, self._run.surviving():
                if play.journal.tally.source and not play.state.ending:
                    delivered = True
                    play.write(Told(text=message.text))
        return delivered
