"""Lines out of a stream that arrives in arbitrary pieces."""

from looppool.types.limits import REPLY_BYTES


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
        """End the line in hand, as at the end of the stream."""
        line = self._line.decode(errors="replace").removesuffix("\r")
        self._line.clear()
        self.dropped += self._too_long
        self._too_long = False
        return [line] if line else []

    def _add(self, piece: bytes) -> None:
        self._too_long = self._too_long or len(self._line) + len(piece) > self._max_bytes
        if self._too_long:
            self._line.clear()
        else:
            self._line += piece
