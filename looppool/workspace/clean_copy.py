"""Clean copies: working copies that hold a commit and nothing of an agent's folder.

A run uses them again, so that `setup` and incremental builds are paid for once.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from looppool.system.files import remove
from looppool.workspace.file_contents import File, Files, copy_files, write_files
from looppool.workspace.git import SUBMODULE_MODE, Git
from looppool.workspace.loose_files import content_stamp
from looppool.workspace.object_store import entries_of
from looppool.workspace.repository import Repository
from looppool.workspace.working_copy import (
    ASIDE,
    Notes,
    WorkingCopy,
    check_out_submodules,
)

PREFIX = "_clean-"
"""No play's worktree has a name that begins so."""
DEPENDENCY_FILE = re.compile(
    r"(^|/)(package\.json|package-lock\.json|pnpm-(lock|workspace)\.yaml|pyproject\.toml"
    r"|setup\.(py|cfg)|requirements[^\0]*\.txt|go\.(mod|sum)|Gemfile|[^/]*\.lock)$"
)


class _CommitFiles:
    """What a commit holds. In a large repository, that is too slow to list at each use."""

    def __init__(self, git: Git, commit: str) -> None:
        entries = entries_of(git, commit)
        self.commit, self.paths = commit, frozenset(entries)
        self.submodules = {path: e.id for path, e in entries.items() if e.mode == SUBMODULE_MODE}

    @cached_property
    def dependency_files(self) -> list[str]:
        return [path for path in self.paths if DEPENDENCY_FILE.search(path)]


class CleanCopy(WorkingCopy):
    recipe: object = None
    """All that went into furnishing it. It is None if the copy must be furnished anew."""
    _earlier_files: frozenset[str] = frozenset()
    """The tracked files of the last commit that it was furnished or reused for."""
    laid: frozenset[str] = frozenset()
    """The paths that were laid over the commit."""
    _last_listed: _CommitFiles | None = None

    def check_out(self, commit: str) -> None:
        """Hold exactly a commit, beside what was made for the copy and what git ignores."""
        if not self.attach():
            self.discard()
            self.create("--detach", commit)
            self.recipe, self.laid = None, frozenset()
            return
        self.take_off()
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        if self.notes.is_overlaid:
            self.notes.is_overlaid = False
            self.save_notes()
        for path in self.git.paths("ls-files", "-zo", "--exclude-standard"):
            if path not in self.notes.made and not self.is_left_out(path, commit):
                remove(self.root / path)
        self.cwd.mkdir(parents=True, exist_ok=True)

    def lay(self, files: Files) -> None:
        """Lay files over the commit. Those in submodules must wait until the copy is furnished."""
        self.notes.is_overlaid = True
        self.save_notes()
        inner = self._submodule_folders() if files else ()
        self._write({path: file for path, file in files.items() if not path.startswith(inner)})

    def lay_in_submodules(self, files: Files) -> None:
        inner = self._submodule_folders() if files else ()
        self._write({path: file for path, file in files.items() if path.startswith(inner)})

    def _submodule_folders(self) -> tuple[str, ...]:
        return tuple(f"{path}/" for path in self._committed().submodules)

    def _committed(self) -> _CommitFiles:
        head = self.git("rev-parse", "HEAD")
        if self._last_listed is None or self._last_listed.commit != head:
            self._last_listed = _CommitFiles(self.git, head)
        return self._last_listed

    def _write(self, files: Files) -> None:
        self.laid |= files.keys()
        write_files(self.root, files)
        self.cwd.mkdir(parents=True, exist_ok=True)

    def take_off(self) -> None:
        """Remove the files that were laid. The next `check_out` brings back the commit's."""
        write_files(self.root, dict.fromkeys(self.laid))
        self.laid = frozenset()

    def merge(self, commit: str, message: str, *, squash: bool) -> str:
        """Merge a commit into the one that is checked out. Raises `Conflict`."""
        self.run_merge(*(("--squash",) if squash else ("--no-edit", "-m", message)), commit)
        if squash and self.git.has_staged_changes():
            self.git.commit(message)
        return self.git("rev-parse", "HEAD")

    def dependency_files(self) -> dict[str, int]:
        """A stamp of each of the files that say what `setup` is to install."""
        committed = self._committed()
        named = {*committed.dependency_files, *filter(DEPENDENCY_FILE.search, self.laid)}
        paths = named & self._files(committed)
        return {path: content_stamp(self.root / path) for path in paths}

    def _files(self, committed: _CommitFiles) -> frozenset[str]:
        """The paths of the commit, as changed by what was laid over it."""
        gone = {path for path in self.laid if not os.path.lexists(self.root / path)}
        return (committed.paths | self.laid) - gone

    def remember(self, recipe: object) -> None:
        """Note what the copy has just been furnished by, so that it can be reused."""
        # The next checkout would undo what setup has changed in tracked files.
        self.recipe = None if self._modified() else recipe
        self._earlier_files = self._files(self._committed())

    def _modified(self) -> list[str]:
        return [path for path in self.git.paths("ls-files", "-zm") if path not in self.laid]

    def reuse(self) -> None:
        """Bring what is not git's own up to date with the commit that is checked out."""
        committed = self._committed()
        files = self._files(committed)
        if self._earlier_files - files:
            self._remove_build_output(files)
        self._earlier_files = files
        check_out_submodules(self.git, committed.submodules, self.repository.supplies.top)
        for folder in {path.rpartition("/")[0] for path in files if path.endswith(".py")}:
            _remove_doubtful_bytecode(os.path.join(self.root, folder, "__pycache__"))

    def _remove_build_output(self, files: frozenset[str]) -> None:
        """A build leaves the output of a source that is gone, and tests would still find it."""
        for path in {*self.leftovers(), *self.git.paths("ls-files", "-zo", "*.tsbuildinfo")}:
            if not (path in self.notes.made or path in files or "node_modules/" in path):
                remove(self.root / path)

    def changed_tracked_files(self) -> list[str]:
        """The tracked files that differ from the commit, unless that is as `setup` left them."""
        changed = self._modified()
        return sorted(set(changed).intersection(self.leftovers())) if changed else []

    def edits(self) -> list[str]:
        """The files that a person may have changed since the copy was furnished.

        A new file that git ignores is taken for the tests' output, and a conflict is the merge's.
        """
        if not (self.attach() and self.notes.is_furnished) or self.notes.is_overlaid:
            return []
        ignored = set(self.git.paths("ls-files", "-zoi", "--exclude-standard"))
        nobodys = (ignored - self.notes.made.keys()) | self._in_index("--unmerged")
        return [path for path in self.leftovers() if path not in nobodys]

    def unfurnish(self) -> None:
        """Remove all that was made for the copy. The files that were laid stay."""
        self.recipe = None
        if self.notes.is_furnished or self.notes.made:
            there = (path for path in self.laid if os.path.lexists(self.root / path))
            laid: Files = {path: File.at(self.root / path) for path in there}
            self.git("clean", "--quiet", "-ffdx")
            remove(self.aside)
            self.notes = Notes(is_overlaid=self.notes.is_overlaid)
            self._write(laid)


def _remove_doubtful_bytecode(cache: str) -> None:
    """Python trusts a cached module if its source has the same size and the same second."""
    if not os.path.isdir(cache):
        return
    for cached in Path(cache).glob("*.pyc"):
        source = cached.parent.with_name(cached.name.partition(".")[0] + ".py")
        if not source.exists() or source.stat().st_mtime >= cached.stat().st_mtime:
            cached.unlink()


class CleanCopies:
    """A run's clean copies. There are as many as have been needed at once."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.saved = repository.worktrees / ASIDE / "_saved"
        """The folder for ignored files as they were at the start, while a proof may need them."""
        self._idle: list[CleanCopy] = []
        self._count = 0
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, kept: Path) -> Iterator[CleanCopy]:
        """Lend a copy for the block.

        What a killed runner left in it is saved under `kept`, since it may be the user's.
        """
        with self._lock:
            is_new = not self._idle
            if is_new:
                self._count += 1
                copy = CleanCopy(self.repository, f"{PREFIX}{self._count}")
            else:
                copy = self._idle.pop()
        if is_new:
            copy_files(copy.edits(), copy.root, kept / "verify")
            copy.discard()
        try:
            yield copy
        finally:
            with self._lock:
                self._idle.append(copy)

    def close(self, *, is_over: bool) -> None:
        """Delete the copies, and any that a killed runner left and that the user has not edited."""
        if is_over:
            remove(self.saved)
        for copy in self._idle:
            copy.discard()
        folders = (self.repository.worktrees / ASIDE, self.repository.worktrees)
        for name in {path.name for folder in folders for path in folder.glob(f"{PREFIX}*")}:
            if not (copy := CleanCopy(self.repository, name)).edits():
                copy.discard()
        for folder in folders:
            with suppress(OSError):  # a worktree that holds uncommitted work is still there
                folder.rmdir()
