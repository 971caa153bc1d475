"""Reading claude's screen and pasting into it.

Only paid extra usage is known by claude's wording, since no hook and no log tells of it.
"""

import re
import time
import unicodedata
from contextlib import suppress

from looppool.types.spawns import UsageLimit
from looppool.types.text import ending
from looppool.types.units import next_time_of_day

_KEPT_BYTES = 16384
_QUOTED_CHARS = 600
_PASTE_MODE = re.compile(rb"\x1b\[\?2004([hl])")
_INVISIBLE = re.compile(r"\x1b(\[[0-?]*[mhluqcnr]|\][^\x07\x1b]*(\x07|\x1b\\)|[()].|[78=>])")
_GAPS = re.compile(r"(\x1b\[[0-?]*[ -/]*[@-~]|[\s\x00-\x1f\u2500-\u259f])+")
_EXTRA_USAGE = re.compile(
    r"now using (?:extra usage|usage credits) · Your [\w -]{1,30} limit resets (.{1,30}?) \("
)

ENTER = b"\r"
BACKSPACE = b"\x7f"

_LEAD_IN = "Your next message:"
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}
_VISIBLE = {**_PICTURES, 0x7F: 0x2421, **dict.fromkeys(range(0x80, 0xA0), 0xFFFD)}
"""Each control character becomes Unicode's picture of it, or else the replacement character."""
_IMAGE_NAME = re.compile(r"\.(png|jpe?g|gif|webp)(?=[\"']?(\s|$))", re.IGNORECASE)
"""claude would attach a named image. A zero-width space, which claude drops, prevents that."""
_MENTION = re.compile(r"(?<![\w\\])@(?=\S)")


class Screen:
    def __init__(self) -> None:
        self.takes_pastes = False
        self.extra_usage: UsageLimit | None = None
        self._recent = b""

    def feed(self, chunk: bytes) -> None:
        if not chunk:
            return
        self._recent += chunk
        if switches := _PASTE_MODE.findall(self._recent):
            self.takes_pastes = switches[-1] == b"h"
        if b"resets" in self._recent and (found := _EXTRA_USAGE.search(self._words)):
            self.extra_usage = UsageLimit(_reset(found[1]), extra=True)
        self._recent = self._recent[-_KEPT_BYTES:]

    def has_drawn(self, text: str) -> bool:
        return text.encode() in self._recent

    def forget(self, text: str) -> None:
        self._recent = self._recent.replace(text.encode(), b"")

    @property
    def last_words(self) -> str:
        """The latest text on the screen, for messages."""
        return ending(self._words, _QUOTED_CHARS)

    @property
    def _words(self) -> str:
        """The recent output as plain text, with a space for each movement of the cursor."""
        return _GAPS.sub(" ", _INVISIBLE.sub("", self._recent.decode(errors="replace"))).strip()


def _reset(words: str) -> float | None:
    """The end of the minute that claude names for a reset, which may just have passed.

    It names a day if the reset is far off, which is not read.
    """
    with suppress(ValueError):
        return next_time_of_day(words, time.time() - 120) + 60
    return None


def pasted(text: str) -> bytes:
    return f"\x1b[200~{text}\x1b[201~".encode(errors="replace")


def as_text(prompt: str, *, escape_mentions: bool) -> str:
    """Make a prompt safe to paste, so that claude takes all of it as text.

    A control character could end the paste, a final `\\` would escape Enter, and claude acts on a
    first character such as `!` or `/`, and on a lone word such as `exit`.
    """
    text = re.sub(r"\r\n?", "\n", prompt).translate(_VISIBLE)
    text = _IMAGE_NAME.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
    if escape_mentions:
        text = _MENTION.sub(r"\\@", text)
    if not (text[:1].isalnum() and len(text.split(maxsplit=1)) > 1):
        text = f"{_LEAD_IN}\n{text}"
    return f"{text}\n"


def arrived_whole(sent: str, received: str) -> bool:
    """Compare loosely: claude wraps a long paste in a tag, expands tabs and drops invisibles."""
    return _skeleton(sent) in _skeleton(received)


def _skeleton(text: str) -> str:
    return re.sub(r"[^0-9A-Za-z]+", "", unicodedata.normalize("NFKD", text))
