"""Showing text that came from elsewhere, on a terminal or in a pipe that may go away."""

import os
import re
from contextlib import suppress
from typing import TextIO

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ASCII = str.maketrans(
    {"→": "->", "…": "~", "·": "-", "›": ">", "│": "|", "─": "-", "═": "=", "━": "#", "╌": "."}
    | {"✓": "+", "✗": "x", "●": "*", "○": "o"}
)


def printable(text: str) -> str:
    """Escape text so that it cannot move the cursor, set a title or reverse its direction."""
    if text.isprintable():
        return text
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """Printable text on one line, with a single space for each run of white space."""
    return " ".join(printable(text).split())


def is_terminal(stream: TextIO | None) -> bool:
    try:
        return stream is not None and stream.isatty()
    except (OSError, ValueError):
        return False


def in_foreground(stream: TextIO) -> bool:
    """False in a background job, which must leave the screen and the keyboard to the shell."""
    try:
        return os.tcgetpgrp(stream.fileno()) == os.getpgrp()
    except (OSError, ValueError):  # it is not our controlling terminal, so no shell shares it
        return True


class Outlet:
    """A stream that never raises: once it is closed, hung up or full, what is written is lost."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        encoding = getattr(stream, "encoding", None) or "utf-8"
        self._narrow = None if encoding.lower().startswith("utf") else encoding
        """The stream's encoding, if that cannot hold every character."""

    @property
    def is_gone(self) -> bool:
        return self._stream is None

    def write(self, text: str) -> None:
        if (stream := self._stream) is None:
            return
        if narrow := self._narrow:
            text = text.translate(_ASCII).encode(narrow, "replace").decode(narrow)
        try:
            stream.write(text)
            stream.flush()
        except BlockingIOError:
            pass
        except (OSError, ValueError):
            self._stream = None
            _discard(stream)


def _discard(stream: TextIO) -> None:
    """Point the stream at /dev/null, or Python's flush at exit would fail with exit code 120."""
    with suppress(OSError, ValueError), open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), stream.fileno())
