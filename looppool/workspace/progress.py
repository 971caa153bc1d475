"""Whether a spawn changed the project's files."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looppool.errors import WorkspaceError
from looppool.workspace.git import Git, in_repository


def fingerprint(folder: Path) -> str | None:
    """A digest of the committed tree and all that differs from it. None outside git."""
    git = Git(folder)
    if not (top := git.ask("rev-parse", "--show-toplevel")):
        return None
    digest = hashlib.sha256((git.ask("rev-parse", "HEAD^{tree}") or "").encode())
    try:
        entries = git.paths("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    except WorkspaceError:
        return None
    for name in sorted({entry[3:] for entry in entries}):
        digest.update(os.fsencode(name) + b"\0" + _content_digest(Path(top, name)))
    return digest.hexdigest()


def _content_digest(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_symlink():
            return os.fsencode(os.readlink(path))
        if path.is_dir():  # a submodule
            return (fingerprint(path) or "").encode() if (path / ".git").exists() else b""
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest() + b"%o" % path.stat().st_mode
    return b""


def touched_since(folder: Path, epoch_seconds: float) -> bool:
    """Whether any file was written or removed since then. It needs no look beforehand."""
    for path in _files(folder):
        while not os.path.lexists(path):  # a removal shows in the folder that is left
            path = path.parent
        if path.lstat().st_ctime >= epoch_seconds:
            return True
    return False


def _files(folder: Path) -> Iterator[Path]:
    if in_repository(folder):
        with suppress(WorkspaceError):
            names = Git(folder).paths("ls-files", "-zco", "--exclude-standard")
            yield from (folder / name for name in names)
            return
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".looppool", "__pycache__")]
        yield from (Path(parent, name) for name in (".", *files))
