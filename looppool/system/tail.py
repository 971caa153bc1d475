"""A file that another program is adding to."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looppool.system.lines import LineSplitter

_CHUNK_BYTES = 65536


class Tail:
    """The file need not exist yet."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self.path, self.offset = path, offset
        self._splitter = LineSplitter()

    def chunks(self) -> Iterator[bytes]:
        """What was added since the last call."""
        with suppress(OSError), self.path.open("rb") as file:
            if os.fstat(file.fileno()).st_size < self.offset:  # it was deleted, and begun again
                self.offset, self._splitter = 0, LineSplitter()
            file.seek(self.offset)
            while chunk := file.read(_CHUNK_BYTES):
                self.offset += len(chunk)
                yield chunk

    def lines(self) -> Iterator[str]:
        """Those that were finished since the last call."""
        for chunk in self.chunks():
            yield from self._splitter.feed(chunk)

    def skip(self) -> None:
        with suppress(OSError):
            self.offset, self._splitter = self.path.stat().st_size, LineSplitter()
