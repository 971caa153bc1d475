"""What is ignored, by the rules as they stood when the play began.

Git is not asked later on, since a spawn can rewrite every file that git would go by.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from looppool.system.files import is_regular
from looppool.workspace.guards.git_state import Checkout

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

CACHES = frozenset(
    {".git", ".looppool", ".cache", ".DS_Store"}
    | {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"}
    | {".tox", ".nox", ".venv", ".ipynb_checkpoints"}
    | {"node_modules", ".eslintcache", ".next", ".turbo", ".parcel-cache", ".gradle"}
)


class Frozen(Struct):
    """Paths and texts are as the disk has them, and need not be UTF-8."""

    rules: dict[bytes, bytes] = {}
    """The text of the ignore files, by their folder from the top of the repository."""
    tracked: bytes = b""
    """The paths in git's index, which no rule hides. Each ends in NUL."""
    prefix: bytes = b""
    """The way from the top of the repository to the guarded folder."""
    algorithm: str = "sha1"
    """How the repository names its blobs."""


class Ignored:
    def __init__(self, frozen: Frozen) -> None:
        self.frozen = frozen
        self.tracked = frozenset(os.fsdecode(frozen.tracked).split("\0"))
        self._tracked_folders = _folders_of(self.tracked)
        self._prefix = os.fsdecode(frozen.prefix)
        self._specs: dict[str, GitIgnoreSpec | None] = {}
        self._verdicts: dict[str, bool] = {}

    def holds_tracked(self, folder: str) -> bool:
        return folder in self._tracked_folders

    def hides(self, path: str) -> bool:
        """Whether the rules cover a path, or a folder above it. A folder's ends in `/`."""
        if (verdict := self._verdicts.get(path)) is None:
            above = _above(path)
            verdict = (bool(above) and self.hides(above)) or self.matches(self._prefix + path)
            self._verdicts[path] = verdict
        return verdict

    def matches(self, from_top: str) -> bool:
        """The ignore file that is nearest to a path has the last word."""
        folder = from_top
        while folder:
            folder = _above(folder)
            spec = self._spec(folder)
            if spec and (verdict := spec.check_file(from_top[len(folder) :]).include) is not None:
                return verdict
        return False

    def _spec(self, folder: str) -> "GitIgnoreSpec | None":
        if folder not in self._specs:
            text = self.frozen.rules.get(os.fsencode(folder))
            self._specs[folder] = _compile(text) if text else None
        return self._specs[folder]


def freeze(root: Path, checkout: Checkout) -> Ignored:
    if not (place := checkout.locate()):
        ignored = Ignored(Frozen())
    else:
        rules = {b"": b"\n".join(map(_read, place.exclude_files))}
        ignored = Ignored(Frozen(rules, checkout.tracked(), place.prefix, place.algorithm))
        _gather_above(ignored, place.top)
    _gather(ignored, root, "")
    return ignored


def _gather_above(ignored: Ignored, top: Path) -> None:
    """Rules that hide the guarded folder itself, as in a home under git, are another project's."""
    folder = ""
    for name in Path(os.fsdecode(ignored.frozen.prefix)).parts:
        _add(ignored.frozen, os.fsencode(folder), top / folder)
        folder += f"{name}/"
        if Ignored(Frozen(ignored.frozen.rules)).matches(folder):
            ignored.frozen.rules.clear()
            return


def _gather(ignored: Ignored, root: Path, start: str) -> None:
    pending = [start]
    while pending:
        folder = pending.pop()
        with suppress(OSError), os.scandir(f"{root}/{folder}") as listing:
            inner = []
            for entry in listing:
                if entry.name == ".gitignore":
                    _add(ignored.frozen, ignored.frozen.prefix + os.fsencode(folder), root / folder)
                elif entry.is_dir(follow_symlinks=False) and entry.name not in CACHES:
                    inner.append(f"{folder}{entry.name}/")
            pending += (path for path in inner if not ignored.hides(path))


def _add(frozen: Frozen, key: bytes, folder: Path) -> None:
    frozen.rules[key] = frozen.rules.get(key, b"") + b"\n" + _read(folder / ".gitignore")


def _read(file: Path) -> bytes:
    with suppress(OSError):
        return file.read_bytes().removeprefix(b"\xef\xbb\xbf") if is_regular(file) else b""
    return b""


def _compile(text: bytes) -> "GitIgnoreSpec | None":
    lines = [line for line in os.fsdecode(text).splitlines() if line.strip()[:1] not in ("", "#")]
    if not lines:
        return None
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec([])
    for line in lines:
        with suppress(ValueError):  # git passes over a line that it cannot read, too
            spec += GitIgnoreSpec.from_lines([line])
    return spec


def _above(path: str) -> str:
    return path[: path.rfind("/", 0, -1) + 1]


def _folders_of(files: frozenset[str]) -> set[str]:
    folders: set[str] = set()
    found = {file.rpartition("/")[0] for file in files}
    while found := found - folders:
        folders |= found
        found = {folder.rpartition("/")[0] for folder in found}
    return folders
