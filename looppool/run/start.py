"""Starting a new run."""

import os
import shutil
import time
from contextlib import closing, suppress
from pathlib import Path

from looppool.errors import StorageError, UsageError, WorkspaceError
from looppool.run.collection import Collection, collect
from looppool.run.config import Config
from looppool.run.run import Run
from looppool.store.layout import link_runs
from looppool.store.run_store import RunStore, new_run_id
from looppool.store.stored_run import stored_runs
from looppool.system.output_files import output_files
from looppool.types.outcomes import Ending, Outcome, RunResult
from looppool.types.records import Warned
from looppool.types.runs import Manifest
from looppool.types.text import listed
from looppool.workspace.git import Git, find_git_folder, in_repository
from looppool.workspace.repository import place_for_worktrees, starting_point


def start(config: Config, collection: Collection | None = None) -> RunResult:
    """Play the given plays, or else all that the configuration selects."""
    collection = collection or collect(config)
    plays = collection.plays
    if not collection.needs.in_order(list(plays)):
        return _nothing_to_play(collection)
    config = config.with_variants(plays.values())
    playbook, project = config.playbook, config.project
    commit: str | None = None
    branch: str | None = None
    worktrees: str | None = None
    warnings = list(collection.warnings)
    uncommitted = 0
    run_id = new_run_id()
    if playbook.source.has_worktrees:
        merges = bool(playbook.workspace and playbook.workspace.merge)
        commit, branch, unseen = starting_point(project, merges)
        warnings += unseen
        try:
            worktrees = str(place_for_worktrees(project, run_id))
        except UsageError as error:
            if os.environ.get("LOOPPOOL_WORKTREES"):
                raise
            warnings.append(f"worktrees are made in .looppool/, since {error}")
    elif in_repository(project):
        with suppress(WorkspaceError):  # the play's first snapshot fails too, and warns of it
            commit = Git(project).commit_of("HEAD")
            uncommitted = _count_uncommitted(project)
    manifest = Manifest(
        id=run_id,
        created=time.time(),
        project=str(project),
        source=playbook.source,
        task_path=config.task_path,
        plays=plays,
        base_commit=commit,
        base_branch=branch,
        worktrees=worktrees,
        backlog=collection.backlog,
    )
    with closing(RunStore(project, manifest.id)) as store:
        try:
            news = [] if playbook.source.has_worktrees else _left_unfinished(store, manifest)
            run = Run(config, store, manifest)
            run.uncommitted = uncommitted
            return run.play(list(plays), input=news, warnings=warnings)
        except UsageError:
            if not any(store.layout.journal(play_id).exists() for play_id in plays):
                shutil.rmtree(store.layout.folder)  # or it would pass for the latest run
                link_runs(project)
            raise


def _count_uncommitted(project: Path) -> int:
    """The file that looppool's own output goes to is nobody's work."""
    top, _ = find_git_folder(project) or (project, None)
    return len({top / path for path in Git(project).uncommitted(".")} - {*output_files()})


def _nothing_to_play(collection: Collection) -> RunResult:
    """No run is stored, so the latest is still the one that `resume` and `show` mean."""
    waiting = collection.needs.waiting()
    left_out = collection.backlog.left_out() if collection.backlog else ""
    halt = Ending(Outcome.COMPLETED, f"no task is left to play ({left_out})")
    if waiting:
        halt = Ending(Outcome.PAUSED, f"no task can start, since each needs another ({left_out})")
    return RunResult(id="", plays=(), pending=tuple(waiting), halt=halt, waiting=waiting)


def _left_unfinished(store: RunStore, manifest: Manifest) -> list[Warned]:
    """Warn if the last run in this folder was killed, since no guard has judged what it left."""
    project = store.layout.project
    try:
        earlier = (run for run in reversed(stored_runs(project)) if run.id < manifest.id)
        last = next((run for run in earlier if not run.manifest.source.has_worktrees), None)
        plays = last.result().plays if last else ()
    except StorageError:  # `looppool runs` reports a run that cannot be read
        return []
    if not (last and plays and plays[0].ending and plays[0].ending.cause == "died"):
        return []
    try:
        from looppool.workspace.snapshot import changed_by_now

        files = changed_by_now(
            project, last.layout.play(plays[0].id), store.layout.scratch(last.id)
        )
    except (WorkspaceError, OSError) as error:
        left = f"may have changed files, which cannot be listed: {error}"
    else:
        left = f"these files differ from its start: {listed(files)}" if files else "changed no file"
    resume = f"`looppool resume {last.id}` takes it up, and undoes what its guards forbid"
    return [Warned(text=f"run {last.id} was killed before it finished, and {left} ({resume})")]
