"""The lock on a run. The kernel frees an `flock` when its holder dies, so it is never stale."""

import fcntl
import os
import time
from pathlib import Path

from looppool.system.files import open_private


class Lock:
    """An exclusive lock on a file. Releasing it does not delete the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fd = open_private(path, os.O_RDWR)

    def acquire(self, patience_seconds: float) -> bool:
        deadline = time.monotonic() + patience_seconds
        while not _try_lock(self.fd, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.01)
        return True

    def close(self) -> None:
        os.close(self.fd)


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _try_lock(fd: int, mode: int) -> bool:
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
