"""The one rule for which files do not count as a play's work. Snapshots and guards both use it.

These do not count, unless git tracks them: looppool's own folder, tool caches, and what the ignore
rules cover as they stood when the play began. Git is not asked again later, since a spawn can
rewrite every file that git would go by. The files that looppool itself writes never count.
"""

import functools
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from looppool.system.output_files import output_files
from looppool.workspace.git import Checkout

HOME = ".looppool"
CACHES = frozenset(
    {".git", HOME, ".cache", ".DS_Store"}
    | {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"}
    | {".tox", ".nox", ".venv", ".ipynb_checkpoints"}
    | {"node_modules", ".eslintcache", ".next", ".turbo", ".parcel-cache", ".gradle"}
)


class FrozenRules(Struct):
    """The rules as they are stored. Paths and texts are bytes, since they need not be UTF-8."""

    rules: dict[bytes, bytes] = {}
    """The text of the ignore files, by their folder from the top of the repository."""
    tracked: bytes = b""
    """The paths in git's index, which no rule hides. Each ends in NUL."""
    prefix: bytes = b""
    """The way from the top of the repository to the folder that the rules are for."""
    algorithm: str = "sha1"
    """How the repository names its blobs."""
    outputs: set[bytes] = set()
    """The files that the play's runners have written their own output to, such as nohup.out."""
    repositories: set[bytes] = set()
    """Folders that are repositories of their own, as submodules are, where no outer rule holds."""


class IgnoreRules:
    """Paths start at the folder that the rules were frozen for. A folder's path ends in `/`."""

    def __init__(self, frozen: FrozenRules, tracked: Iterable[str] | None = None) -> None:
        self.frozen = frozen
        self.outputs = set(map(os.fsdecode, frozen.outputs))
        self.tracked = frozenset(
            os.fsdecode(frozen.tracked).split("\0") if tracked is None else tracked
        )
        self._tracked_folders = _folders_of(self.tracked)
        self._prefix = os.fsdecode(frozen.prefix)
        self._verdicts: dict[str, bool] = {}

    def note_own_output(self, root: Path, reports: Iterable[Path] = ()) -> bool:
        """Leave out this runner's output too. Returns whether that has changed `frozen`."""
        real, files = root.resolve(), {*output_files(), *(file.resolve() for file in reports)}
        inside = {str(file.relative_to(real)) for file in files if file.is_relative_to(real)}
        is_news = not inside <= self.outputs
        self.outputs |= inside
        self.frozen.outputs |= set(map(os.fsencode, inside))
        return is_news

    def counts(self, path: str) -> bool:
        """Whether a change to a file counts, or a change to anything in a folder can."""
        if path in self.outputs:
            return False
        if path in self.tracked or (path.endswith("/") and self.holds_tracked(path[:-1])):
            return True
        return CACHES.isdisjoint(path.split("/")) and not self.hides(path)

    def holds_tracked(self, folder: str) -> bool:
        return folder in self._tracked_folders

    def hides(self, path: str) -> bool:
        """Whether the rules cover a path, or a folder above it."""
        if (verdict := self._verdicts.get(path)) is None:
            above = _above(path)
            verdict = (bool(above) and self.hides(above)) or self.matches(self._prefix + path)
            self._verdicts[path] = verdict
        return verdict

    def matches(self, from_top: str) -> bool:
        """The last line that fits has the last word, in the ignore file that is nearest."""
        folder, is_folder = from_top, from_top.endswith("/")
        while folder:
            folder = _above(folder)
            key, path = os.fsencode(folder), from_top[len(folder) :].removesuffix("/")
            for line in _lines(self.frozen.rules.get(key, b"")):
                if (is_folder or not line.folders_only) and line.fits(path):
                    return not line.is_negated
            if key in self.frozen.repositories:
                break
        return False


def freeze(root: Path, checkout: Checkout | None) -> FrozenRules:
    """Read the ignore rules that hold in a folder now. `checkout` is None outside git."""
    ignored = IgnoreRules(FrozenRules())
    if checkout:
        rules = {b"": b"\n".join(map(_read, checkout.exclude_files))}
        way = os.path.relpath(root.resolve(), checkout.top)
        prefix = b"" if way == "." else os.fsencode(f"{way}/")
        ignored = IgnoreRules(FrozenRules(rules, prefix=prefix, algorithm=checkout.algorithm))
        _gather_above(ignored, checkout.top)
    _gather(ignored, root)
    return ignored.frozen


def _gather_above(ignored: IgnoreRules, top: Path) -> None:
    """Read the ignore files above the folder.

    If they hide the folder itself, as in a home under git, they are another project's.
    """
    folder = ""
    for name in Path(os.fsdecode(ignored.frozen.prefix)).parts:
        _add(ignored.frozen, os.fsencode(folder), top / folder)
        folder += f"{name}/"
        if IgnoreRules(FrozenRules(ignored.frozen.rules)).matches(folder):
            ignored.frozen.rules.clear()
            return


def _gather(ignored: IgnoreRules, root: Path) -> None:
    """Read the ignore files in and below `root`, except in the folders that they hide."""
    pending = [""]
    while pending:
        folder = pending.pop()
        with suppress(OSError), os.scandir(f"{root}/{folder}") as listing:
            inner = []
            for entry in listing:
                if entry.name == ".gitignore":
                    _add(ignored.frozen, ignored.frozen.prefix + os.fsencode(folder), root / folder)
                elif entry.name == ".git":
                    ignored.frozen.repositories.add(ignored.frozen.prefix + os.fsencode(folder))
                elif entry.is_dir(follow_symlinks=False) and entry.name not in CACHES:
                    inner.append(f"{folder}{entry.name}/")
            pending += (path for path in inner if not ignored.hides(path))


def _add(frozen: FrozenRules, key: bytes, folder: Path) -> None:
    frozen.rules[key] = frozen.rules.get(key, b"") + b"\n" + _read(folder / ".gitignore")


def _read(file: Path) -> bytes:
    with suppress(OSError):
        return file.read_bytes().removeprefix(b"\xef\xbb\xbf") if os.path.isfile(file) else b""
    return b""


class _IgnoreLine(NamedTuple):
    fits: Callable[[str], bool]
    is_negated: bool
    folders_only: bool


@functools.cache
def _lines(text: bytes) -> list[_IgnoreLine]:
    """The patterns of an ignore file, last first."""
    lines = []
    for written in reversed(os.fsdecode(text).splitlines()):
        line = written.rstrip(" ")
        if line.endswith("\\"):  # a blank that is escaped stays
            line = written[: len(line) + 1]
        if line and not line.startswith("#"):
            from wcmatch import glob

            pattern = line.removeprefix("!").removesuffix("/")
            pattern = pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
            compiled = glob.compile(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB)
            lines.append(_IgnoreLine(compiled.match, line.startswith("!"), line.endswith("/")))
    return lines


def _above(path: str) -> str:
    """The folder that holds a file or a folder, with its `/`. It is empty at the top."""
    return path[: path.rfind("/", 0, -1) + 1]


def _folders_of(files: frozenset[str]) -> set[str]:
    folders: set[str] = set()
    found = {file.rpartition("/")[0] for file in files}
    while found := found - folders:
        folders |= found
        found = {folder.rpartition("/")[0] for folder in found}
    return folders
