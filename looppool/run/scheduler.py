"""Playing a run's plays on this machine: a thread for each worker, since the work is waiting."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from looppool.errors import LooppoolError
from looppool.rules.needs import Queue, frees_others
from looppool.run.capacity import files_per_worker, make_room_for
from looppool.run.control import STOPPED
from looppool.runner.play import Play
from looppool.store import inbox
from looppool.system import open_files
from looppool.types.outcomes import Ending, Outcome
from looppool.types.records import Record, Told

if TYPE_CHECKING:
    from looppool.run.run import Run

_TICK_SECONDS = 0.2


class Scheduler:
    def __init__(self, run: "Run", input: Sequence[Record]) -> None:
        """Raises `UsageError` if the workers would need more open files than they can have."""
        self._run, self._input = run, input
        self._queue = Queue(run.needs(), run.info.plays)
        self._going: set[Play] = set()
        self._unsuccessful = 0
        self._failure: Ending | None = None
        """What the first exception outside a play has halted the run with."""
        self._lock = threading.Condition()
        """Workers with no play that is ready wait on this for another play to end."""
        self._inbox = run.store.layout.inbox
        self.halt: Ending | None = None
        """The reason that some plays were not started, unless it was `--maxfail`."""
        run.read_inbox = self.read_inbox
        options = run.info.options
        self._workers = min(options.workers, self._queue.left)
        keeps_spares = not options.flags.get("no_warm")
        playbooks = {id(each): each for each in map(run.playbook_of, run.info.plays)}.values()
        needs = (files_per_worker(each, keeps_spares=keeps_spares) for each in playbooks)
        self._files_each = max(needs, default=1)
        make_room_for(self._workers, self._files_each)

    def play_all(self) -> None:
        run = self._run
        if run.has_worktrees:  # git's objection to the repository is the run's, not a play's
            run.clean_copies()
        threads = [
            threading.Thread(target=self._work, args=(worker,), name=f"worker {worker}")
            for worker in range(run.first_worker, run.first_worker + self._workers)
        ]
        with self._halting():
            for thread in threads:
                thread.start()
        for thread in threads:
            while thread.is_alive():  # a signal that lands on a worker is handled only here
                thread.join(_TICK_SECONDS)
                with self._halting():
                    self.read_inbox()
        if self._queue.left or self._going:
            self.halt = self.halt or self._failure
        with run.surviving():
            run.close_copies()

    @contextmanager
    def _halting(self) -> Iterator[None]:
        """An exception only halts the run, since what the workers use must outlast them all."""
        try:
            yield
        except Exception as error:
            if not self._failure:
                self._failure = Ending(Outcome.FAILED, self._run.explain(error))
                self._run.control.halt(self._failure)

    def _work(self, worker: int) -> None:
        with self._halting():
            while play := self._take(worker):
                result = play.run_to_end(self._input)
                outcome = result.outcome
                with self._lock:
                    if frees_others(result):
                        self._queue.free(play.id)
                    self._lock.notify_all()
                    self._going.remove(play)
                    if outcome and outcome.unsuccessful:
                        self._unsuccessful += 1
                if outcome is Outcome.FAILED and open_files.room() < self._files_each:
                    raise LooppoolError(open_files.shortage())  # the next play would fail too

    def _take(self, worker: int) -> Play | None:
        """Wait for a play that is ready. None means that the worker is to start no more."""
        run = self._run
        with self._lock:
            while self._queue.left and self._going and not (self._queue.next or self._failure):
                self._lock.wait(_TICK_SECONDS)
            play_id = self._queue.next
            maxfail = run.info.options.maxfail
            if not play_id or (maxfail and self._unsuccessful >= maxfail):
                return None
            # A play that was begun may need no more agents, so it is left to check that itself.
            is_new = run.journals[play_id].state.source is None
            if (refusal := run.control.refusal(for_agent=is_new)) and run.config.playbook.matrix:
                self.halt = refusal
                return None
            play = Play(run, self._queue.take(), worker)
            self._going.add(play)
            return play

    def read_inbox(self) -> None:
        control, uplink = self._run.control, self._run.uplink
        if halt := uplink and uplink.halt:
            if halt.outcome is Outcome.INTERRUPTED:
                control.interrupt(halt.signal, halt.reason)
            else:
                control.halt(halt)
        with self._lock:
            for path, message in inbox.waiting(self._inbox):
                if self._act_on(message):
                    path.unlink(missing_ok=True)

    def _act_on(self, message: inbox.Tell | inbox.Stop) -> bool:
        """False for a note that no play could take, which then stays in the inbox."""
        if isinstance(message, inbox.Stop):
            if message.now:
                self._run.control.interrupt(signal.SIGINT, "stopped by `looppool stop --now`")
            else:
                self._run.control.halt(STOPPED)
            return True
        delivered = False
        for play in self._going:
            with play.lock, self._run.surviving():
                if play.state.source and not play.state.ending:
                    delivered = True
                    play.write(Told(text=message.text))
        return delivered
