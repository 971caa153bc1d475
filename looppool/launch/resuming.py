"""Taking up a stored run."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from looppool.errors import UsageError
from looppool.launch.loading import Loaded, load
from looppool.launch.sitting import Sitting
from looppool.model.outcomes import RunResult
from looppool.model.records import Answered, Record, Told
from looppool.model.runs import Options
from looppool.model.spawns import Answer
from looppool.playbook import variables
from looppool.plugins import Plugins
from looppool.pool.selection import select
from looppool.store.reading import StoredRun
from looppool.store.writing import RunStore


def load_stored(
    run: StoredRun,
    requested: Sequence[str | object] = (),
    sets: Sequence[str] = (),
    reload: bool = False,
) -> Loaded:
    """A run's playbook as it was stored, or read again from its files, under any new `--set`."""
    manifest, project = run.manifest, run.layout.project
    stored = [spec for spec in manifest.options.plugins if not _is_undone(spec, requested)]
    plugins = Plugins([*stored, *requested], project)
    reset = {setting.partition("=")[0].removeprefix("vars.") for setting in sets}
    given = {name: value for name, value in manifest.given.items() if name not in reset}
    every_set = (*manifest.sets, *sets)
    if reload:
        loaded = load(manifest.source.file, project, plugins, every_set, given)
    else:
        loaded = load(manifest.source, project, plugins, sets, given)
    return dataclasses.replace(loaded, sets=every_set)


def _is_undone(spec: str, requested: Sequence[str | object]) -> bool:
    return spec.startswith("no:") and spec.removeprefix("no:") in requested


def resume(
    run: StoredRun,
    loaded: Loaded,
    options: Options,
    *,
    keyword: str | None = None,
    limit: int | None = None,
    approve: bool | None = None,
    message: str | None = None,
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
        input: list[Record] = [Told(text=message)] if message else []
        if approve is not None:
            if not (chosen := [play_id for play_id in chosen if states[play_id].questions()]):
                raise UsageError(f"run {run.id} is waiting for no answer (resume it without one)")
            input = [Answered(answer=Answer(approve, message or ""))]
        warnings = [] if chosen else [f"run {run.id} has nothing left to play"]
        return sitting.play(chosen[:limit], input=input, warnings=warnings)


def _refuse_change_of_workspace(run: StoredRun, loaded: Loaded) -> None:
    def has_worktrees(data: dict[str, object]) -> bool:
        return bool(data.get("matrix")) or data.get("workspace") is not None

    if has_worktrees(run.manifest.source.data) != has_worktrees(loaded.playbook.source.data):
        raise UsageError("a run cannot move into or out of worktrees (start a new one)")
