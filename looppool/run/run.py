"""A run while one runner has it: from `looppool_run_start` to `looppool_run_end`."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from looppool.errors import UsageError, storing
from looppool.playbook.builder import build
from looppool.pluginmanager.blame import blaming, explain
from looppool.rules.needs import Needs
from looppool.rules.state import State
from looppool.run.access import RunAccess
from looppool.run.config import Config
from looppool.run.control import Control
from looppool.run.scheduler import Scheduler
from looppool.store import inbox
from looppool.store.journal import Journal
from looppool.store.layout import link_runs
from looppool.store.run_store import RunStore
from looppool.store.stored_run import begun_plays, last_at, run_result, stored_runs
from looppool.system.files import remove
from looppool.system.processes import Keepers
from looppool.system.signals import on_stop_signals
from looppool.templates.renderer import Templates
from looppool.types.executors import Executor, Uplink
from looppool.types.outcomes import Ending, RunResult
from looppool.types.playbook import Playbook
from looppool.types.records import AnyRecord
from looppool.types.runs import Manifest, RunInfo
from looppool.types.tasks import Backlog
from looppool.workspace.git import in_repository, inherited_environment
from looppool.workspace.repository import Repository, place_for_worktrees

if TYPE_CHECKING:
    from looppool.runner.result_cache import ResultCache
    from looppool.workspace.clean_copy import CleanCopies

_ONLY_HERE = {
    "copy": "which have none of your ignored files (have workspace.setup make them there)",
    "branch": "where a play's branch carries it between workers (rename the branch afterwards)",
    "publish": "where a play's branch is pushed in any case (publish it afterwards)",
}
"""The keys of `workspace` that cannot be used on other machines, each with the reason."""


class _AnyScheduler(Protocol):
    halt: Ending | None

    def play_all(self) -> None: ...


class Run:
    """What the plays of a run share. `info`, `control` and `keepers` exist once it is played."""

    info: RunInfo
    control: Control
    keepers: Keepers
    uncommitted = 0
    """How many files differed from the last commit, if it is a new run in the user's checkout."""
    first_worker = 0
    """The number of its first worker. A machine that plays others' plays may have several runs."""

    def __init__(
        self, config: Config, store: RunStore, manifest: Manifest, uplink: Uplink | None = None
    ) -> None:
        self.config, self.store, self.uplink = config, store, uplink
        self.hook = config.plugins.hook
        self.environment = inherited_environment()
        self.read_inbox: Callable[[], None] = lambda: None
        """This acts on any `tell` or `stop` that is waiting. The scheduler provides it."""
        self.ready_agents: set[str] = set()
        """The agents that are known to have been able to start, at some time in this run."""
        self.cleanup = ExitStack()
        """It is closed once the plays have ended."""
        self._playbooks = {id(config.playbook.source): config.playbook}
        self._templates: dict[int, Templates] = {}
        self._copies: CleanCopies | None = None
        self._lock = threading.Lock()
        self.has_worktrees = config.playbook.source.has_worktrees or uplink is not None
        with blaming(config.plugins):
            self.masker = config.plugins.masker()
        self.journals = {i: Journal(store.layout.journal(i), self.masker) for i in manifest.plays}
        self.manifest = replace(
            manifest,
            source=config.playbook.source,
            sets=config.sets,
            given=dict(config.given),
            options=config.options,
            taken_up=time.time(),
            earlier_seconds=manifest.seconds_until(last_at(self._states())),
        )

    def play(
        self,
        play_ids: Sequence[str],
        *,
        input: Sequence[AnyRecord] = (),
        warnings: Sequence[str] = (),
        stop: inbox.Stop | None = None,
    ) -> RunResult:
        """Play some of the run's plays, as far as their needs and `--limit` allow.

        `input` is written into each of their journals first.
        """
        self.config.require_snapshots()
        away = self.manifest.away or {}
        ordered = self.needs().in_order(list(dict.fromkeys([*play_ids, *away])))
        plays = [*ordered[: self.config.limit], *away]
        access = RunAccess(self, plays[0]) if plays else None
        self.info = self._info(plays, warnings, access)
        executor = None if self.uplink else self._executor()
        if executor:
            self.info = replace(self.info, payers=("the login of each worker",))
        elif access:
            self._check_agents(access)
        self.store.save(self.manifest)
        self._reset_inbox(stop)
        cost_usd = sum(play.spent.cost for play in self.info.earlier)
        self.control = Control(self.info, cost_usd, self.manifest.earlier_seconds, self.uplink)
        self.keepers = Keepers(self.store.held_fds)
        with closing(self.control), on_stop_signals(self.control.interrupt), self.keepers:
            if executor:
                from looppool.run.remote import RemoteScheduler

                return self._schedule(RemoteScheduler(self, input, executor))
            self.keepers.prepare()
            return self._schedule(Scheduler(self, input))

    def keep_only(self, play_ids: Sequence[str], backlog: Backlog) -> None:
        """Take the other plays out of the run, which must not be playing yet."""
        self.journals = {play_id: self.journals[play_id] for play_id in play_ids}
        plays = {play_id: self.manifest.plays[play_id] for play_id in play_ids}
        self.manifest = replace(self.manifest, plays=plays, backlog=backlog)

    def needs(self) -> Needs:
        """What the plays wait for, as the journals stand now."""
        begun = begun_plays(self._states()).values()
        return Needs(self.manifest.backlog, self.manifest.plays, begun)

    def explain(self, error: Exception) -> str:
        """Turn an exception into a play's reason, and log it if it is a plugin's or a bug."""
        return explain(error, self.config.plugins, self.info.folder / "errors.log", self.masker)

    @contextmanager
    def surviving(self) -> Iterator[None]:
        """Only report an exception. This is for steps that must not change an outcome."""
        try:
            yield
        except Exception as error:
            print(f"warning: {self.explain(error)}", file=sys.stderr)

    def playbook_of(self, play_id: str) -> Playbook:
        """A play has its own where the path of a template or a playbook depends on the matrix."""
        source = self.manifest.source.variant(self.manifest.plays[play_id])
        if id(source) not in self._playbooks:
            self._playbooks[id(source)] = build(source, self.config.extensions, [])
        return self._playbooks[id(source)]

    def templates(self, playbook: Playbook) -> Templates:
        """The plays share these, so that each template is compiled once in a run."""
        if id(playbook) not in self._templates:
            self._templates[id(playbook)] = Templates(playbook.source)
        return self._templates[id(playbook)]

    def clean_copies(self) -> "CleanCopies":
        """Most runs need none. Raises `UsageError` if there is no place for them."""
        from looppool.workspace.clean_copy import CleanCopies

        with self._lock:
            manifest, project = self.manifest, self.config.project
            if not (self.has_worktrees or manifest.worktrees):
                folder = place_for_worktrees(project, manifest.id)
                self.manifest = replace(manifest, worktrees=str(folder))
                self.store.save(self.manifest)
            if not self._copies:
                self._copies = CleanCopies(Repository(self.manifest, project, self.store.held_fds))
            return self._copies

    def close_copies(self) -> None:
        remove(self.store.layout.results_scratch)
        if self._copies or self.manifest.worktrees:
            self.clean_copies().close(is_over=not self._result(None, 0).resumable)

    @cached_property
    def temporary_folder(self) -> Path:
        return Path(self.cleanup.enter_context(TemporaryDirectory(prefix="looppool-")))

    @cached_property
    def results(self) -> "ResultCache":
        from looppool.runner.result_cache import ResultCache

        return ResultCache(self.store.layout.results)

    def _schedule(self, scheduler: _AnyScheduler) -> RunResult:
        try:
            with blaming(self.config.plugins):
                self.hook.looppool_run_start(run=self.info)
            scheduler.play_all()
        finally:
            with self.surviving(), storing(self.store.layout.link):
                link_runs(self.config.project)  # an agent may have cleaned the links away
            with self.surviving():
                self.cleanup.close()
            result = self._result(scheduler.halt, self.control.seconds)
            with self.surviving():
                self.hook.looppool_run_end(run=self.info, result=result)
        return result

    def _info(
        self, play_ids: Sequence[str], warnings: Sequence[str], access: RunAccess | None
    ) -> RunInfo:
        config, manifest, playbook = self.config, self.manifest, self.config.playbook
        merges = playbook.workspace and playbook.workspace.merge
        so_far = self._result(None, 0)
        return RunInfo(
            id=manifest.id,
            playbook=playbook.name,
            project=config.project,
            folder=self.store.layout.folder,
            plays=tuple(dict.fromkeys(play_ids)),
            earlier=so_far.plays,
            budget=playbook.budget,
            options=manifest.options,
            config=playbook.plugin_keys,
            warnings=(*map(str, config.problems), *warnings, *self._warnings()),
            mask=self.masker.text,
            base_commit=manifest.base_commit,
            merges_into=manifest.base_branch if merges else None,
            delegated=self.uplink is not None,
            may_run=access.may_run() if access else (),
            confined=access.confined() if access else "",
            inner_budgets=playbook.inner_budgets,
            until=config.until,
            tasks=manifest.backlog.left_out() if manifest.backlog else "",
            waiting=so_far.waiting,
            uncommitted=self.uncommitted,
        )

    def _check_agents(self, access: RunAccess) -> None:
        """Refuse the run if its agents cannot start on this machine, and note who pays for them."""
        self.ready_agents = self.config.ready_agents()
        if not self.config.is_test:
            access.require_sandbox()
            payers, doubts = access.payers()
            self.info = replace(self.info, payers=payers, warnings=(*self.info.warnings, *doubts))

    def _executor(self) -> Executor | None:
        """A run stays where it began, since its journals and branches are there."""
        info = self.info
        with blaming(self.config.plugins):
            executor: Executor | None = self.hook.looppool_executor(run=info)
        was_handed_over = self.manifest.away is not None
        if was_handed_over and not executor:
            raise UsageError(f"run {info.id} is played elsewhere (resume it with that plugin)")
        if executor and info.earlier and not was_handed_over:
            raise UsageError(f"run {info.id} was begun here, and cannot move (start a new one)")
        for key, why in _ONLY_HERE.items():
            if executor and getattr(self.config.playbook.workspace, key, None):
                place = self.config.playbook.source.place(("workspace", key))
                raise UsageError(
                    f"{place}: workspace.{key} cannot be used on other machines, {why}"
                )
        return executor

    def _reset_inbox(self, stop: inbox.Stop | None) -> None:
        for path, message in inbox.waiting(self.store.layout.inbox):
            if isinstance(message, inbox.Stop):  # it was meant for an earlier runner
                path.unlink()
        if stop:
            inbox.post(self.store.layout.inbox, stop)

    def _warnings(self) -> list[str]:
        config, manifest = self.config, self.manifest
        warnings = [
            f"run {other.id} is also working in this folder, and may change the same files"
            for other in stored_runs(config.project)
            if other.id != manifest.id and other.is_live
        ]
        roles = (role for role in config.playbook.roles.values() if role.kind == "agent")
        agents = {role.agent_name: config.extensions.agents.get(role.agent_name) for role in roles}
        for name, agent in agents.items():
            if manifest.options.max_cost_usd and agent and not agent.reports_cost:
                warnings.append(f"the {name} agent reports no cost, so --max-cost cannot limit it")
        if config.playbook.budget.stall and not in_repository(config.project):
            warnings.append("budget.stall needs a git repository to see progress in")
        return warnings

    def _states(self) -> dict[str, State]:
        return {play_id: journal.state for play_id, journal in self.journals.items()}

    def _result(self, halt: Ending | None, seconds: float) -> RunResult:
        result = run_result(self.manifest, self._states(), seconds)
        return replace(
            result, plays=self.masker.within(result.plays), halt=self.masker.within(halt)
        )
