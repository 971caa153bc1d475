"""Deleting a run.

Invariants:
- A run is judged and deleted under its lock, so no runner can take it up meanwhile.
- No branch is deleted, and no worktree that holds anything that a branch does not.
- A run that holds files that a guard set aside is kept, since they may be the user's only copy.
"""

import shutil
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct

from looppool.errors import LooppoolError, WorkspaceError
from looppool.store.layout import link_runs, set_aside
from looppool.store.lock import Lock
from looppool.store.stored_run import StoredRun
from looppool.views.format import path_in_run
from looppool.workspace.git import Git, in_repository


class PruneResult(Struct, frozen=True):
    """What became of a run. The fields are those of `runs --prune --json`."""

    run: str
    pruned: bool = False
    reason: str | None = None
    """Why the run was kept."""
    branches: tuple[str, ...] = ()
    """The branches that outlive a pruned run."""


def last_used(run: StoredRun) -> float:
    times = [0.0]
    for file in (run.layout.manifest, *run.folder.glob("plays/*/journal.jsonl")):
        with suppress(OSError):
            times.append(file.stat().st_mtime)
    return max(times)


def prune(run: StoredRun, *, resumable: bool, dry_run: bool) -> PruneResult:
    try:
        with closing(Lock(run.layout.lock)) as lock:
            if not lock.acquire(patience_seconds=0.2):
                return PruneResult(run.id, reason="it is running")
            if reason := _reason_to_keep(run, resumable):
                return PruneResult(run.id, reason=reason)
            if not dry_run:
                _delete(run)
    except (OSError, WorkspaceError) as error:
        return PruneResult(run.id, reason=f"it could not be deleted: {error}")
    return PruneResult(run.id, pruned=True, branches=_branches(run))


def _reason_to_keep(run: StoredRun, resumable: bool) -> str | None:
    for worktree in _worktrees(run):
        if not _is_on_a_branch(worktree):
            return f"{worktree} holds uncommitted work (commit it or delete it)"
    for play_folder in sorted(run.folder.glob("plays/*")):
        for folder, names in set_aside(play_folder).items():
            file = path_in_run(run.layout, folder / names[0])
            folders = path_in_run(run.layout, run.folder / "plays/*/refused")
            way_out = f"save what you need, and delete {folders}"
            return f"it holds files that a guard set aside, such as {file} ({way_out})"
    try:
        if run.manifest.away:
            return "some of its plays are on other machines (resume it, and stop it)"
        why = "it can be resumed" if run.result().resumable else None
    except LooppoolError:
        why = "it cannot be read"
    return f"{why} (--resumable prunes it all the same)" if why and not resumable else None


def _worktrees(run: StoredRun) -> list[Path]:
    return sorted(run.layout.worktrees.iterdir()) if run.layout.worktrees.is_dir() else []


def _is_on_a_branch(worktree: Path) -> bool:
    """True if a branch has all that the worktree holds. Raises if git cannot tell."""
    git = Git(worktree, env={"GIT_CEILING_DIRECTORIES": str(worktree.parent)})
    status = git("status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none")
    return status == "" and bool(git("for-each-ref", "--contains", "HEAD", "refs/heads"))


def _delete(run: StoredRun) -> None:
    for worktree in _worktrees(run):
        Git(run.layout.project)("worktree", "remove", str(worktree))
    with suppress(FileNotFoundError):
        run.layout.worktrees.rmdir()
    # The folder is moved first, since a half-deleted run would look as if it had not begun.
    rubbish = run.folder.parent.with_name("pruned")
    rubbish.mkdir(mode=0o700, exist_ok=True)
    run.folder.rename(rubbish / run.id)
    shutil.rmtree(rubbish, ignore_errors=True)
    link_runs(run.layout.project)


def _branches(run: StoredRun) -> tuple[str, ...]:
    if not in_repository(run.layout.project):
        return ()
    pattern = f"refs/heads/looppool/{run.id}"
    listed = Git(run.layout.project).ask("for-each-ref", "--format=%(refname:short)", pattern)
    return tuple((listed or "").split())
