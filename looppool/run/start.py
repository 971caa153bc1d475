"""Starting a new run."""

import shutil
import time
from contextlib import closing

from looppool.errors import UsageError
from looppool.run.collection import Plays, collect
from looppool.run.config import Config
from looppool.run.run import Run
from looppool.store.layout import link_runs
from looppool.store.run_store import RunStore, new_run_id
from looppool.types.outcomes import RunResult
from looppool.types.runs import Manifest
from looppool.workspace.git import Git, in_repository
from looppool.workspace.worktree import starting_point


def start(config: Config, plays: Plays | None = None) -> RunResult:
    """Play the given plays, or else all that the configuration selects."""
    playbook, project, plays = config.playbook, config.project, plays or collect(config)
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
        task_path=config.task_path,
        plays=plays,
        base_commit=commit,
        base_branch=branch,
    )
    with closing(RunStore(project, manifest.id)) as store:
        try:
            return Run(config, store, manifest).play(list(plays)[: config.limit], warnings=warnings)
        except UsageError:
            if not any(store.layout.journal(play_id).exists() for play_id in plays):
                shutil.rmtree(store.layout.folder)  # or it would pass for the latest run
                link_runs(project)
            raise
