"""Clean copies: working copies that hold a commit and nothing of an agent's folder.

A run uses them again, so that `setup` and incremental builds are paid for once.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from looppool.system.files import remove
from looppool.workspace.repository import Repository
from looppool.workspace.working_copy import (
    ASIDE,
    Notes,
    WorkingCopy,
    check_out_submodules,
    copy_files,
)

PREFIX = "_clean-"
"""No play's worktree has a name that begins so."""
DEPENDENCY_FILE = re.compile(
    r"(^|/)(package\.json|package-lock\.json|pnpm-(lock|workspace)\.yaml|pyproject\.toml"
    r"|setup\.(py|cfg)|requirements[^\0]*\.txt|go\.(mod|sum)|Gemfile|[^/]*\.lock)$"
)


class CleanCopy(WorkingCopy):
    recipe: object = None
    """All that went into furnishing it. It is None if the copy must be furnished anew."""
    _earlier_files: frozenset[str] = frozenset()
    """The tracked files of the last commit that it was furnished or reused for."""

    def check_out(self, commit: str) -> None:
        """Hold exactly a commit, beside what was made for the copy and what git ignores."""
        if not self.attach():
            self.discard()
            self.create("--detach", commit)
            self.recipe = None
            return
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        for path in self.git.paths("ls-files", "-zo", "--exclude-standard"):
            if path not in self.notes.made and not self.is_left_out(path, commit):
                remove(self.root / path)
        self.cwd.mkdir(parents=True, exist_ok=True)

    def merge(self, commit: str, message: str, *, squash: bool) -> str:
        """Merge a commit into the one that is checked out. Raises `Conflict`."""
        self.run_merge(*(("--squash",) if squash else ("--no-edit", "-m", message)), commit)
        if squash and self.git.has_staged_changes():
            self.git.commit(message)
        return self.git("rev-parse", "HEAD")

    def dependency_files(self) -> list[str]:
        """The entries in git's index of the files that say what `setup` is to install."""
        return [
            entry
            for entry in self.git.paths("ls-files", "-zs")
            if DEPENDENCY_FILE.search(entry.partition("\t")[2])
        ]

    def remember(self, recipe: object) -> None:
        """Note what the copy has just been furnished by, so that it can be reused."""
        # The next checkout would undo what setup has changed in tracked files.
        self.recipe = None if self._modified() else recipe
        self._earlier_files = frozenset(self.tracked())

    def _modified(self) -> list[str]:
        return self.git.paths("ls-files", "-zm")

    def reuse(self) -> None:
        """Bring what is not git's own up to date with the commit that is checked out."""
        files = frozenset(self.tracked())
        if self._earlier_files - files:
            # A build leaves the output of a source that is gone, and tests would still find it.
            for path in {*self.leftovers(), *self.git.paths("ls-files", "-zo", "*.tsbuildinfo")}:
                if path not in self.notes.made and "node_modules/" not in path:
                    remove(self.root / path)
        self._earlier_files = files
        check_out_submodules(self.git, self.repository.supplies.top)
        # Python trusts a cached module if its source has the same size and the same second.
        for folder in {Path(path).parent for path in files if path.endswith(".py")}:
            for cached in (self.root / folder).glob("__pycache__/*.pyc"):
                source = cached.parent.with_name(cached.name.partition(".")[0] + ".py")
                if not source.exists() or source.stat().st_mtime >= cached.stat().st_mtime:
                    cached.unlink()

    def changed_tracked_files(self) -> list[str]:
        """The tracked files that differ from the commit, unless that is as `setup` left them."""
        changed = self._modified()
        return sorted(set(changed).intersection(self.leftovers())) if changed else []

    def edits(self) -> list[str]:
        """The files that have changed since the copy was furnished."""
        return self.leftovers() if self.attach() and self.notes.is_furnished else []

    def unfurnish(self) -> None:
        self.recipe = None
        if self.has_notes:
            self.git("clean", "--quiet", "-ffdx")
            remove(self._aside)
            self.notes = Notes()
            self.cwd.mkdir(parents=True, exist_ok=True)


class CleanCopies:
    """A run's clean copies. There are as many as have been needed at once."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._idle: list[CleanCopy] = []
        self._count = 0
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, kept: Path) -> Iterator[CleanCopy]:
        """What a killed runner left in the copy is saved under `kept`: it may be the user's."""
        with self._lock:
            is_new, self._count = not self._idle, self._count + (not self._idle)
            name = f"{PREFIX}{self._count}"
            copy = CleanCopy(self.repository, name) if is_new else self._idle.pop()
        if is_new:
            copy_files(copy.edits(), copy.root, kept / "verify")
            copy.discard()
        try:
            yield copy
        finally:
            with self._lock:
                self._idle.append(copy)

    def close(self) -> None:
        """A copy that a killed runner left goes too, unless it may hold an edit of the user's."""
        for copy in self._idle:
            copy.discard()
        for folder in list(self.repository.worktrees.glob(f"{PREFIX}*")):
            if not (copy := CleanCopy(self.repository, folder.name)).edits():
                copy.discard()
        for folder in (self.repository.worktrees / ASIDE, self.repository.worktrees):
            with suppress(OSError):  # a worktree that holds uncommitted work is still there
                folder.rmdir()
