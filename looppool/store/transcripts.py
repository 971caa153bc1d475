"""A spawn's output, streamed to disk with its secrets masked."""

import os
from contextlib import suppress
from pathlib import Path

from looppool.model.limits import KIB, TRANSCRIPT_BYTES
from looppool.model.masking import Masker
from looppool.system.files import open_private, write_all

_HELD_BYTES = 256 * KIB
_SECRET_BYTES = 16 * KIB


class Transcript:
    """It writes whole lines, so that no secret is cut in two. A write that fails is dropped:
    the journal is what must not be lost, and it will report a full disk.
    """

    def __init__(self, path: Path, masker: Masker) -> None:
        self.path = path
        self._masker = masker
        self._fd: int | None = None
        self._held = b""
        self._room = TRANSCRIPT_BYTES

    def write(self, chunk: bytes) -> None:
        self._held += chunk
        end = self._held.rfind(b"\n") + 1
        if not end and len(self._held) > _HELD_BYTES:  # mask it all, and hold back the end
            self._held = self._masked(self._held)
            end = max(len(self._held) - _SECRET_BYTES, 0)
        self._flush(end)

    def close(self) -> None:
        self._flush(len(self._held))
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _flush(self, end: int) -> None:
        ready, self._held = self._held[:end], self._held[end:]
        if ready and self._room > 0:
            self._room -= len(ready)
            with suppress(OSError):
                if self._fd is None:
                    self._fd = open_private(self.path, os.O_WRONLY | os.O_APPEND)
                write_all(self._fd, self._masked(ready))

    def _masked(self, data: bytes) -> bytes:
        text = data.decode(errors="surrogateescape")
        return self._masker.text(text).encode(errors="surrogateescape")
