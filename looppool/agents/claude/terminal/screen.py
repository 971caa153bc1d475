"""The little that is read from the terminal itself. No decision rests on claude's wording."""

import re

from looppool.types.units import ending

_KEPT_BYTES = 16384
_QUOTED_CHARS = 600
_PASTE_MODE = re.compile(rb"\x1b\[\?2004([hl])")
_INVISIBLE = re.compile(r"\x1b(\[[0-?]*[mhluqcnr]|\][^\x07\x1b]*(\x07|\x1b\\)|[()].|[78=>])")
_GAPS = re.compile(r"(\x1b\[[0-?]*[ -/]*[@-~]|[\s\x00-\x1f\u2500-\u259f])+")


class Screen:
    def __init__(self) -> None:
        self.takes_pastes = False
        self._recent = b""

    def feed(self, chunk: bytes) -> None:
        if not chunk:
            return
        self._recent += chunk
        if switches := _PASTE_MODE.findall(self._recent):
            self.takes_pastes = switches[-1] == b"h"
        self._recent = self._recent[-_KEPT_BYTES:]

    def has_drawn(self, text: str) -> bool:
        return text.encode() in self._recent

    def forget(self, text: str) -> None:
        self._recent = self._recent.replace(text.encode(), b"")

    @property
    def last_words(self) -> str:
        """For a message to the user. claude draws spaces by moving the cursor."""
        text = _INVISIBLE.sub("", self._recent.decode(errors="replace"))
        return ending(_GAPS.sub(" ", text).strip(), _QUOTED_CHARS)
