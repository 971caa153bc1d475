"""Telling one version of a file from another: cheaply by its stamp, and surely by its hash."""

import hashlib
import os
import stat
from pathlib import Path

from msgspec import Struct

CLOCK_LAG_NS = 10**7
"""Files are dated by a clock that lags by this much."""
_FINE_TICK_NS = 20 * 10**6
_COARSE_TICK_NS = 2 * 10**9


class FileStatus(Struct, gc=False):
    """What is needed of a file's `lstat`, which is several times as large."""

    mode: int
    size: int
    ctime_ns: int
    stamp: int


def file_status(status: os.stat_result) -> FileStatus:
    return FileStatus(status.st_mode, status.st_size, status.st_ctime_ns, stamp(status))


def stamp(status: os.stat_result) -> int:
    """A number that changes whenever a file does: a program cannot set a file's ctime back."""
    return hash(
        (status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_mode, status.st_ino)
    )


def lasting_stamp(status: os.stat_result, looked_ns: int) -> int | None:
    """The stamp, or None if the file is so new that a second write could leave it the same."""
    return stamp(status) if is_settled(status.st_ctime_ns, looked_ns) else None


def is_settled(ctime_ns: int, looked_ns: int) -> bool:
    """True if any write after the look must give a file another ctime."""
    return ctime_ns < looked_ns - tick_ns(ctime_ns)


def tick_ns(ctime_ns: int) -> int:
    """How far apart two writes may be and still get one time. A round time shows a coarse disk."""
    return _FINE_TICK_NS if ctime_ns % 10**7 else _COARSE_TICK_NS


def unread_id(status: os.stat_result) -> str:
    """What stands for the id of a file that is too large to be read."""
    return f"unread-{stamp(status)}"


def blob_id(content: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()


def identify(
    file: Path, status: FileStatus, algorithm: str, max_bytes: int
) -> tuple[str, bytes | None]:
    """A file's blob id, and its content unless that is too large. A link holds its target."""
    try:
        if stat.S_ISLNK(status.mode):
            content = os.fsencode(os.readlink(file))
        elif status.size <= max_bytes:
            content = file.read_bytes()
        else:
            digest = hashlib.new(algorithm, b"blob %d\0" % status.size)
            with file.open("rb") as stream:
                return hashlib.file_digest(stream, lambda: digest).hexdigest(), None
    except OSError:
        return f"unreadable-{status.stamp}", None
    return blob_id(content, algorithm), content
