"""Reading lines from a stream that arrives in arbitrary pieces, or from a growing file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looppool.types.limits import REPLY_BYTES

CHUNK_BYTES = 65536


class LineSplitter:
    """Gives the same lines however the bytes are split. Over-long lines are counted and dropped."""

    def __init__(self, max_bytes: int = REPLY_BYTES) -> None:
        self.dropped = 0
        self._max_bytes = max_bytes
        self._line = bytearray()
        self._too_long = False

    def feed(self, chunk: bytes) -> list[str]:
        *ended, rest = chunk.split(b"\n")
        lines = []
        for piece in ended:
            self._add(piece)
            lines += self.flush()
        self._add(rest)
        return lines

    def flush(self) -> list[str]:
        """Return the unfinished line, if there is one, as at the end of the stream."""
        line = self._line.decode(errors="replace").removesuffix("\r")
        self._line.clear()
        if self._too_long:
            self.dropped += 1
        self._too_long = False
        return [line] if line else []

    def _add(self, piece: bytes) -> None:
        self._too_long = self._too_long or len(self._line) + len(piece) > self._max_bytes
        if self._too_long:
            self._line.clear()
        else:
            self._line += piece


class Tail:
    """Follows a growing file, like `tail -F`. The file need not exist yet."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self.path, self.offset = path, offset
        self._splitter = LineSplitter()

    def chunks(self) -> Iterator[bytes]:
        """Yield the bytes that were added since the last call."""
        with suppress(OSError), self.path.open("rb") as file:
            if os.fstat(file.fileno()).st_size < self.offset:  # it was deleted, and begun again
                self.offset, self._splitter = 0, LineSplitter()
            file.seek(self.offset)
            while chunk := file.read(CHUNK_BYTES):
                self.offset += len(chunk)
                yield chunk

    def lines(self) -> Iterator[str]:
        """Yield the lines that were completed since the last call."""
        for chunk in self.chunks():
            yield from self._splitter.feed(chunk)

    def skip(self) -> None:
        """Pass over all that the file holds now."""
        with suppress(OSError):
            self.offset, self._splitter = self.path.stat().st_size, LineSplitter()
