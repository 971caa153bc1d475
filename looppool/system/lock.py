"""Locks on files. The kernel frees an `flock` when its holder dies, so it is never stale."""

import fcntl
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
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
        fcntl.flock(self.fd, fcntl.LOCK_UN)  # a job that a git hook left running may share it
        os.close(self.fd)


class Turns:
    """A lock that threads and processes wait for."""

    def __init__(self, path: Path) -> None:
        self._path, self._threads = path, threading.Lock()

    @contextmanager
    def take(self, check: Callable[[], None] | None = None) -> Iterator[None]:
        """`check` is called now and then during the wait, and may raise to give it up."""
        with self._threads, closing(Lock(self._path)) as lock:
            while not lock.acquire(patience_seconds=0.2):
                if check:
                    check()
            yield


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
