"""One sitting of a run: from taking its lock to letting it go."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from looppool.engine.control import Control
from looppool.engine.playing import Run
from looppool.launch.blame import blaming, explain
from looppool.launch.loading import Loaded
from looppool.model.outcomes import Ending, RunResult
from looppool.model.records import Record
from looppool.model.runs import Manifest, RunInfo
from looppool.pool.workers import Workers
from looppool.store import inbox
from looppool.store.reading import stored_runs
from looppool.store.writing import Journal, RunStore
from looppool.system.processes import Keepers
from looppool.system.signals import on_stop_signals


class Sitting:
    def __init__(self, loaded: Loaded, store: RunStore, manifest: Manifest) -> None:
        self._loaded, self._store, self._manifest = loaded, store, manifest
        with blaming(loaded.plugins):
            self._masker = loaded.plugins.masker()
        self.journals: Mapping[str, Journal] = {
            play_id: store.journal(play_id, self._masker) for play_id in manifest.plays
        }

    def play(
        self,
        play_ids: Sequence[str],
        *,
        input: Sequence[Record] = (),
        warnings: Sequence[str] = (),
        real_waits: bool = True,
    ) -> RunResult:
        """Play some of the run's plays. `input` is written into each of them first."""
        loaded, store, manifest = self._loaded, self._store, self._take_up()
        earlier = self._result(None, 0)
        control = Control(manifest.options, earlier.spent.cost, manifest.earlier_seconds)
        info = RunInfo(
            id=manifest.id,
            playbook=loaded.playbook.name,
            project=loaded.project,
            folder=store.layout.folder,
            plays=tuple(play_ids),
            earlier=earlier.plays,
            budget=loaded.playbook.budget,
            options=manifest.options,
            config=loaded.playbook.plugin_keys,
            warnings=(*map(str, loaded.problems), *warnings, *self._warnings()),
            mask=self._masker.text,
        )
        log = store.layout.folder / "errors.log"
        with (
            closing(control),
            on_stop_signals(control.interrupt),
            Keepers(store.held_fds) as keepers,
        ):
            keepers.prepare()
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
                real_waits=real_waits,
            )
            return self._sit(run, Workers(run, manifest, self.journals, list(input)))

    def _sit(self, run: Run, workers: Workers) -> RunResult:
        try:
            with blaming(self._loaded.plugins):
                run.hook.looppool_run_start(run=run.info)
            workers.play_all()
        finally:
            with run.surviving():
                self._store.heal(everything=True)
            result = self._result(workers.halt, run.control.seconds)
            with run.surviving():
                run.hook.looppool_run_end(run=run.info, result=result)
        return result

    def _take_up(self) -> Manifest:
        manifest = self._manifest
        last_at = max(journal.tally.last_at for journal in self.journals.values())
        seconds = manifest.earlier_seconds + max(last_at - manifest.taken_up, 0)
        manifest = replace(manifest, taken_up=time.time(), earlier_seconds=seconds)
        self._store.save(manifest)
        for path, message in inbox.waiting(self._store.layout.inbox):
            if isinstance(message, inbox.Stop):  # it was meant for an earlier runner
                path.unlink()
        return manifest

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
