"""A git worktree and a branch for each play.

Invariants:
- A worktree is removed only once the journal says that its work is committed, or not begun.
- Git does not lock its list of worktrees, so one is added or removed at a time.
"""

import shutil
import threading
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from looppool.errors import UsageError, WorkspaceError
from looppool.rules.state import State
from looppool.types.executors import Uplink
from looppool.types.records import Branched
from looppool.types.runs import Manifest
from looppool.workspace.git import SUBMODULE_MODE, Git, GitFailed, in_repository

FALLBACK_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "looppool"), ("EMAIL", "looppool@localhost"))
}


def starting_point(project: Path, merges: bool) -> tuple[str, str | None, list[str]]:
    """Return the commit and branch that a run with worktrees begins on, and any warnings."""
    git = Git(project)
    if not (in_repository(project) and (commit := git.commit_of("HEAD"))):
        raise UsageError(
            f"each play needs a git worktree, and {project} has no commit "
            "(run `git init` if need be, and commit)"
        )
    if git.commit_of("refs/heads/looppool"):
        raise UsageError(
            "plays' branches are named looppool/…, which a branch named looppool is in the way of "
            "(rename it: git branch -m looppool NAME)"
        )
    branch = git.branch() or None
    if merges and not branch:
        raise UsageError("workspace.merge needs a branch, and HEAD is detached (check one out)")
    unseen = "plays start from the last commit, and will not see your uncommitted changes"
    return commit, branch, [unseen] if git("status", "--porcelain") else []


class Repository:
    """The user's checkout, which all of a run's worktrees belong to."""

    def __init__(self, manifest: Manifest, project: Path, held_fds: tuple[int, ...]) -> None:
        git = Git(project, held_fds)
        try:
            git("var", "GIT_COMMITTER_IDENT")
            git("var", "GIT_AUTHOR_IDENT")
        except GitFailed:  # the user has not told git who they are
            git = replace(git, env=FALLBACK_IDENTITY)
        self.git = git
        self.manifest = manifest
        self.prefix = git("rev-parse", "--show-prefix")
        self.listing = threading.Lock()
        self.merging = threading.Lock()

    @property
    def base_ref(self) -> str:
        return f"refs/heads/{self.manifest.base_branch}"

    def latest(self) -> str:
        return self.git("rev-parse", "--verify", self.base_ref)

    def advance(self, base: str, merged: str) -> bool:
        """Move the user's branch from `base` to `merged`. False if it is no longer at `base`."""
        git, ref = self.git, self.base_ref
        tip, checked_out = git("rev-parse", ref, "--symbolic-full-name", "HEAD").split("\n")
        if tip != base:  # if the user has moved it back, a fast-forward would undo that
            return False
        try:
            if checked_out == ref:
                safely = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
                git("merge", "--quiet", *safely, merged)
            else:  # unlike `update-ref`, this refuses a branch that another worktree has
                with self.listing:
                    git("fetch", "--quiet", "--no-write-fetch-head", ".", f"{merged}:{ref}")
        except WorkspaceError:
            if self.latest() != base:
                return False
            raise
        return True


class Worktree:
    def __init__(self, repository: Repository, root: Path, uplink: Uplink | None) -> None:
        self.repository, self.root = repository, root
        self.branch = f"looppool/{repository.manifest.id}/{root.name}"
        self.cwd = self.root / repository.prefix
        self.trunk = uplink or repository
        """The holder of the branch that the run began on: the repository, or a worker's uplink."""

    @cached_property
    def git(self) -> Git:
        # Without a ceiling, git would find the user's checkout if the worktree's `.git` were gone.
        ceiling = {"GIT_CEILING_DIRECTORIES": str(self.root.parent)}
        git = self.repository.git
        return replace(git, cwd=self.root, env={**git.env, **ceiling}, runs_hooks=False)

    def open(self, state: State, *, from_latest: bool, resumed: bool) -> Branched | None:
        """Make the worktree and return its record, or None if an earlier runner left it intact."""
        repository = self.repository
        if state.branch and (self.root / ".git").exists() and not state.commit:
            return None
        if state.branch and self.root.exists() and not state.commit:
            raise WorkspaceError(f"{self.root} is no longer a worktree (move it away, and resume)")
        if state.branch and state.spawns and not state.commit and self.trunk is repository:
            raise WorkspaceError(
                f"{self.root} is gone, and with it all that the play had not committed "
                "(`looppool play` with --lf plays it afresh; to go on from what its branch has, "
                f"run `git worktree add --force {self.root} {self.branch}` and resume)"
            )
        start = self.trunk.latest() if from_latest else repository.manifest.base_commit or "HEAD"
        if resumed:  # the old worktree may be half made, half merged or half removed
            self._discard()
        exists = resumed and repository.git.commit_of(f"refs/heads/{self.branch}")
        target = (
            [str(self.root), self.branch]
            if exists
            else ["-b", self.branch, str(self.root), state.commit or start]
        )
        with repository.listing:
            repository.git("worktree", "add", "--quiet", "--no-checkout", *target)
        self.git("reset", "--quiet", "--hard")
        self.cwd.mkdir(parents=True, exist_ok=True)
        new = None if state.branch else start
        return Branched(branch=self.branch, folder=str(self.cwd), start=new)

    def commit(self, message: str, branch_start: str | None) -> str:
        """Commit all the play's work to its branch. Git hooks are skipped: `verify` checks it."""
        look = ("--porcelain=v2", "--branch", "--untracked-files=all", "--ignore-submodules=none")
        status = self.git("status", *look).split("\n")
        has_committed = f"# branch.oid {branch_start}" not in status
        if nested := _nested_repositories(status) or (has_committed and self._unpushed_links()):
            raise WorkspaceError(
                f"{nested[0]} is a repository of its own, whose changes a commit cannot hold "
                f"(the worktree is kept at {self.root})"
            )
        if f"# branch.head {self.branch}" not in status:
            self._return_to_branch()
        if any(not line.startswith("#") for line in status):
            self.git("add", "--all")
            text = message.encode(errors="replace")
            self.git("commit", "--quiet", "--allow-empty", "--file=-", stdin=text)
        return self.git("rev-parse", "HEAD")

    def _return_to_branch(self) -> None:
        if not self.git.holds("HEAD", f"refs/heads/{self.branch}"):
            raise WorkspaceError(
                f"the play left its branch {self.branch} (its worktree is kept at {self.root})"
            )
        self.git("checkout", "--quiet", "-B", self.branch)

    def _unpushed_links(self) -> list[str]:
        """List the nested repositories that the play's commits link to at an unpushed commit."""
        since = self.repository.manifest.base_commit or "HEAD"
        raw = self.git.paths("diff-tree", "-r", "-z", "--ignore-submodules=none", since, "HEAD")
        changes = zip(raw[::2], raw[1::2], strict=True)
        return [
            path
            for change, path in changes
            if change.split()[1] == SUBMODULE_MODE
            and (self.root / path / ".git").exists()
            and self.git("-C", path, "rev-list", "-1", "HEAD", "--not", "--remotes")
        ]

    def remove(self, *, with_branch: bool) -> None:
        """Call this only once the journal says that the work is committed."""
        self._discard()
        if with_branch:
            self.repository.git("update-ref", "-d", f"refs/heads/{self.branch}")

    def _discard(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        git = self.repository.git
        with self.repository.listing:
            try:
                git("worktree", "remove", "--force", "--force", str(self.root))
            except GitFailed:  # this is expected if the worktree was never added
                if f"worktree {self.root}" in git("worktree", "list", "--porcelain").split("\n"):
                    raise


def _nested_repositories(status: list[str]) -> list[str]:
    """Git lists an untracked repository as a folder, and marks a changed submodule with S."""
    new = [line[2:] for line in status if line[:2] == "? " and line.rstrip('"').endswith("/")]
    return new + [line.split(" ", 8)[-1] for line in status if line[:2] == "1 " and line[5] == "S"]
