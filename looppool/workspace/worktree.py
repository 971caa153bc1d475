"""A play's worktree, and its branch.

Invariants:
- A worktree is removed only once the journal says that its work is committed, or not begun.
- The files that no commit holds are saved before that, and come back with the next worktree.
- A branch that the play did not make is never moved or deleted.
"""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from looppool.errors import WorkspaceError
from looppool.rules.state import State
from looppool.system.files import remove
from looppool.types.executors import Uplink
from looppool.types.records import Branched
from looppool.types.text import listed
from looppool.workspace.file_contents import Files, copy_files, write_files
from looppool.workspace.git import SUBMODULE_MODE
from looppool.workspace.loose_files import content_stamp, loose_files, submodules
from looppool.workspace.repository import Repository
from looppool.workspace.stash import stashes
from looppool.workspace.working_copy import Conflict, WorkingCopy

_MARKER = re.compile(r"^\+(<{7,}|>{7,}|\|{7,}) ", re.M)
_DIVIDER = re.compile(r"^\+={7}\r?$", re.M)
_PROSE_SUFFIXES = (".md", ".rst", ".txt", ".adoc")
"""In these files, a line like the divider of a conflict may underline a heading."""
_IMPORT = re.compile(r"\b(import|from|require\w*|include|use|mod|source)\b")
_STATUS = "status -z --porcelain=v2 --no-renames --untracked-files=all --ignore-submodules=none"
_FIELDS_BEFORE_PATH = {"?": 1, "1": 8, "u": 10}


class _Entry(NamedTuple):
    """A line of `git status --porcelain=v2`."""

    kind: str
    staged: str
    unstaged: str
    """Each of these two is a letter, or `.` for no change."""
    is_submodule: bool
    has_moved: bool
    """True for a submodule that is at another commit."""
    path: str

    @classmethod
    def of(cls, line: str) -> "_Entry":
        *fields, path = line.split(" ", _FIELDS_BEFORE_PATH[line[0]])
        if fields == ["?"]:  # the line of an untracked file has nothing but its path
            return cls("?", ".", "?", False, False, path)
        kind, letters, submodule = fields[:3]
        return cls(kind, letters[0], letters[1], submodule[0] == "S", submodule[1] == "C", path)


class Worktree(WorkingCopy):
    def __init__(
        self, repository: Repository, name: str, uplink: Uplink | None, kept: Path
    ) -> None:
        """`kept` is the folder for the files that no commit holds."""
        super().__init__(repository, name)
        self.branch = f"looppool/{repository.manifest.id}/{name}"
        self.trunk = uplink or repository
        """The holder of the branch that the run began on: the repository, or a worker's uplink."""
        self.kept = kept / "worktree"

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    def open(self, state: State, branch: str | None, *, from_latest: bool) -> Branched | None:
        """Make the worktree, or take it up. Returns its record, unless the last one still holds."""
        repository = self.repository
        self.branch = state.branch or branch or self.branch
        if state.branch and self._take_up(state):
            if not state.commit:
                return None
            remove(self.kept)  # the last runner may have died while it saved files from here
            return None if state.conclusion else Branched(branch=self.branch, folder=str(self.cwd))
        start = self.first_commit(from_latest=from_latest)
        self.discard()  # the last runner may have died while it made this
        if not (state.branch and repository.git.commit_of(self.ref)):
            start = self._make_branch(state.commit or state.branch_start or start)
        self.create(self.branch)
        self.notes.stashes = stashes(self.git)
        new = None if state.branch else start
        return Branched(branch=self.branch, folder=str(self.cwd), start=new)

    def first_commit(self, *, from_latest: bool) -> str:
        """The commit that a new play starts from."""
        if from_latest:
            return self.trunk.latest()
        return self.repository.manifest.base_commit or "HEAD"

    def _take_up(self, state: State) -> bool:
        """True if the play can go on in the worktree that an earlier runner left."""
        is_attached = self.attach()
        if state.commit:
            # Without notes, it was half made, or an earlier release had begun a merge in it.
            is_whole = is_attached and self.has_notes and self.git.branch() == self.branch
            if is_attached and not is_whole:
                copy_files(self.leftovers(), self.root, self.kept.with_name("earlier"))
            return is_whole
        if not is_attached and self.root.exists():
            raise self._lost()
        if not is_attached and state.spawns and self.trunk is self.repository:
            raise WorkspaceError(
                f"{self.root} is gone, and with it all that the play had not committed "
                "(`looppool play` with --lf plays it afresh; to go on from what its branch has, "
                f"run `git worktree add --force {self.root} {self.branch}` and resume)"
            )
        return is_attached

    def _lost(self) -> WorkspaceError:
        return WorkspaceError(
            f"{self.root} is no longer a worktree of the project, and is kept "
            "(delete the `.git` in it, and resume)"
        )

    def _make_branch(self, start: str) -> str:
        """Make the branch unless the play has made it already, and return its commit.

        The reflog says whose a branch is, even after a kill.
        """
        git, mark = self.repository.git, f"looppool: {self.root.parent.name}/{self.root.name}"
        if tip := git.commit_of(self.ref):
            is_own = self.branch == f"looppool/{self.root.parent.name}/{self.root.name}"
            if is_own or mark in git("reflog", "--format=%gs", self.ref, "--").split("\n"):
                return tip
            raise WorkspaceError(
                f"the branch {self.branch} exists already "
                "(rename or delete it, or change workspace.branch, and resume)"
            )
        git("update-ref", "--create-reflog", "-m", mark, self.ref, start, "")
        return start

    def restore_kept(self, paths: Collection[str]) -> None:
        """Bring back the files that were saved when the play's last worktree was removed."""
        copy_files(paths, self.kept, self.root)
        remove(self.kept)

    def unresolved(self, start: str, known: Collection[str]) -> list[str]:
        """The files that a merge has left in conflict. A role was told of those in `known`.

        Only files that took part in a merge are searched for markers, since a test or a manual
        may hold such lines on purpose.
        """
        if not self.attach():
            raise self._lost()
        git = self.git
        unmerged = self._in_index("--unmerged")
        suspects = {*known, *unmerged, *self._in_index("--resolve-undo")}
        if git("rev-list", "--merges", "-1", f"{start}..HEAD"):
            suspects.update(git.changed(start, "HEAD"))
        marked = (path for path in suspects if self._has_markers(path, start))
        return sorted({*unmerged.difference(known), *marked})

    def _has_markers(self, path: str, start: str) -> bool:
        file = self.root / path
        if not (file.is_file() and re.search(rb"([<|=>])\1{6}", file.read_bytes())):
            return False
        diff = self.git("diff-index", "-p", start, "--", f":(literal){path}")
        is_prose = path.endswith(_PROSE_SUFFIXES)
        return bool(_MARKER.search(diff) or (_DIVIDER.search(diff) and not is_prose))

    def ignored_modules(self, start: str) -> list[str]:
        """The ignored files that the committed change seems to import.

        Such a file is of the same kind as one that was changed, and an added line names it. A
        build's output is told apart by having the name of a tracked file.
        """
        if not (leftovers := [Path(path) for path in self.leftovers()]):
            return []
        suffixes = {Path(path).suffix for path in self.git.changed(start, "HEAD")}
        added = re.findall(r"^\+(?!\+\+ ).*", self.git("diff-tree", "-p", start, "HEAD"), re.M)
        imports = "\n".join(filter(_IMPORT.search, added))
        names = set(re.findall(r"[\w-]+", imports)) - {Path(path).stem for path in self.tracked()}
        return [str(path) for path in leftovers if path.suffix in suffixes and path.stem in names]

    def commit(self, message: Callable[[], str], start: str) -> str:
        """Commit all the play's work to its branch. Git hooks are skipped: `verify` checks it."""
        if not self.attach():
            raise self._lost()
        git = self.git
        if git.branch() != self.branch:
            self._return_to_branch()
        loose, made = loose_files(git), self.notes.made
        own = {path for path, _ in loose.items() - made.items()}
        if (head := git("rev-parse", "HEAD")) != start:
            self._require_pushed_links(start)
            added = git.paths("log", "-z", "--format=", "--name-only", f"{start}..{head}")
            if any(path in made or self.is_left_out(path, start) for path in added):
                git("update-ref", "HEAD", start)  # the play's own commits hold what they must not
        self._unhide()
        entries = [_Entry.of(line) for line in git.paths(*_STATUS.split())]
        left_out = {entry for entry in entries if self._is_not_work(entry, own, start)}
        work = [entry for entry in entries if entry not in left_out]
        self._require_holdable(work, own)
        git.on_paths([e.path for e in left_out if e.staged != "."], "reset", "--quiet")
        unstaged = [entry.path for entry in work if entry.unstaged != "."]
        self._update_index(unstaged, "--add", "--remove", "--replace")
        if git.has_staged_changes():
            git.commit(message())
        return git("rev-parse", "HEAD")

    def _is_not_work(self, entry: _Entry, own: set[str], start: str) -> bool:
        if entry.kind == "?" or entry.staged == "A":
            return entry.path in self.notes.made or self.is_left_out(entry.path, start)
        if entry.is_submodule:
            is_edited = any(path.startswith(f"{entry.path}/") for path in own)
            return not (is_edited or entry.has_moved or entry.staged != ".")
        made = self.notes.made.get(entry.path)
        return made is not None and made == content_stamp(self.root / entry.path)

    def _unhide(self) -> None:
        """Have git look again at the files that it was told to assume unchanged, or to skip."""
        lines = self.git.paths("ls-files", "-zv")
        hidden = [
            line[2:] for line in lines if line[0] in "hsS" and (self.root / line[2:]).exists()
        ]
        self._update_index(hidden, "--no-assume-unchanged")
        self._update_index(hidden, "--no-skip-worktree")

    def _update_index(self, paths: list[str], *flags: str) -> None:
        if paths:
            self.git("update-index", *flags, "-z", "--stdin", stdin=os.fsencode("\0".join(paths)))

    def _require_holdable(self, work: list[_Entry], own: set[str]) -> None:
        """No commit can hold changes inside a submodule or another nested repository."""
        nested = [e.path for e in work if e.is_submodule or e.path.endswith("/")]
        nested += [
            link
            for link in (submodules(self.git) if own else ())
            if not (self.root / link / ".git").exists()
            and any(path.startswith(f"{link}/") for path in own)
        ]
        if nested:
            raise self._cannot_hold(nested[0])

    def _require_pushed_links(self, start: str) -> None:
        """The play's commits may link to a nested repository at a commit that only it has."""
        raw = self.git.paths("diff-tree", "-r", "-z", "--ignore-submodules=none", start, "HEAD")
        for change, path in zip(raw[::2], raw[1::2], strict=True):
            if (
                change.split()[1] == SUBMODULE_MODE
                and (self.root / path / ".git").exists()
                and not self.is_left_out(path, start)
                and self.git("-C", path, "rev-list", "-1", "HEAD", "--not", "--remotes")
            ):
                raise self._cannot_hold(path)

    def _cannot_hold(self, path: str) -> WorkspaceError:
        return WorkspaceError(
            f"{listed([path])} is a repository of its own, whose changes a commit cannot hold "
            f"(the worktree is kept at {self.root})"
        )

    def _return_to_branch(self) -> None:
        if not self.git.holds("HEAD", self.ref):
            raise WorkspaceError(
                f"the play left its branch {self.branch} (its worktree is kept at {self.root})"
            )
        self.git("update-ref", self.ref, "HEAD")
        self.git("symbolic-ref", "HEAD", self.ref)

    def uncommit(self, is_own: Callable[[str], bool], start: str) -> None:
        """Take back the last commit if `is_own` knows its message, so `git diff HEAD` shows it."""
        last = self.git("log", "-1", "--format=%P%n%B", f"{start}..HEAD", "--")
        parents, _, message = last.partition("\n")
        if len(parents.split()) == 1 and is_own(message):
            self.git("update-ref", "HEAD", parents)

    def put_back(self, files: Files, from_git: Collection[str], start: str) -> list[str]:
        """Write earlier versions of files, with all of the play's work uncommitted.

        Those in `from_git` are taken from `start`. Returns the ones that it does not have.
        """
        if not self.attach():
            raise self._lost()
        self.git("symbolic-ref", "HEAD", self.ref)  # a reset must move no branch but the play's
        self.git("reset", "--quiet", start, "--")
        write_files(self.root, {p: f for p, f in files.items() if f or p not in self.notes.made})
        self.cwd.mkdir(parents=True, exist_ok=True)
        left = {*from_git}.difference(self.tracked() if from_git else ())
        self.git.on_paths({*from_git} - left, "checkout")
        return sorted(left)

    def move_onto(self, base: str, at_base: Callable[[], None]) -> None:
        """Begin the branch at `base`, with the play's work uncommitted and its conflicts marked.

        `at_base` is called while the folder holds `base` alone. The branch is moved last, so that
        it has the work until the folder has.
        """
        self.switch("--detach", base)
        at_base()
        with suppress(Conflict):
            self.run_merge("--squash", self.ref)
        self.git("switch", "--quiet", "--force-create", self.branch)

    def switch(self, *how: str) -> None:
        """Check out the commit that is named last. What `setup` changed gives way to it."""
        if made := self.notes.made.keys() & self.git.changed("HEAD", how[-1]):
            self.git.on_paths(made.intersection(self.tracked()), "checkout")
        self.git("checkout", "--quiet", *how)

    def remove(self, landed: Collection[str | None]) -> None:
        """Call this only once the journal says that the work is committed.

        The branch goes too if it is at one of the commits in `landed`, and so holds nothing more.
        """
        git = self.repository.git
        if self.attach():
            copy_files(self.leftovers(), self.root, self.kept)
        self.discard()
        if landed and (tip := git.commit_of(self.ref)) and tip in landed:
            git("update-ref", "-d", self.ref, tip)
