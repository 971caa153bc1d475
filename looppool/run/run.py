"""One sitting of a run: from taking its lock to letting it go."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from looppool.errors import UsageError
from looppool.pluginmanager.blame import blaming, explain
from looppool.run.config import Loaded
from looppool.run.control import Control
from looppool.run.linking import LinkedControl
from looppool.run.remote import Dispatcher, Parcel
from looppool.run.scheduler import Workers
from looppool.runner.play import Run
from looppool.store import inbox
from looppool.store.journal import Journal, RunStore
from looppool.store.stored_run import stored_runs
from looppool.system.signals import on_stop_signals
from looppool.types.executors import Executor, Uplink
from looppool.types.outcomes import Ending, RunResult
from looppool.types.records import AnyRecord
from looppool.types.runs import Manifest, RunInfo


class Sitting:
    def __init__(
        self, loaded: Loaded, store: RunStore, manifest: Manifest, uplink: Uplink | None = None
    ) -> None:
        self._loaded, self._store, self._uplink = loaded, store, uplink
        with blaming(loaded.plugins):
            self._masker = loaded.plugins.masker()
        self.journals: Mapping[str, Journal] = {
            play_id: store.journal(play_id, self._masker) for play_id in manifest.plays
        }
        last_at = max(journal.tally.last_at for journal in self.journals.values())
        seconds = manifest.earlier_seconds + max(last_at - manifest.taken_up, 0)
        self._manifest = replace(manifest, taken_up=time.time(), earlier_seconds=seconds)

    def play(
        self,
        play_ids: Sequence[str],
        *,
        input: Sequence[AnyRecord] = (),
        warnings: Sequence[str] = (),
        stop: inbox.Stop | None = None,
        real_waits: bool = True,
    ) -> RunResult:
        """Play some of the run's plays. `input` is written into each of them first."""
        loaded, store, manifest = self._loaded, self._store, self._manifest
        info = self._info([*play_ids, *(manifest.away or ())], warnings)
        executor = None if self._uplink else self._executor(info)
        if info.plays and not executor:
            loaded.require_agents()
        self._take_up(stop)
        log = store.layout.folder / "errors.log"
        with (
            closing(self._control(info)) as control,
            on_stop_signals(control.interrupt),
            store.keepers() as keepers,
        ):
            run = Run(
                info=info,
                playbook=loaded.playbook,
                extensions=loaded.extensions,
                hook=loaded.plugins.hook,
                store=store,
                masker=self._masker,
                control=control,
                keepers=keepers,
                explain=partial(explain, plugins=loaded.plugins, log=log, masker=self._masker),
                uplink=self._uplink,
                real_waits=real_waits,
            )
            if executor:
                parcel = Parcel(manifest, list(input))
                return self._sit(run, Dispatcher(run, parcel, self.journals, executor))
            keepers.prepare()
            return self._sit(run, Workers(run, manifest, self.journals, input))

    def _sit(self, run: Run, crew: Workers | Dispatcher) -> RunResult:
        try:
            with blaming(self._loaded.plugins):
                run.hook.looppool_run_start(run=run.info)
            crew.play_all()
        finally:
            with run.surviving():
                self._store.heal(everything=True)
            result = self._result(crew.halt, run.control.seconds)
            with run.surviving():
                run.hook.looppool_run_end(run=run.info, result=result)
        return result

    def _info(self, play_ids: Sequence[str], warnings: Sequence[str]) -> RunInfo:
        loaded, manifest, playbook = self._loaded, self._manifest, self._loaded.playbook
        merges = playbook.workspace and playbook.workspace.merge
        return RunInfo(
            id=manifest.id,
            playbook=playbook.name,
            project=loaded.project,
            folder=self._store.layout.folder,
            plays=tuple(dict.fromkeys(play_ids)),
            earlier=self._result(None, 0).plays,
            budget=playbook.budget,
            options=manifest.options,
            config=playbook.plugin_keys,
            warnings=(*map(str, loaded.problems), *warnings, *self._warnings()),
            mask=self._masker.text,
            base_commit=manifest.base_commit,
            merges_into=manifest.base_branch if merges else None,
            delegated=self._uplink is not None,
        )

    def _executor(self, info: RunInfo) -> Executor | None:
        """A run stays where it began, since its journals and branches are there."""
        with blaming(self._loaded.plugins):
            executor: Executor | None = self._loaded.plugins.hook.looppool_executor(run=info)
        was_handed_over = self._manifest.away is not None
        if was_handed_over and not executor:
            raise UsageError(f"run {info.id} is played elsewhere (resume it with that plugin)")
        if executor and info.earlier and not was_handed_over:
            raise UsageError(f"run {info.id} was begun here, and cannot move (start a new one)")
        return executor

    def _take_up(self, stop: inbox.Stop | None) -> None:
        self._store.save(self._manifest)
        for path, message in inbox.waiting(self._store.layout.inbox):
            if isinstance(message, inbox.Stop):  # it was meant for an earlier runner
                path.unlink()
        if stop:
            inbox.post(self._store.layout.inbox, stop)

    def _control(self, info: RunInfo) -> Control:
        earlier = sum(play.spent.cost for play in info.earlier), self._manifest.earlier_seconds
        if self._uplink:
            return LinkedControl(info.options, *earlier, self._uplink)
        return Control(info.options, *earlier)

    def _warnings(self) -> list[str]:
        loaded, manifest = self._loaded, self._manifest
        warnings = [
            f"run {other.id} is also working in this folder, and may change the same files"
            for other in stored_runs(loaded.project)
            if other.id != manifest.id and other.is_live
        ]
        roles = (role for role in loaded.playbook.roles.values() if role.kind == "agent")
        agents = {role.agent_name: loaded.extensions.agents.get(role.agent_name) for role in roles}
        for name, agent in agents.items():
            if manifest.options.max_cost_usd and agent and not agent.reports_cost:
                warnings.append(f"the {name} agent reports no cost, so --max-cost cannot limit it")
        if loaded.playbook.budget.stall and not manifest.base_commit:
            warnings.append("budget.stall needs a git repository with a commit to see progress in")
        return warnings

    def _result(self, halt: Ending | None, seconds: float) -> RunResult:
        tallies = [journal.tally for journal in self.journals.values()]
        result = RunResult(
            id=self._manifest.id,
            plays=tuple(tally.result for tally in tallies if tally.last_at or tally.state.ending),
            pending=tuple(t.play_id for t in tallies if not (t.last_at or t.state.ending)),
            halt=halt,
            seconds=seconds,
        )
        return replace(
            result, plays=self._masker.within(result.plays), halt=self._masker.within(halt)
        )
