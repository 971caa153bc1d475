"""Deleting a run.

Invariants:
- A run is judged and deleted under its lock, so no runner can take it up meanwhile.
- No branch is deleted, and no worktree that holds anything that a branch does not.
"""

import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from looppool.errors import LooppoolError, WorkspaceError
from looppool.store.layout import link_runs
from looppool.store.lock import Lock
from looppool.store.stored_run import StoredRun
from looppool.views.terminal.lines import Line
from looppool.workspace.git import Git, in_repository


@dataclass(frozen=True)
class Fate:
    run_id: str
    kept_because: str | None = None
    branches: tuple[str, ...] = ()
    """Those that outlive the run."""

    def to_json(self) -> dict[str, object]:
        fields = {"run": self.run_id, "pruned": not self.kept_because}
        return fields | {"reason": self.kept_because, "branches": self.branches}

    def lines(self, verb: str) -> Iterator[Line]:
        if self.kept_because:
            yield Line([("kept ", "yellow"), (f"{self.run_id}: {self.kept_because}", "")], "whole")
            return
        yield Line([(f"{verb} ", "green"), (self.run_id, "")])
        for branch in self.branches:
            yield Line([("  its branch stays: ", "dim"), (branch, "")], "whole")


def last_used(run: StoredRun) -> float:
    times = [0.0]
    for file in (run.layout.manifest, *run.folder.glob("plays/*/journal.jsonl")):
        with suppress(OSError):
            times.append(file.stat().st_mtime)
    return max(times)


def prune(run: StoredRun, *, resumable: bool, dry_run: bool) -> Fate:
    try:
        with closing(Lock(run.layout.lock)) as lock:
            if not lock.acquire(patience_seconds=0.2):
                return Fate(run.id, "it is running")
            if reason := _reason_to_keep(run, resumable):
                return Fate(run.id, reason)
            if not dry_run:
                _delete(run)
    except (OSError, WorkspaceError) as error:
        return Fate(run.id, f"it could not be deleted: {error}")
    return Fate(run.id, None, _branches(run))


def _reason_to_keep(run: StoredRun, resumable: bool) -> str | None:
    for worktree in _worktrees(run):
        if not _is_on_a_branch(worktree):
            return f"{worktree} holds uncommitted work (commit it or delete it)"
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
    """Whether all that it holds is. What git cannot vouch for counts as uncommitted."""
    git = Git(worktree, env={"GIT_CEILING_DIRECTORIES": str(worktree.parent)})
    status = git.ask("status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none")
    return status == "" and bool(git.ask("for-each-ref", "--contains", "HEAD", "refs/heads"))


def _delete(run: StoredRun) -> None:
    for worktree in _worktrees(run):
        Git(run.layout.project)("worktree", "remove", str(worktree))
    with suppress(FileNotFoundError):
        run.layout.worktrees.rmdir()
    # Moved away first: a half-deleted run would look like one whose plays are yet to be played.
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
