"""Reading files as people save them, and writing files that survive a crash."""

import os
import re
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from looppool.types.limits import FILE_BYTES, MIB

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_CHAOS = 3
"""How odd a text may look. At the library's default, a short one with a symbol would not pass."""


def decode(data: bytes) -> str:
    """Text from UTF-8 where it can be that, and else from UTF-16, UTF-32 or Windows-1252."""
    return str(_reading(data) or "")


def _reading(data: bytes) -> CharsetMatch | None:
    readings = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=_CHAOS, preemptive_behaviour=False
    )
    return next((reading for reading in readings if reading.encoding == "utf_8"), readings.best())


def read_text(path: str | Path, max_bytes: int = FILE_BYTES) -> str:
    """A file's text, with `\\n` for line ends. Raises `OSError`, also for too large a file."""
    with open(path, "rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise OSError(0, f"it is larger than the limit of {max_bytes / MIB:g} MiB", str(path))
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")


def rewrite_lines(path: Path, text: str) -> None:
    """Write back an edit of what `read_text` gave, with the file's own encoding and line ends.

    It must have as many lines. Raises `UnicodeError` if other bytes than the edit's would change.
    """
    data = path.read_bytes()
    reading = _reading(data)
    encoding = reading.encoding if reading else "utf_8"
    old = data.decode(encoding)
    if old.encode(encoding) != data:
        raise UnicodeError(f"{path} cannot be written as it was read")
    mark = "\ufeff" if old.startswith("\ufeff") else ""
    parts = re.split(r"(\r\n?|\n)", old)
    parts[::2] = (mark + text).split("\n")  # every second part is a line's end, which stays
    path.write_bytes("".join(parts).encode(encoding))


def make_private_folder(path: Path) -> None:
    """Like `mkdir -p`, but each folder that it makes is for this user alone.

    It never makes a project, or its git folder, again: the user has moved or deleted that.
    """
    if not path.is_dir():
        if not f"/{path}".endswith(("/.git/looppool", "/.looppool")):
            make_private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)


def open_private(path: Path, flags: int) -> int:
    """A descriptor for a file that only this user can read, in a folder made if need be."""
    try:
        return os.open(path, flags | os.O_CREAT, 0o600)
    except FileNotFoundError:
        make_private_folder(path.parent)
        return os.open(path, flags | os.O_CREAT, 0o600)


def write_all(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view) :]


def append_file(path: Path, data: bytes) -> None:
    fd = open_private(path, os.O_WRONLY | os.O_APPEND)
    try:
        write_all(fd, data)
    finally:
        os.close(fd)


def replace_file(path: Path, data: bytes) -> None:
    """Write a private file beside its target, sync it, and rename it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    fd = open_private(draft, os.O_WRONLY | os.O_TRUNC)
    try:
        write_all(fd, data)
        os.fsync(fd)
        os.replace(draft, path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    finally:
        os.close(fd)


def sync_folder(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_if_no_files(folder: Path) -> None:
    """Remove a folder that holds nothing but empty folders."""
    for path, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):  # it is not empty
            os.rmdir(path)
