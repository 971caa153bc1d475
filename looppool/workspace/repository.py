"""The user's checkout, as a run with worktrees uses it: where plays start, and where they land."""

import os
import threading
from dataclasses import replace
from pathlib import Path

from looppool.errors import UsageError, WorkspaceError
from looppool.system.files import make_private_folder, remove
from looppool.system.lock import Turns
from looppool.types.runs import Manifest
from looppool.workspace.git import Git, GitFailed, find_git_folder, in_repository
from looppool.workspace.ignore import HOME
from looppool.workspace.merge_queue import MergeQueue
from looppool.workspace.stamps import CLOCK_LAG_NS
from looppool.workspace.supplies import Supplies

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
    if git("rev-parse", "--show-prefix") and git.ask("check-ignore", "--", "."):
        raise UsageError(
            f"git ignores {project}, so no commit could hold what a play does there "
            "(start from a folder that git tracks, or run `git init` in this one)"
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


def place_for_worktrees(project: Path, run_id: str) -> Path:
    """The folder for a new run's worktrees. Raises `UsageError` if it cannot be used.

    Inside the project, Node would climb to the checkout's `node_modules`, test runners would
    collect every test twice, and git would reach the user's files if a worktree lost its `.git`.
    """
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    named = os.environ.get("LOOPPOOL_WORKTREES") or f"{state}/looppool/worktrees"
    folder = Path(os.path.expanduser(named)).resolve()
    way_out = "set LOOPPOOL_WORKTREES to another folder"
    top, _ = find_git_folder(project) or (project, None)
    if folder.is_relative_to(top):
        raise UsageError(f"{folder} is inside the project, so it cannot hold worktrees ({way_out})")
    try:
        make_private_folder(folder)
        (folder / run_id).mkdir(mode=0o700)
        (folder / run_id).rmdir()  # the run may yet be refused
    except OSError as error:
        raise UsageError(f"{folder} cannot hold worktrees: {error.strerror} ({way_out})") from None
    return folder / run_id


def worktrees_of(manifest: Manifest, project: Path) -> Path:
    return Path(manifest.worktrees or project / HOME / "worktrees" / manifest.id)


class Repository:
    def __init__(self, manifest: Manifest, project: Path, held_fds: tuple[int, ...] = ()) -> None:
        git = Git(project, held_fds)
        try:
            git("var", "GIT_COMMITTER_IDENT")
            git("var", "GIT_AUTHOR_IDENT")
        except GitFailed:  # the user has not told git who they are
            git = replace(git, env=FALLBACK_IDENTITY)
        facts = git("rev-parse", "--show-toplevel", "--show-prefix", "--git-common-dir")
        top, self.prefix, common = facts.rsplit("\n", 2)
        self.git = git.at(Path(top))
        """Git at the top of the checkout. `prefix` leads from there to the project."""
        self.git_folder = (project / common).resolve()
        self.manifest = manifest
        self.worktrees = worktrees_of(manifest, project)
        self.supplies = Supplies(self.git, self.prefix)
        self.listing = Turns(self.git_folder / "looppool/worktrees-lock")
        """Git does not lock its list of worktrees, so one is added or removed at a time."""
        self.merging = MergeQueue(self.git_folder / "looppool")
        """The plays of every run in the repository take turns to move a branch."""
        self.advancing = threading.Lock()
        """This is held while a fast-forward may have written only a part of the checkout."""
        self.measuring = Turns(self.git_folder / "looppool/measure-lock")
        """They also take turns to measure, since one benchmark would slow another."""

    @property
    def base_ref(self) -> str:
        return f"refs/heads/{self.manifest.base_branch}"

    def unlist(self, git_folder: Path) -> None:
        """Delete git's folder for a worktree. Half deleted, it could not be told from a user's."""
        rubbish = self.git_folder / "looppool/discarded"
        with self.listing.take():
            remove(rubbish)
            if git_folder.exists():
                git_folder.rename(rubbish)
            remove(rubbish)

    def latest(self) -> str:
        return self.git("rev-parse", "--verify", self.base_ref)

    def has_uncommitted(self, path: str) -> bool:
        """True if the user has changed a file since the last commit."""
        with self.advancing:
            return bool(self.git.uncommitted(f":(literal){path}"))

    def advance(self, base: str, merged: str) -> bool:
        """Move the user's branch from `base` to `merged`. False if it is no longer at `base`."""
        git, ref = replace(self.git, runs_hooks=True), self.base_ref
        tip, checked_out = self.git("rev-parse", ref, "--symbolic-full-name", "HEAD").split("\n")
        if tip != base:  # if the user has moved it back, a fast-forward would undo that
            return False
        try:
            if checked_out == ref:
                safely = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
                git("merge", "--quiet", *safely, merged)
            else:  # unlike `update-ref`, this refuses a branch that another worktree has
                with self.listing.take():
                    git("fetch", "--quiet", "--no-write-fetch-head", ".", f"{merged}:{ref}")
        except WorkspaceError:
            if self.latest() != base:
                return False
            raise
        return True

    def undo_advance(self, base: str, merged: str, began: float) -> None:
        """Take back what a fast-forward wrote in the checkout before it failed, as on a full disk.

        A file is taken for git's only if it was written after `began`, in epoch seconds, and holds
        the merged text or the start of it. So the user's own edits stay.
        """
        git = self.git
        changed = set(git.changed(base, merged))
        merged_files = git.paths(
            "diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", base, merged
        )
        if not (written := [path for path in merged_files if self._wrote(path, merged, began)]):
            return
        staged = changed - set(git.paths("diff-index", "-z", "--name-only", "--cached", merged))
        git.on_paths(staged, "reset", "--quiet")
        for path in written:
            (git.cwd / path).unlink()
        git.on_paths(changed.intersection(git.paths("ls-files", "-z", "--deleted")), "checkout")

    def _wrote(self, path: str, merged: str, began: float) -> bool:
        file = self.git.cwd / path
        if not (file.is_symlink() or file.is_file()):
            return False
        if file.lstat().st_mtime < began - CLOCK_LAG_NS / 1e9:
            return False
        content = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
        return self.git.raw("cat-file", "--filters", f"{merged}:{path}").startswith(content)
