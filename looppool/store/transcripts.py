"""A spawn's output, streamed to disk with its secrets masked."""

import os
from contextlib import suppress
from pathlib import Path

from looppool.system.files import open_private, write_all
from looppool.types.limits import KIB, MIB, TRANSCRIPT_BYTES
from looppool.types.masker import Masker

_HELD_BYTES = 1 * MIB
_SECRET_BYTES = 16 * KIB
"""A secret up to this long is never split between two writes, where masking would miss it."""


class Transcript:
    """A file that holds back output which may be the start of a secret.

    Failed writes are ignored, since only the journal is essential, and it will report a full disk.
    """

    def __init__(self, path: Path, masker: Masker, max_bytes: int = TRANSCRIPT_BYTES) -> None:
        self.path = path
        self._masker = masker
        self._fd: int | None = None
        self._held = bytearray()
        self._room = max_bytes
        """The bytes that may still be written. Once the file is full, it is negative."""

    def write(self, chunk: bytes) -> None:
        if self._room < 0:
            return
        self._held += chunk
        if len(self._held) > _HELD_BYTES:
            self._flush(self._cut_in_long_line())
        elif b"\n" in chunk or b"\r" in chunk:
            self._flush(self._end_of_lines())

    def close(self) -> None:
        self._flush(len(self._held))
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _end_of_lines(self) -> int:
        """Return the offset after the last whole line, or before an unfinished PEM block."""
        held = self._held
        end = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1
        begin = held.rfind(b"-----BEGIN ", max(end - _SECRET_BYTES, 0), end)
        is_open = begin >= 0 and held.find(b"-----END ", begin, end) < 0
        return held.rfind(b"\n", 0, begin) + 1 if is_open else end

    def _cut_in_long_line(self) -> int:
        """Find an offset that splits no secret: masking the two sides apart changes nothing."""
        cuts = range(len(self._held) - _SECRET_BYTES, _HELD_BYTES // 2, -_SECRET_BYTES - 1)
        for cut in cuts:
            left = self._held[cut - _SECRET_BYTES : cut]
            right = self._held[cut : cut + _SECRET_BYTES]
            if self._masked(left) + self._masked(right) == self._masked(left + right):
                return cut
        return len(self._held)

    def _flush(self, end: int) -> None:
        if not end:
            return
        ready = self._masked(self._held[:end])
        del self._held[:end]
        self._room -= len(ready)
        if self._room < 0:
            ready = ready[: self._room] + "\n[… the rest is not kept …]\n".encode()
            self._held.clear()
        with suppress(OSError):
            if self._fd is None:
                self._fd = open_private(self.path, os.O_WRONLY | os.O_APPEND)
            write_all(self._fd, ready)

    def _masked(self, data: bytearray) -> bytes:
        text = data.decode(errors="surrogateescape")
        return self._masker.text(text).encode(errors="surrogateescape")
