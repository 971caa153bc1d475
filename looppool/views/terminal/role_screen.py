"""A terminal role's own screen, emulated from its transcripts. No byte of them is passed on."""

import itertools
import re
from collections import defaultdict, deque
from contextlib import suppress
from pathlib import Path

import pyte

from looppool.store import layout
from looppool.store.stored_run import StoredRun
from looppool.system.lines import Tail
from looppool.types.masker import Masker
from looppool.types.records import Record, SpawnFinished, SpawnStarted
from looppool.views.format import dotted, role_path
from looppool.views.terminal.lines import Line, rule

ROWS, COLUMNS = 40, 120

_REPLAYED_BYTES = 1024 * 1024
"""pyte would take seconds to replay more, and older output has long scrolled away."""
_MISREAD = re.compile(rb"\x1b\[[<>=][0-9;]*[a-zA-Z]|\x1b\[\?[0-9;]*[umnc]")
"""Private sequences, such as the kitty keyboard protocol's, that pyte prints or raises on."""
_UNFINISHED = re.compile(rb"\x1b(\[[<>=?]?[0-9;]{0,30})?\Z")
_HEX = re.compile(r"[0-9a-f]{6}")
_COLOURS = {name: name for name in ("black", "red", "green", "blue", "magenta", "cyan", "white")}
_COLOURS |= {"brown": "yellow"}
_COLOURS |= {f"bright{name}": f"bright_{ours}" for name, ours in _COLOURS.items()}


class Emulator:
    """A terminal in memory."""

    def __init__(self) -> None:
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        self._held = b""
        """The start of an escape sequence whose end has not come yet."""

    def feed(self, data: bytes) -> None:
        data = self._held + data
        unfinished = _UNFINISHED.search(data, max(len(data) - 40, 0))
        end = unfinished.start() if unfinished else len(data)
        self._held = data[end:]
        for piece in re.split(rb"(?=\x1b)", _MISREAD.sub(b"", data[:end])):
            with suppress(Exception):  # pyte raises all sorts on a sequence that it does not expect
                self._stream.feed(piece)

    def lines(self, masker: Masker) -> list[Line]:
        """Return the rows, with no blank one at the top, at the foot or after another."""
        lines: list[Line] = []
        for row in range(ROWS):
            chars = [self._screen.buffer[row][column] for column in range(COLUMNS)]
            text = "".join(char.data for char in chars).rstrip()
            while chars and not chars[-1].data.strip() and not chars[-1].reverse:
                chars.pop()
            spans = [
                ("".join(char.data for char in run), style)
                for style, run in itertools.groupby(chars, _style)
            ]
            # A secret that was drawn in pieces was not masked in the transcript.
            masked = masker.text(text)
            if masked != text:
                spans = [(masked, "")]
            if text or (lines and lines[-1].spans):
                lines.append(Line(spans if text else ()))
        if lines and not lines[-1].spans:
            lines.pop()
        return lines


class RoleScreen:
    """The screen of the terminal role that was spawned last."""

    def __init__(self, run: StoredRun, masker: Masker) -> None:
        self.title = ""
        """The role's play and name. It is empty until a terminal role is spawned."""
        self.spawn_has_ended = False
        """True if one of the role's spawns has ended since `new_lines` last gave the screen."""
        self._run, self._masker = run, masker
        self._shown = ""
        """The title of the role whose transcripts the emulator has been fed."""
        self._transcripts: dict[str, deque[Path]] = defaultdict(lambda: deque(maxlen=100))
        self._emulator = Emulator()
        self._tails: dict[Path, Tail] = {}

    def record(self, play_id: str, record: Record) -> None:
        if isinstance(record, SpawnStarted) and record.session == "terminal":
            self.title = _title(play_id, record)
            path = layout.transcript(self._run.layout.play(play_id), record.spawn)
            self._transcripts[self.title].append(path)
        elif isinstance(record, SpawnFinished) and _title(play_id, record) == self.title:
            self.spawn_has_ended = True

    def new_lines(self) -> list[Line]:
        """Return the screen in a frame, or nothing if it has not changed."""
        if self.title != self._shown:
            self._shown = self.title
            self._emulator = Emulator()
            self._tails = {}
        data = self._new_bytes()
        if not (data or self.spawn_has_ended):
            return []
        self._emulator.feed(data[-_REPLAYED_BYTES:])
        self.spawn_has_ended = False
        rows = self._emulator.lines(self._masker)
        return [rule(self.title, "dim", "─"), *rows, rule("", "dim", "─")]

    def _new_bytes(self) -> bytes:
        """claude draws only what has changed, so a screen is the sum of all its role's spawns."""
        paths = self._transcripts[self._shown]
        self._tails = {path: self._tails.get(path) or Tail(path) for path in paths}
        pieces = []
        for tail in self._tails.values():
            with suppress(OSError):
                if (size := tail.path.stat().st_size) != tail.offset:
                    tail.offset = max(tail.offset, size - _REPLAYED_BYTES)
                    pieces.append(b"".join(tail.chunks()))
        return b"".join(pieces)


def _title(play_id: str, record: SpawnStarted | SpawnFinished) -> str:
    return dotted(play_id, role_path(record.lane, record.role))


def _style(char: pyte.screens.Char) -> str:
    """Name a character's style as rich does."""
    marks = {
        "bold": char.bold,
        "italic": char.italics,
        "reverse": char.reverse,
        "underline": char.underscore,
        "strike": char.strikethrough,
    }
    words = [name for name, is_set in marks.items() if is_set]
    if foreground := _colour(char.fg):
        words.append(foreground)
    if background := _colour(char.bg):
        words.append(f"on {background}")
    return " ".join(words)


def _colour(name: str) -> str:
    return f"#{name}" if _HEX.fullmatch(name) else _COLOURS.get(name, "")
