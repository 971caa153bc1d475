"""Telling one version of a file from another: cheaply by its stamp, and surely by its hash."""

import hashlib
import os
import stat
from pathlib import Path

CLOCK_LAG_NS = 10**7
"""Files are dated by a clock that lags by this much."""
_FINE_TICK_NS = 20 * 10**6
_COARSE_TICK_NS = 2 * 10**9


def stamp(status: os.stat_result) -> int:
    """A number that changes whenever a file does: a program cannot set a file's ctime back."""
    return hash(
        (status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_mode, status.st_ino)
    )


def lasting_stamp(status: os.stat_result, looked_ns: int) -> int | None:
    """The stamp, or None if the file is so new that a second write could leave it the same."""
    tick = _FINE_TICK_NS if status.st_ctime_ns % 10**7 else _COARSE_TICK_NS
    return stamp(status) if status.st_ctime_ns < looked_ns - tick else None


def unread_id(status: os.stat_result) -> str:
    """What stands for the id of a file that is too large to be read."""
    return f"unread-{stamp(status)}"


def blob_id(content: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()


def identify(
    file: Path, status: os.stat_result, algorithm: str, max_bytes: int
) -> tuple[str, bytes | None]:
    """A file's blob id, and its content unless that is too large. A link holds its target."""
    try:
        if stat.S_ISLNK(status.st_mode):
            content = os.fsencode(os.readlink(file))
        elif status.st_size <= max_bytes:
            content = file.read_bytes()
        else:
            digest = hashlib.new(algorithm, b"blob %d\0" % status.st_size)
            with file.open("rb") as stream:
                return hashlib.file_digest(stream, lambda: digest).hexdigest(), None
    except OSError:
        return f"unreadable-{stamp(status)}", None
    return blob_id(content, algorithm), content
