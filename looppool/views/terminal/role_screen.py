"""A terminal role's own screen, emulated from its transcripts. No byte of them is passed on."""

import itertools
import re
from collections import defaultdict, deque
from contextlib import suppress
from pathlib import Path

import pyte

from looppool.errors import LooppoolError
from looppool.pluginmanager.manager import Plugins
from looppool.store import layout
from looppool.store.stored_run import StoredRun
from looppool.system.lines import Tail
from looppool.types.masker import Masker
from looppool.types.records import Record, SpawnFinished, SpawnStarted
from looppool.views import format as wording
from looppool.views.terminal.lines import Line, dotted, notice, rule
from looppool.views.terminal.live_view import View

ROWS, COLUMNS = 40, 120

_REPLAYED_BYTES = 1024 * 1024
"""pyte takes seconds for more, and what is older has long scrolled away."""
_MISREAD = re.compile(rb"\x1b\[[<>=][0-9;]*[a-zA-Z]|\x1b\[\?[0-9;]*[umnc]")
"""Private sequences, such as the kitty keyboard protocol's, that pyte prints or raises on."""
_UNFINISHED = re.compile(rb"\x1b(\[[<>=?]?[0-9;]{0,30})?\Z")
_HEX = re.compile(r"[0-9a-f]{6}")
_COLOURS = {name: name for name in ("black", "red", "green", "blue", "magenta", "cyan", "white")}
_COLOURS |= {"brown": "yellow"}
_COLOURS |= {f"bright{name}": f"bright_{ours}" for name, ours in _COLOURS.items()}


class Emulator:
    def __init__(self) -> None:
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        self._held = b""

    def feed(self, data: bytes) -> None:
        data = self._held + data
        end = torn.start() if (torn := _UNFINISHED.search(data, max(len(data) - 40, 0))) else None
        self._held = b"" if end is None else data[end:]
        for piece in re.split(rb"(?=\x1b)", _MISREAD.sub(b"", data[:end])):
            with suppress(Exception):  # pyte raises all sorts on a sequence that it does not expect
                self._stream.feed(piece)

    def lines(self, masker: Masker) -> list[Line]:
        """Its rows, without blank ones at the top and the foot, or two in a row."""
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
            spans = spans if (masked := masker.text(text)) == text else [(masked, "")]
            if text or (lines and lines[-1].spans):
                lines.append(Line(spans if text else ()))
        return lines if not lines or lines[-1].spans else lines[:-1]


class Screen:
    """Shows the screen of the terminal role that was spawned last."""

    def __init__(self, run: StoredRun, view: View) -> None:
        self._run, self._view, self._masker = run, view, _masker(run)
        self._transcripts: dict[str, deque[Path]] = defaultdict(lambda: deque(maxlen=100))
        self._latest = self._shown = ""
        self._emulator = Emulator()
        self._tails: dict[Path, Tail] = {}
        self._is_due = self._has_explained = False

    def record(self, play_id: str, record: Record) -> None:
        if isinstance(record, SpawnStarted) and record.session == "terminal":
            self._latest = dotted([play_id, wording.role_path(record.lane, record.role)])
            path = layout.transcript(self._run.layout.play(play_id), record.spawn)
            self._transcripts[self._latest].append(path)
        elif isinstance(record, SpawnFinished):
            self._is_due |= self._latest == dotted(
                [play_id, wording.role_path(record.lane, record.role)]
            )

    def catch_up(self) -> None:
        if not self._latest:
            if not self._has_explained:
                how = "--set roles.ROLE.session=terminal gives a role one"
                self._view.say(notice("no screen yet", how, "yellow"))
            self._has_explained = True
            return
        if self._latest != self._shown:
            self._shown, self._emulator, self._tails = self._latest, Emulator(), {}
        if not (data := self._new_bytes()) and not self._is_due:
            return
        self._emulator.feed(data[-_REPLAYED_BYTES:])
        lines = [
            rule(self._shown, "dim", "─"),
            *self._emulator.lines(self._masker),
            rule("", "dim", "─"),
        ]
        self._view.set_inset(lines, is_settled=self._is_due)
        self._is_due = False

    def _new_bytes(self) -> bytes:
        """claude draws only what has changed, so a screen is the sum of all its role's spawns."""
        paths, pieces = self._transcripts[self._shown], []
        self._tails = {path: self._tails.get(path) or Tail(path) for path in paths}
        for tail in self._tails.values():
            with suppress(OSError):
                if (size := tail.path.stat().st_size) != tail.offset:
                    tail.offset = max(tail.offset, size - _REPLAYED_BYTES)
                    pieces.append(b"".join(tail.chunks()))
        return b"".join(pieces)


def _masker(run: StoredRun) -> Masker:
    try:
        plugins = Plugins(run.manifest.options.plugins, run.layout.project)
        plugins.require(run.manifest.source)
    except LooppoolError:  # a plugin that is gone
        plugins = Plugins(installed=False)
    return plugins.masker()


def _style(char: pyte.screens.Char) -> str:
    fore, back = _colour(char.fg), _colour(char.bg)
    marks = {"bold": char.bold, "italic": char.italics, "reverse": char.reverse}
    marks |= {"underline": char.underscore, "strike": char.strikethrough}
    words = [*(name for name, is_set in marks.items() if is_set), fore, back and f"on {back}"]
    return " ".join(filter(None, words))


def _colour(name: str) -> str:
    return f"#{name}" if _HEX.fullmatch(name) else _COLOURS.get(name, "")
