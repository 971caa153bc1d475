"""A copy of files, in one temporary file with no name, which only its holders can reach.

It is a row of frames: a header, a path, and bytes that begin that file or are added to it. So a
keeper that has nothing but the descriptor can put the files back after the runner's death.
"""

import os
import struct
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looppool.system.files import replace_file
from looppool.types.limits import MIB

_HEADER = struct.Struct("<?IQ")
"""Whether the frame begins its file, the size of its path, and the size of its bytes."""


class Copy:
    """Where one file's bytes are in the spool."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self.starts, self.sizes = array("Q"), array("Q")

    def extend(self, start: int, size: int) -> None:
        self.starts.append(start)
        self.sizes.append(size)
        self.size += size


class Spool:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self._end = 0

    def add(self, copy: Copy, data: bytes) -> None:
        """All of `data`, or none of it."""
        name = os.fsencode(copy.path)
        frame = memoryview(_HEADER.pack(not copy.starts, len(name), len(data)) + name + data)
        written = 0
        try:
            while written < len(frame):
                written += os.pwrite(self.fd, frame[written:], self._end + written)
        except OSError:
            os.ftruncate(self.fd, self._end)
            raise
        self._end += written
        copy.extend(self._end - len(data), len(data))

    def read(self, copy: Copy) -> Iterator[bytes]:
        for start, size in zip(copy.starts, copy.sizes, strict=True):
            for offset in range(0, size, MIB):
                yield os.pread(self.fd, min(MIB, size - offset), start + offset)

    def put_back_missing(self) -> None:
        """The deepest go first, so that a run is whole by the time that its manifest is there."""
        for copy in sorted(self._copies(), key=lambda copy: -len(copy.path.parts)):
            if not os.path.lexists(copy.path):
                with suppress(OSError):
                    replace_file(copy.path, self.read(copy))

    def _copies(self) -> list[Copy]:
        copies: dict[bytes, Copy] = {}
        at, end = 0, os.fstat(self.fd).st_size
        while at + _HEADER.size <= end:
            begins, name_size, size = _HEADER.unpack(os.pread(self.fd, _HEADER.size, at))
            name = os.pread(self.fd, name_size, at + _HEADER.size)
            if (at := at + _HEADER.size + name_size + size) > end:  # torn by the runner's death
                break
            if begins:
                copies[name] = Copy(Path(os.fsdecode(name)))
            copies[name].extend(at - size, size)
        return list(copies.values())
