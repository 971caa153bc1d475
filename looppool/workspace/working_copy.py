"""A working copy of a commit, in which the project's tests judge that copy's code.

It is a git worktree, with submodules, supplies from the checkout, and what `setup` makes.

Invariants:
- Nothing in a copy is linked to the user's files or environment in a way that can change them.
- A copy knows which of its files were made for it. They are nobody's work, unless they are edited.
- A copy is discarded by one rename, so none is ever found half removed.
"""

import filecmp
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

from looppool.errors import WorkspaceError
from looppool.system.files import make_private_folder, remove, replace_file
from looppool.workspace import python
from looppool.workspace.git import Git
from looppool.workspace.loose_files import (
    BY_PRODUCTS,
    LooseFiles,
    is_by_product,
    loose_files,
    submodules,
)
from looppool.workspace.repository import Repository

ASIDE = ".aside"
"""The folder beside a run's copies, for what belongs to one but must not be in it."""
_SEARCH_PATHS = ("PATH", "NODE_PATH", "PYTHONPATH")


class Conflict(Exception):
    """A merge has conflicts. `is_binary` says that one of them could not be marked in its file."""

    def __init__(self, paths: list[str], *, is_binary: bool) -> None:
        self.paths, self.is_binary = paths, is_binary


@dataclass
class Notes:
    """What a copy remembers. It is stored in git's folder for that worktree."""

    made: LooseFiles = field(default_factory=dict)
    before: LooseFiles | None = None
    """The loose files from before a step that makes more, for as long as that step lasts."""
    is_furnished: bool = False
    has_python: bool = False
    is_overlaid: bool = False
    """True if a proof has laid files over the commit, so that they are nobody's edits."""
    stashes: dict[str, str] = field(default_factory=dict)
    """The user's stashes when the copy was made."""


class WorkingCopy:
    def __init__(self, repository: Repository, name: str) -> None:
        self.repository, self.root = repository, repository.worktrees / name
        self.cwd = self.root / repository.prefix
        self.aside = repository.worktrees / ASIDE / name
        self._layer = self.aside / "python"
        # Without a ceiling, git would find a repository above if the copy's `.git` were gone.
        ceiling = {"GIT_CEILING_DIRECTORIES": str(self.root.parent)}
        self.git = replace(repository.git, cwd=self.root, env={**repository.git.env, **ceiling})
        self.notes = Notes()
        self._git_folder: Path | None = None
        self._is_new_by_product = lru_cache(1024)(self._judge_by_product)

    def create(self, *target: str) -> None:
        """Make the worktree. `target` is a branch, or `--detach` and a commit."""
        repository = self.repository
        make_private_folder(self.root.parent)
        whole = ("-c", "core.sparseCheckout=false")  # tests may need what the user left out
        with repository.listing.take():
            repository.git(
                *whole, "worktree", "add", "-q", "--no-checkout", str(self.root), *target
            )
        self._git_folder, self.notes = self._linked_git_folder(), Notes()
        self.git("reset", "--quiet", "--hard")
        self.cwd.mkdir(parents=True, exist_ok=True)

    def attach(self) -> bool:
        """Take up the worktree that is there. False if there is none of this repository.

        Its links to git's folder are made again if the project was moved, or `.git` was deleted.
        """
        self._git_folder = own = self._git_folder or self._find_git_folder()
        link = self.root / ".git"
        if not (own and own.is_dir() and self.root.is_dir()) or link.is_dir():
            return False
        if (linked := self._linked_git_folder()) != own:
            if linked and linked.exists():
                raise WorkspaceError(
                    f"{self.root} belongs to another copy of the project, whose git folder is "
                    f"{linked.parent.parent} (resume the run there)"
                )
            replace_file(own / "gitdir", bytes(link) + b"\n")
            replace_file(link, b"gitdir: " + bytes(own) + b"\n")
        if self.has_notes:
            self.notes = Notes(**json.loads(self._notes_file.read_text()))
        return True

    def _linked_git_folder(self) -> Path | None:
        if not (link := self.root / ".git").is_file():
            return None
        named = os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
        return (self.root / named).resolve()

    def _find_git_folder(self) -> Path | None:
        worktrees, linked = self.repository.git_folder / "worktrees", self._linked_git_folder()
        if linked and linked.parent == worktrees and linked.exists():
            return linked
        ending = os.fsencode(f"/{self.root.parent.name}/{self.root.name}/.git")
        for link in worktrees.glob(f"{self.root.name}*/gitdir"):
            with suppress(FileNotFoundError):  # another run has just removed its worktree
                if link.read_bytes().strip().endswith(ending):
                    return link.parent
        return None

    @property
    def _notes_file(self) -> Path:
        assert self._git_folder, "the copy has been created or attached"
        return self._git_folder / "looppool.json"

    @property
    def has_notes(self) -> bool:
        return self._notes_file.exists()

    def save_notes(self) -> None:
        replace_file(self._notes_file, json.dumps(asdict(self.notes)).encode())

    @contextmanager
    def making(self) -> Iterator[None]:
        """Note the files that the block makes or changes as nobody's work."""
        notes = self.notes
        if notes.before is None:  # or else a runner was killed in this step
            notes.before = loose_files(self.git)
            self.save_notes()
        try:
            yield
        finally:
            notes.made |= dict(loose_files(self.git).items() - notes.before.items())
            notes.before = None
            self.save_notes()

    @contextmanager
    def furnishing(self, patterns: Sequence[str], setup: str) -> Iterator[None]:
        """Give the copy all that its tests need. The block runs `setup`, if there is one."""
        supplies = self.repository.supplies
        self.notes.has_python = bool(self.git("ls-files", "-co", "--exclude-standard", "*.py"))
        with self.making():
            check_out_submodules(self.git, submodules(self.git), supplies.top)
            for path in supplies.paths(patterns, setup):
                self._place(self.root / path, partial(supplies.copy, path, root=self.root))
            if self._active_environment and self.notes.has_python:
                self._place_layer(self._active_environment, self._layer)
            if supplies.uses_environments(setup):
                self._place_layers()
            yield
            self._place_layers()  # otherwise these come last, since a setup may make its own
            self.notes.is_furnished = True

    def _place_layers(self) -> None:
        supplies = self.repository.supplies
        for path in supplies.environments:
            base = (supplies.top / path).resolve()
            has_layer = base == self._active_environment and self._layer.exists()
            self._place_layer(self._layer if has_layer else base, self.root / path)

    def _place_layer(self, base: Path, place: Path) -> None:
        self._place(place, partial(python.make_layer, base, place=place))

    def _place(self, target: Path, make: Callable[[Path], None]) -> None:
        """Have `make` write a file or folder that is not there yet, and move it in once whole."""
        if os.path.lexists(target):
            return
        draft = self.aside / "draft"
        try:
            make_private_folder(self.aside)
            remove(draft)
            make(draft)
            if os.path.lexists(draft):  # the user may have deleted the original since
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.rename(target)
        except OSError as error:
            raise WorkspaceError(
                f"{target} could not be made: {error} (mend that, and resume)"
            ) from None

    @cached_property
    def _active_environment(self) -> Path | None:
        return python.active_environment(os.environ)

    def environment(self, inherited: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
        """The environment for a program in the copy. `added` is what its role sets."""
        env, top = dict(inherited), self.repository.supplies.top
        _prepend(env, "GIT_CEILING_DIRECTORIES", self.root.parent)
        for name in env.keys() & _SEARCH_PATHS:
            kept = []
            for entry in env[name].split(os.pathsep):
                kept.append(self._in_place_of(entry))
                if name == "PATH":  # a program may be found in the checkout, but no code may
                    kept.append(entry)
            env[name] = os.pathsep.join(dict.fromkeys(kept))
        if os.path.isabs(env.get("UV_PROJECT_ENVIRONMENT", "")):  # uv would repoint that one
            env["UV_PROJECT_ENVIRONMENT"] = str(self.aside / "uv")
        if (active := self._active_environment) and self._layer.exists():
            for layer in filter(None, (self._layer, self._counterpart(active))):
                _prepend(env, "PATH", layer / "bin")
                env["VIRTUAL_ENV"] = str(layer)
        env |= added
        if self.notes.has_python:
            _prepend(env, "PYTHONPATH", python.HOOK_FOLDER)
            env["LOOPPOOL_COPY"] = f"{top}\n{self.root}"
        return env

    def python_layers(self) -> list[Path]:
        return [self._layer, *(self.root / path for path in self.repository.supplies.environments)]

    def package_folders(self) -> list[Path]:
        """The folders that pip and uv install into when they are run in the copy."""
        layers = self.python_layers()
        return [folder for layer in layers for folder in layer.glob("lib/*/site-packages")]

    def _in_place_of(self, entry: str) -> str:
        own = self._counterpart(Path(entry).resolve()) if os.path.isabs(entry) else None
        return str(own) if own else entry

    def _counterpart(self, path: Path) -> Path | None:
        """What the copy has in the place of a path in the checkout, if it has anything."""
        top = self.repository.supplies.top
        own = self.root / path.relative_to(top) if path.is_relative_to(top) else None
        return own if own and own.exists() else None

    def is_left_out(self, path: str, start: str) -> bool:
        """True for a path in a by-product that `start` lacks, or a repository that was made."""
        if f"{path.removesuffix('/')}/.git/HEAD" in self.notes.made:
            return True
        outermost_first = [*reversed(Path(path).parents[:-1]), Path(path)]
        return any(self._is_new_by_product(part, start) for part in outermost_first)

    def _judge_by_product(self, path: Path, start: str) -> bool:
        if not is_by_product(self.root / path) or self.git.commit_of(f"{start}:{path}"):
            return False
        if path.name != "node_modules" or any((self.root / path).glob(".*")):
            return True
        # No installer has left its notes here, so in a new package it may be a test's fixture.
        return bool(self.git.commit_of(f"{start}:{path.with_name('package.json')}"))

    def run_merge(self, *args: str) -> None:
        """Run `git merge`, whatever the user's settings for it are. Raises `Conflict`."""
        try:
            self.git("merge", "--quiet", "--ff", "--no-verify-signatures", *args)
        except WorkspaceError:
            stages = [line.partition("\t") for line in self.git.paths("ls-files", "-zu")]
            if not (paths := list(dict.fromkeys(path for _, _, path in stages))):
                raise
            ours = {path for facts, _, path in stages if facts.endswith(" 2")}
            theirs = {path for facts, _, path in stages if facts.endswith(" 3")}
            both = (self.root / path for path in ours & theirs)
            is_marked = all(file.is_file() and b"<<<" in file.read_bytes() for file in both)
            raise Conflict(paths, is_binary=not is_marked) from None

    def leftovers(self) -> list[str]:
        """The files that hold somebody's work, and are not in git's index."""
        changed = loose_files(self.git).items() - self.notes.made.items()
        there = (path for path, _ in changed if os.path.lexists(self.root / path))
        return sorted(path for path in there if not self._is_made_again(path))

    def _is_made_again(self, path: str) -> bool:
        """True for a supplied file that a build has rewritten, with no more than a new version."""
        own, original = self.root / path, self.repository.supplies.top / path
        if not (path in self.notes.made and own.is_file() and original.is_file()):
            return False
        return own.name == "_version.py" or filecmp.cmp(own, original, shallow=False)

    def tracked(self) -> list[str]:
        return self.git.paths("ls-files", "-z")

    def conflicts(self) -> list[str]:
        return sorted(self._in_index("--unmerged"))

    def _in_index(self, kind: str) -> set[str]:
        return {line.partition("\t")[2] for line in self.git.paths("ls-files", "-z", kind)}

    def discard(self) -> None:
        """Delete the copy, whatever it holds, and whatever is left of one."""
        own = self._git_folder or self._find_git_folder()
        if self.root.exists():
            make_private_folder(self.aside)
            self.root.rename(self.aside / f"discarded-{os.urandom(4).hex()}")
        if own:
            self.repository.unlist(own)
        self._git_folder, self.notes = None, Notes()
        shutil.rmtree(self.aside, ignore_errors=True)  # what cannot be deleted is in nobody's way


def check_out_submodules(git: Git, commits: Mapping[str, str], checkout: Path) -> None:
    """Check out the submodules that the user's checkout has, from there and with no network.

    `commits` gives the commit that each is to be at, by its path.
    """
    for path, commit in commits.items():
        inner, source = git.at(git.cwd / path), checkout / path
        if not (source / ".git").exists():
            continue
        if not (inner.cwd / ".git").exists():
            git("clone", "-q", "--shared", "--no-checkout", "-o", "origin", "--", str(source), path)
            if url := git.at(source).ask("config", "remote.origin.url"):
                inner("remote", "set-url", "origin", url)
            replace_file(inner.cwd / ".git/info/exclude", "\n".join(BY_PRODUCTS).encode())
        if not inner.has_commit(commit):  # a play has moved it past the user's
            inner("fetch", "--quiet", "origin", commit)
        inner("checkout", "--quiet", "--force", "--detach", commit)
        check_out_submodules(inner, submodules(inner), source)


def _prepend(env: dict[str, str], name: str, folder: Path) -> None:
    env[name] = os.pathsep.join(filter(None, [str(folder), env.get(name)]))
