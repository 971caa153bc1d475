"""A file that another program is adding lines to."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from looppool.system.lines import LineSplitter

_CHUNK_BYTES = 65536


class Tail:
    """The file need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        self._splitter = LineSplitter()

    def lines(self) -> Iterator[str]:
        """Those that were finished since the last call."""
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(self._offset)
            while chunk := file.read(_CHUNK_BYTES):
                self._offset += len(chunk)
                yield from self._splitter.feed(chunk)

    def skip(self) -> None:
        with suppress(OSError):
            self._offset, self._splitter = self.path.stat().st_size, LineSplitter()
