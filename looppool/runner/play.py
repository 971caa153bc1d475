"""One play, from the first record that this runner writes for it to the last."""

import itertools
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from looppool.errors import LooppoolError, Pause, StorageError, storing, suggest
from looppool.playbook import variables
from looppool.rules.state import State
from looppool.runner.environment import inherited
from looppool.runner.lane import Lane
from looppool.runner.loop import play_lane
from looppool.runner.play_files import PlayFiles
from looppool.store import layout
from looppool.system.files import replace_file
from looppool.system.processes import Child
from looppool.types.agent import Agent
from looppool.types.outcomes import Ending, Outcome, PlayResult
from looppool.types.playbook import Role
from looppool.types.records import (
    Answered,
    Configured,
    Ended,
    Record,
    Resumed,
    SpawnFinished,
    SpawnStarted,
    Warned,
)
from looppool.types.runs import PlayInfo
from looppool.workspace.git import Git, find_git_folder

if TYPE_CHECKING:
    from looppool.run.run import Run
    from looppool.workspace.working_copy import WorkingCopy
    from looppool.workspace.worktree import Worktree


class Play:
    """A play that is being played: its journal, its folder, its agents and its programs."""

    def __init__(self, run: "Run", play_id: str, worker: int) -> None:
        self.run, self.id = run, play_id
        self.journal = run.journals[play_id]
        self.playbook = run.playbook_of(play_id)
        self._worker = worker
        self.began = time.time()
        self.cwd = run.info.project
        self.copy: Worktree | None = None
        self.git: Git | None = None
        """Git at the top of the checkout that it works in. `prefix` leads from there to `cwd`."""
        self.prefix = ""
        self.files = PlayFiles(self, None)
        self.info = PlayInfo(
            id=play_id,
            run=run.info,
            folder=self.journal.folder,
            changed_files=lambda: self.files.changed_files(),  # `enter` replaces `files`
            task=run.manifest.task_of(play_id),
        )
        self.functions: dict[str, Any] = {}
        """The functions that plugins give to its templates."""
        self.children: list[Child] = []
        """The programs that may still be running."""
        self.admitted: set[tuple[str, ...]] = set()
        """The lanes that may spawn an agent, and have not yet journaled that spawn."""
        self.told_once: set[str] = set()
        """The warnings that are not to be repeated."""
        self._agents: dict[str, Agent] = {}
        self.lock = threading.RLock()
        self.next_number = itertools.count(self.state.spawns + 1).__next__

    @property
    def state(self) -> State:
        return self.journal.state

    @property
    def branch_start(self) -> str:
        """The commit that the work in its worktree is counted from."""
        return self.state.branch_start or self.run.manifest.base_commit or "HEAD"

    @property
    def task_to_finish(self) -> str | None:
        """The task that its merge finishes, if there is one, as a trailer names it."""
        backlog, task = self.run.manifest.backlog, self.info.task
        if not (backlog and task) or backlog.is_shared:
            return None
        from looppool.tasks.trailers import trailer_value

        name = self.run.manifest.plays[self.id][backlog.variable]
        return self.run.masker.text(trailer_value(name, task, self.prefix))

    def run_to_end(self, input: Sequence[Record]) -> PlayResult:
        """Whatever goes wrong ends the play as failed, so that it can be resumed."""
        run = self.run
        try:
            try:
                run.hook.looppool_play_start(play=self.info)
            finally:
                self._open(input)
            if run.has_worktrees:
                from looppool.runner.worktree_play import WorktreePlay  # most runs need none

                ending = WorktreePlay(self, run.clean_copies()).play()
            else:
                ending = self._play_in_checkout()
        except Pause as pause:
            ending = Ending(Outcome.PAUSED, str(pause))
        except Exception as error:
            ending = Ending(Outcome.FAILED, run.explain(error))
            if isinstance(error, StorageError):  # no other play could be journaled either
                run.control.halt(ending)
        return self._close(ending)

    def _play_in_checkout(self) -> Ending:
        self.enter(self.cwd)
        lane = Lane(self, self.playbook)
        if lane.prover:
            from looppool.runner.trial import trial  # it is slow to load

            if halt := trial(lane, lane.prover):
                return halt
        return play_lane(lane)

    def enter(self, cwd: Path, copy: "Worktree | None" = None) -> None:
        """Work in a folder from now on, which may be in a worktree."""
        self.cwd, self.copy = cwd, copy
        self.files = PlayFiles(self, cwd)
        self.load_functions(cwd)
        if found := find_git_folder(cwd):
            self.git = copy.git if copy else Git(found[0], self.run.store.held_fds)
            self.prefix = "".join(f"{part}/" for part in cwd.relative_to(self.git.cwd).parts)

    def find_tests(self) -> str:
        """The first command that is found holds, so that deleting the tests turns no proof off."""
        from looppool.workspace.find_tests import find_tests

        if (file := layout.found_tests(self.info.folder)).exists():
            return file.read_text()
        if self.run.config.is_test:
            return ""
        if command := find_tests(self.cwd, self.environment({}, None)):
            with storing(file):
                replace_file(file, command.encode())
        return command

    def load_functions(self, cwd: Path) -> None:
        for functions in reversed(self.run.hook.looppool_template_functions(cwd=cwd)):
            self.functions |= functions

    def environment(
        self, added: Mapping[str, str], copy: "WorkingCopy | None", role: Role | None = None
    ) -> dict[str, str]:
        """The environment for a program in `copy`, or else in the play's own folder."""
        run, copy = self.run, copy or self.copy
        added = {
            "LOOPPOOL_PROJECT": str(run.info.project),
            "LOOPPOOL_RUN": run.info.id,
            "LOOPPOOL_PLAY": self.id,
            "LOOPPOOL_WORKER": str(self._worker),
            **added,
        }
        env = run.environment
        if role:
            env = inherited(env, role, run.config.agent_of(role))
        return copy.environment(env, added) if copy else env | added

    def write(self, record: Record) -> None:
        with self.lock:
            shown = self.journal.append(record)
            if isinstance(record, SpawnFinished):
                self.run.control.charge(record.spent.cost)
            if isinstance(record, SpawnStarted | Ended):
                self.journal.sync()
            self.run.hook.looppool_record(play=self.info, record=shown)

    def agent(self, name: str) -> Agent:
        """This play's own instance of an agent."""
        with self.lock:
            if name not in self._agents:
                if name not in (known := self.run.config.extensions.agents):
                    raise LooppoolError(f"unknown agent {name!r} ({suggest(name, known)})")
                self._agents[name] = known[name]()
            return self._agents[name]

    def end_conversations(self, outcome: Outcome) -> None:
        try:
            while self._agents:
                self._agents.popitem()[1].close(outcome)
        finally:
            for child in self.children:
                child.stop()
            while self.children:
                self.children.pop().close()

    def _open(self, input: Sequence[Record]) -> None:
        """Journal the playbook and the variables where they are new, and then the user's input."""
        state, playbook, manifest = self.state, self.playbook, self.run.manifest
        vars = variables.resolve(playbook, manifest.given) | manifest.plays[self.id]
        known = state.configured_vars
        changed = {k: value for k, value in vars.items() if k not in known or known[k] != value}
        if state.source:
            self.write(Resumed(moved=self.run.info.delegated))
        if changed or state.source != playbook.source:
            backlog, task = manifest.backlog, self.info.task
            self.write(
                Configured(
                    source=playbook.source,
                    vars=changed,
                    budget=playbook.budget,
                    base_commit=manifest.base_commit,
                    pooled=bool(playbook.matrix),
                    tasks={backlog.variable: task} if backlog and task and not state.source else {},
                )
            )
        for record in input:
            if isinstance(record, Answered):
                for lane in self.state.questions():
                    self.write(Answered(answer=record.answer, lane=lane))
            else:
                self.write(record)

    def _close(self, ending: Ending) -> PlayResult:
        """Each step is taken even if the one before it failed, and none changes the ending."""
        run = self.run
        with run.surviving():
            self.end_conversations(ending.outcome)
        if not ending.outcome.resumable:
            with run.surviving():
                for note in self.state.notes[self.state.notes_read :]:
                    self.write(Warned(text=f"no agent was spawned after this note: {note}"))
        size = None
        if ending.outcome is not Outcome.COMPLETED and self.state.spawns:
            with run.surviving():
                size = None if run.control.project_is_gone() else self.files.size()
        with run.surviving():
            self.write(Ended(ending=ending, size=size if size and size.files else None))
        if self.state.ending is None:  # it could not be journaled, as on a full disk
            self.journal.apply(Ended(ending=ending))
        result = run.masker.within(self.state.result(self.id))
        with run.surviving():
            run.hook.looppool_play_end(play=self.info, result=result)
        with run.surviving():
            self.files.close()
        self.journal.close()
        return result
