"""Files that an agent may delete or edit, and that are then written out again.

A run's folder lies inside the project, where `git clean -xffd` takes it. So whatever is written
through the vault is also written to a spool: a temporary file with no name, which nothing but
this process can reach. Memory holds only where each file's bytes are in the spool.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from looppool.errors import StorageError
from looppool.model.limits import MIB
from looppool.system.files import open_private, replace_file, sync_folder, write_all

Signature = tuple[int, int, int]


@dataclass
class _Kept:
    extents: list[range] = field(default_factory=list)
    signature: Signature | None = None


class Vault:
    def __init__(self) -> None:
        self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._spool_bytes = 0
        self._kept: dict[Path, _Kept] = {}
        self._appending: dict[Path, int] = {}
        self._lock = threading.RLock()

    def __contains__(self, path: Path) -> bool:
        return path in self._kept

    def adopt(self, path: Path, size: int | None = None) -> None:
        """Look after a file that exists, first cutting it to `size`."""
        with self._lock, _storing(path), path.open("rb") as file:
            if size is not None and size < os.fstat(file.fileno()).st_size:
                os.truncate(path, size)
            kept = self._kept[path] = _Kept(signature=_signature(path))
            while chunk := file.read(MIB):
                self._copy(kept, chunk)

    def write(self, path: Path, data: bytes) -> None:
        with self._lock, _storing(path):
            kept = _Kept()
            self._copy(kept, data)
            self.release(path)
            replace_file(path, [data])
            kept.signature = _signature(path)
            self._kept[path] = kept

    def append(self, path: Path, data: bytes) -> None:
        """Add all of `data`, or none of it."""
        with self._lock, _storing(path):
            if path not in self._kept:
                self.adopt(path) if path.exists() else self.write(path, b"")
                sync_folder(path.parent)
            self._restore_if_lost(path)
            if (fd := self._appending.get(path)) is None:
                fd = self._appending[path] = open_private(path, os.O_WRONLY | os.O_APPEND)
            kept = self._kept[path]
            try:
                write_all(fd, data)
                self._copy(kept, data)
            except OSError:
                os.ftruncate(fd, sum(map(len, kept.extents)))
                raise
            finally:
                kept.signature = _signature(fd)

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
            return b"".join(self._chunks(self._kept[path])) if path in self._kept else None

    def release(self, under: Path) -> None:
        """Close what is open at or under a path. It is still looked after."""
        with self._lock:
            for path in [path for path in self._appending if path.is_relative_to(under)]:
                os.close(self._appending.pop(path))

    def heal(self, *sentinels: Path, everything: bool = False) -> None:
        """Put back what is lost, if a sentinel or a file that is in use shows a loss."""
        with self._lock:
            if everything or any(map(self._is_lost, (*sentinels, *self._appending))):
                for path in self._kept:
                    with _storing(path):
                        self._restore_if_lost(path)

    def close(self) -> None:
        self.release(Path("/"))
        self._spool.close()

    def _is_lost(self, path: Path) -> bool:
        return _signature(path) != self._kept[path].signature

    def _restore_if_lost(self, path: Path) -> None:
        if self._is_lost(path):
            self.release(path)
            replace_file(path, self._chunks(self._kept[path]))
            self._kept[path].signature = _signature(path)

    def _copy(self, kept: _Kept, data: bytes) -> None:
        start = self._spool_bytes
        try:
            write_all(self._spool.fileno(), data)
        except OSError as error:
            self._spool.seek(start)
            raise OSError(error.errno, f"{error.strerror} in {tempfile.gettempdir()}") from None
        self._spool_bytes += len(data)
        if kept.extents and kept.extents[-1].stop == start:
            start = kept.extents.pop().start
        kept.extents.append(range(start, self._spool_bytes))

    def _chunks(self, kept: _Kept) -> Iterator[bytes]:
        for extent in kept.extents:
            for start in extent[::MIB]:
                yield os.pread(self._spool.fileno(), min(MIB, extent.stop - start), start)


def _signature(file: Path | int) -> Signature | None:
    with suppress(OSError):
        status = os.stat(file)
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


@contextmanager
def _storing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"cannot write {path}: {error.strerror} "
            "(what was stored is intact: make room or allow writing, then resume)"
        ) from None
