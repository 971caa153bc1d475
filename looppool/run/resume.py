"""Taking up a stored run."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from looppool.errors import UsageError
from looppool.playbook import variables
from looppool.pluginmanager.manager import Plugins
from looppool.run.collection import select
from looppool.run.config import Loaded, load
from looppool.run.run import Sitting
from looppool.store import inbox
from looppool.store.journal import RunStore
from looppool.store.stored_run import StoredRun
from looppool.types.outcomes import RunResult
from looppool.types.records import Answered, AnyRecord, Told
from looppool.types.runs import Options
from looppool.types.spawns import Answer


def load_stored(
    run: StoredRun,
    requested: Sequence[str | object] = (),
    sets: Sequence[str] = (),
    reload: bool = False,
) -> Loaded:
    """A run's playbook as it was stored, or read again from its files, under any new `--set`."""
    manifest, project = run.manifest, run.layout.project
    plugins = Plugins(requested, project, stored=manifest.options.plugins)
    reset = {setting.partition("=")[0].removeprefix("vars.") for setting in sets}
    given = {name: value for name, value in manifest.given.items() if name not in reset}
    every_set = (*manifest.sets, *sets)
    if reload:
        loaded = load(manifest.source.file, project, plugins, every_set, given)
    else:
        loaded = load(manifest.source, project, plugins, sets, given)
    return dataclasses.replace(loaded, sets=every_set)


def resume(
    run: StoredRun,
    loaded: Loaded,
    options: Options,
    *,
    keyword: str | None = None,
    limit: int | None = None,
    approve: bool | None = None,
    message: str | None = None,
    real_waits: bool = True,
) -> RunResult:
    """Play on every play that is not completed or aborted."""
    playbook = loaded.playbook
    loaded.require_sound(*variables.missing(playbook, loaded.given))
    _refuse_change_of_workspace(run, loaded)
    variables.resolve(playbook, loaded.given)
    with RunStore(run.layout) as store:
        manifest = replace(
            StoredRun(loaded.project, run.id).manifest,  # as the last runner left it
            source=playbook.source,
            sets=loaded.sets,
            given=dict(loaded.given),
            options=options,
        )
        sitting = Sitting(loaded, store, manifest)
        states = {play_id: journal.tally.state for play_id, journal in sitting.journals.items()}
        if not (chosen := select(states, keyword)):
            raise UsageError(
                f"-k {keyword!r} selects no play of run {run.id} (see `looppool show`)"
            )
        chosen = [i for i in chosen if not (end := states[i].ending) or end.outcome.resumable]
        input: list[AnyRecord] = [Told(text=message)] if message else []
        if approve is not None:
            if not (chosen := [play_id for play_id in chosen if states[play_id].questions()]):
                raise UsageError(f"run {run.id} is waiting for no answer (resume it without one)")
            input = [Answered(answer=Answer(approve, message or ""))]
        warnings = [] if chosen or manifest.away else [f"run {run.id} has nothing left to play"]
        if manifest.away and (input or manifest.source != run.manifest.source):
            warnings.append(f"{len(manifest.away)} plays are elsewhere, and go on as they were")
        return sitting.play(chosen[:limit], input=input, warnings=warnings, real_waits=real_waits)


def recall(run: StoredRun, *, now: bool) -> RunResult:
    """Stop the plays that a runner has left going elsewhere."""
    loaded = load_stored(run)
    loaded.require_sound()
    with RunStore(run.layout) as store:
        manifest = StoredRun(loaded.project, run.id).manifest
        return Sitting(loaded, store, manifest).play((), stop=inbox.Stop(now))


def _refuse_change_of_workspace(run: StoredRun, loaded: Loaded) -> None:
    def has_worktrees(data: dict[str, object]) -> bool:
        return bool(data.get("matrix")) or data.get("workspace") is not None

    if has_worktrees(run.manifest.source.data) != has_worktrees(loaded.playbook.source.data):
        raise UsageError("a run cannot move into or out of worktrees (start a new one)")
