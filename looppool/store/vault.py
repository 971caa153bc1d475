"""Files that an agent may delete or edit, and that are then written out again.

A run's folder lies inside the project, where `git clean -xffd` takes it. So whatever is written
through the vault is also written to a spool, which the agent cannot reach.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from looppool.errors import StorageError
from looppool.system.files import open_private, replace_file, sync_folder, write_all
from looppool.system.spool import Copy, Spool
from looppool.types.limits import MIB

_PATROL_FILES = 100
"""How many of the files that are not in use each `heal` looks at."""
_ATTEMPTS = 20
"""A folder can vanish again while a file is written into it."""


class _Kept(Copy):
    stamp: tuple[int, int] | None = None
    """The inode and change time that the file had when we last wrote it."""

    def note(self, fd: int | None = None) -> None:
        with suppress(FileNotFoundError):  # then it is lost, and will be seen to be
            status = os.stat(self.path if fd is None else fd)
            self.stamp = status.st_ino, status.st_ctime_ns

    @property
    def is_lost(self) -> bool:
        try:
            status = os.stat(self.path)
        except OSError:
            return True
        return (status.st_ino, status.st_ctime_ns) != self.stamp or status.st_size != self.size


class Vault:
    def __init__(self) -> None:
        self._spool_file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.spool = Spool(self._spool_file.fileno())
        self._kept: dict[Path, _Kept] = {}
        self._appending: dict[Path, int] = {}
        self._unpatrolled: list[Path] = []
        self._just_healed = False
        self._lock = threading.RLock()

    def __contains__(self, path: Path) -> bool:
        return path in self._kept

    def adopt(self, path: Path, size: int | None = None) -> None:
        """Look after a file that exists, first cutting it to `size`."""
        with self._lock, _storing(path), path.open("rb") as file:
            if size is not None and size < os.fstat(file.fileno()).st_size:
                os.truncate(path, size)
            kept = _Kept(path)
            kept.note(file.fileno())
            while chunk := file.read(MIB):
                self._copy(kept, chunk)
            self._kept[path] = kept

    def write(self, path: Path, data: bytes) -> None:
        with self._lock, _storing(path):
            kept = _Kept(path)
            self._copy(kept, data)
            self._write_out(kept)
            self._kept[path] = kept

    def append(self, path: Path, data: bytes) -> None:
        """Add all of `data`, or none of it."""
        with self._lock, _storing(path):
            if path not in self._kept:
                self.adopt(path) if path.exists() else self.write(path, b"")
                with suppress(FileNotFoundError):
                    sync_folder(path.parent)
            self._restore_if_lost(kept := self._kept[path])
            if (fd := self._appending.get(path)) is None:
                fd = self._appending[path] = open_private(path, os.O_WRONLY | os.O_APPEND)
            try:
                write_all(fd, data)
                self._copy(kept, data)
            except OSError:
                os.ftruncate(fd, kept.size)
                raise
            finally:
                kept.note(fd)

    def sync(self, path: Path) -> None:
        with _storing(path):
            with self._lock:  # a copy, so that other plays need not wait for this one's disk
                fd = os.dup(self._appending[path]) if path in self._appending else None
            if fd is not None:
                try:
                    getattr(os, "fdatasync", os.fsync)(fd)
                finally:
                    os.close(fd)

    def read(self, path: Path) -> bytes | None:
        with self._lock:
            if path not in self._kept and path.is_file():
                self.adopt(path)
            return b"".join(self.spool.read(self._kept[path])) if path in self._kept else None

    def release(self, under: Path) -> None:
        """Close what is open at or under a path. It is still looked after."""
        with self._lock:
            for path in [path for path in self._appending if path.is_relative_to(under)]:
                os.close(self._appending.pop(path))

    def heal(self, *sentinels: Path, everything: bool = False) -> None:
        """Put back all that is lost, if a sentinel, a file in use or one of a few others is.

        After a loss the next call looks at everything too, since the deleting may have gone on.
        """
        with self._lock:
            suspects = (
                self._kept[path] for path in (*sentinels, *self._appending, *self._patrol())
            )
            if everything or self._just_healed or any(kept.is_lost for kept in suspects):
                self._just_healed = True  # and so it stays, if a file cannot be written
                deepest_first = sorted(self._kept.values(), key=lambda kept: -len(kept.path.parts))
                self._just_healed = sum(map(self._restore_if_lost, deepest_first)) > 0

    def close(self) -> None:
        self.release(Path("/"))
        self._spool_file.close()

    def _patrol(self) -> list[Path]:
        paths = self._unpatrolled = self._unpatrolled or list(self._kept)
        return [paths.pop() for _ in range(min(_PATROL_FILES, len(paths)))]

    def _restore_if_lost(self, kept: _Kept) -> bool:
        if is_lost := kept.is_lost:
            with _storing(kept.path):
                self._write_out(kept)
        return is_lost

    def _write_out(self, kept: _Kept) -> None:
        self.release(kept.path)
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                replace_file(kept.path, self.spool.read(kept))
                break
            except FileNotFoundError:
                if not attempts_left:
                    raise
        kept.note()

    def _copy(self, kept: _Kept, data: bytes) -> None:
        try:
            self.spool.add(kept, data)
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror} in {tempfile.gettempdir()}") from None


@contextmanager
def _storing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"cannot write {path}: {error.strerror} "
            "(what was stored is intact: make room or allow writing, then resume)"
        ) from None
