"""A new run."""

import shutil
import time
from typing import Any

from looppool.errors import UsageError
from looppool.playbook import variables
from looppool.run import collection as matrix
from looppool.run.collection import select
from looppool.run.config import Loaded
from looppool.run.run import Sitting
from looppool.store.journal import RunStore, new_run_id
from looppool.store.layout import Layout
from looppool.store.stored_run import stored_runs
from looppool.types.outcomes import Outcome, RunResult
from looppool.types.runs import Manifest, Options
from looppool.workspace.git import Git, in_repository
from looppool.workspace.worktree import starting_point

Plays = dict[str, dict[str, Any]]


def collect(loaded: Loaded, keyword: str | None = None, last_failed: bool = False) -> Plays:
    """The plays that a run would have, each with its values from the matrix."""
    playbook = loaded.playbook
    loaded.require_sound(*variables.missing(playbook, loaded.given))
    plays = matrix.collect(playbook, variables.resolve(playbook, loaded.given), loaded.project)
    chosen = select(plays, keyword)
    if not chosen:
        raise UsageError(f"-k {keyword!r} selects none of {len(plays)} plays (see --collect-only)")
    if last_failed:
        done = _completed_last_time(loaded)
        chosen = [play_id for play_id in chosen if play_id not in done]
        if not chosen:
            raise UsageError("--lf: every play completed last time (leave it out to play them all)")
    return {play_id: plays[play_id] for play_id in chosen}


def _completed_last_time(loaded: Loaded) -> set[str]:
    """Each play is judged by the latest run of this playbook that started it."""
    outcomes = {}
    for run in stored_runs(loaded.project):
        if run.manifest.source.name == loaded.playbook.name:
            outcomes.update({play.id: play.outcome for play in run.result().plays})
    return {play_id for play_id, outcome in outcomes.items() if outcome is Outcome.COMPLETED}


def start(
    loaded: Loaded,
    plays: Plays,
    options: Options,
    limit: int | None = None,
    real_waits: bool = True,
) -> RunResult:
    playbook, project = loaded.playbook, loaded.project
    commit: str | None = None
    branch: str | None = None
    warnings: list[str] = []
    if playbook.matrix or playbook.workspace:
        merges = bool(playbook.workspace and playbook.workspace.merge)
        commit, branch, warnings = starting_point(project, merges)
    elif in_repository(project):
        commit = Git(project).ask("rev-parse", "--verify", "HEAD")
    manifest = Manifest(
        id=new_run_id(),
        created=time.time(),
        project=str(project),
        source=playbook.source,
        sets=loaded.sets,
        given=dict(loaded.given),
        plays=plays,
        options=options,
        base_commit=commit,
        base_branch=branch,
    )
    with RunStore(Layout(project, manifest.id)) as store:
        try:
            sitting = Sitting(loaded, store, manifest)
            return sitting.play(list(plays)[:limit], warnings=warnings, real_waits=real_waits)
        except UsageError:
            if not any(store.layout.journal(play_id).exists() for play_id in plays):
                shutil.rmtree(store.layout.folder)  # or it would pass for the latest run
            raise
