"""Deleting a run.

Invariants:
- A run is judged and deleted under its lock, so no runner can take it up meanwhile.
- No worktree is deleted that holds anything that a branch does not.
- A branch is deleted only when asked, and only if it is where its play left it.
- A run that holds files that were set aside or kept stays, since they may be the only copies.
"""

import os
import shutil
from contextlib import closing, suppress
from functools import reduce

from msgspec import Struct

from looppool.errors import LooppoolError, StorageError, WorkspaceError
from looppool.rules.state import State, apply
from looppool.store.layout import kept_files, link_runs, set_aside
from looppool.store.stored_run import StoredRun
from looppool.system.files import remove
from looppool.system.lock import Lock
from looppool.views.format import path_in_run
from looppool.workspace.clean_copy import PREFIX
from looppool.workspace.git import Git, in_repository
from looppool.workspace.repository import Repository, worktrees_of
from looppool.workspace.working_copy import ASIDE, WorkingCopy


class PruneResult(Struct, frozen=True):
    """What became of a run. The fields are those of `runs --prune --json`."""

    run: str
    pruned: bool = False
    reason: str | None = None
    """Why the run was kept."""
    branches: tuple[str, ...] = ()
    """The branches that outlive a pruned run."""
    deleted_branches: dict[str, str] = {}
    """The commit that each was at, from which `git branch` can make it again."""


def last_used(run: StoredRun) -> float:
    times = [0.0]
    for file in (run.layout.manifest, *run.folder.glob("plays/*/journal.jsonl")):
        with suppress(OSError):
            times.append(file.stat().st_mtime)
    return max(times)


def prune(run: StoredRun, *, resumable: bool, branches: bool, dry_run: bool) -> PruneResult:
    try:
        with closing(Lock(run.layout.lock)) as lock:
            if not lock.acquire(patience_seconds=0.2):
                return PruneResult(run.id, reason="it is running")
            copies = _working_copies(run)
            if reason := _reason_to_keep(run, copies, resumable):
                return PruneResult(run.id, reason=reason)
            kept, untouched = _branches(run, copies)
            doomed = untouched if branches else {}
            if not dry_run:
                _delete(run, copies, doomed)
    except (OSError, WorkspaceError) as error:
        return PruneResult(run.id, reason=f"it could not be deleted: {error}")
    staying = tuple(branch for branch in kept if branch not in doomed)
    return PruneResult(run.id, pruned=True, branches=staying, deleted_branches=doomed)


def _reason_to_keep(run: StoredRun, copies: list[WorkingCopy], resumable: bool) -> str | None:
    for copy in copies:
        if _holds_work(copy):
            return f"{copy.root} holds uncommitted work (commit it or delete it)"
    for play_folder in sorted(run.folder.glob("plays/*")):
        for files_of, what in ((set_aside, "a guard set aside"), (kept_files, "no commit holds")):
            for folder, names in files_of(play_folder).items():
                file = path_in_run(run.layout, folder / names[0])
                folders = path_in_run(run.layout, run.folder / "plays/*" / folder.parent.name)
                way_out = f"save what you need, and delete {folders}"
                return f"it holds files that {what}, such as {file} ({way_out})"
    try:
        if run.manifest.away:
            return "some of its plays are on other machines (resume it, and stop it)"
        why = "it can be resumed" if run.result().resumable else None
    except LooppoolError:
        why = "it cannot be read"
    return f"{why} (--resumable prunes it all the same)" if why and not resumable else None


def _working_copies(run: StoredRun) -> list[WorkingCopy]:
    try:
        manifest = run.manifest
    except StorageError:  # its worktrees cannot be found, and so are left as they are
        return []
    if not (folder := worktrees_of(manifest, run.layout.project)).is_dir():
        return []
    repository = Repository(manifest, run.layout.project)
    return [WorkingCopy(repository, name) for name in sorted(set(os.listdir(folder)) - {ASIDE})]


def _holds_work(copy: WorkingCopy) -> bool:
    """False if a branch has all that the copy holds. Raises `WorkspaceError` if git cannot tell."""
    if not copy.attach() or copy.leftovers():
        return True
    is_staged = copy.git.has_staged_changes()
    is_clean_copy = copy.root.name.startswith(PREFIX)  # its commit is only a trial merge
    return not is_clean_copy and (
        is_staged or not copy.git("for-each-ref", "--contains", "HEAD", "refs/heads")
    )


def _delete(run: StoredRun, copies: list[WorkingCopy], branches: dict[str, str]) -> None:
    for copy in copies:
        copy.discard()
    with suppress(StorageError):  # a run that cannot be read names no folder
        remove(worktrees_of(run.manifest, run.layout.project))
    if branches:
        Git(run.layout.project)("branch", "--quiet", "-D", "--", *branches)
    # The folder is moved first, since a half-deleted run would look as if it had not begun.
    rubbish = run.folder.parent.with_name("pruned")
    rubbish.mkdir(mode=0o700, exist_ok=True)
    run.folder.rename(rubbish / run.id)
    shutil.rmtree(rubbish, ignore_errors=True)
    link_runs(run.layout.project)


def _branches(run: StoredRun, copies: list[WorkingCopy]) -> tuple[list[str], dict[str, str]]:
    """The run's branches, and the commit of each that nobody has moved or checked out since."""
    if not in_repository(run.layout.project):
        return [], {}
    fields = "--format=%(refname:lstrip=2) %(objectname) %(worktreepath)"
    rows = Git(run.layout.project)("for-each-ref", fields, "refs/heads").splitlines()
    left_at = _last_commits(run)
    own = {str(copy.root) for copy in copies}
    kept, untouched = [], {}
    for branch, commit, worktree in (row.split(" ", 2) for row in rows):
        if branch in left_at or branch.startswith(f"looppool/{run.id}/"):
            kept.append(branch)
            if left_at.get(branch) == commit and (not worktree or worktree in own):
                untouched[branch] = commit
    return kept, untouched


def _last_commits(run: StoredRun) -> dict[str, str | None]:
    """Where each play left its branch. A merged play's is gone, and another may have its name."""
    commits: dict[str, str | None] = {}
    with suppress(StorageError):  # the branches of what cannot be read are left as they are
        for play_id in run.manifest.plays:
            state = reduce(apply, run.records(play_id), State())
            if state.branch and not state.merge_commit:
                commits[state.branch] = state.commit or state.branch_start
    return commits
