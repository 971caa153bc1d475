"""Where lines go: into a log as they come, or onto a terminal with a panel at its foot."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TextIO

from looppool.system.terminal import Outlet, in_foreground, is_terminal
from looppool.views.format import moment
from looppool.views.terminal.lines import Line
from looppool.views.terminal.question import keyboard

if TYPE_CHECKING:
    from looppool.views.terminal.painter import Painter

_FRAME_SECONDS = 0.1
_IDLE_SHARE = 0.002
"""The share of a core that may go on redrawing clocks while nothing else happens."""
_BACKLOG_LINES = 20_000
_ERASE_BELOW = "\r\x1b[J"


def can_draw(stream: TextIO | None) -> bool:
    return is_terminal(stream) and os.environ.get("TERM", "") not in ("dumb", "unknown")


def show(lines: Iterable[Line], stream: TextIO) -> None:
    """Write lines once, in colour and to fit if the stream is a terminal."""
    if can_draw(stream):
        rows = _painter(stream).rows(lines, _size(stream).columns)
    else:
        rows = [line.plain() for line in lines]
    Outlet(stream).write("".join(f"{row}\n" for row in rows))


class LogDisplay:
    """Writes plain lines at once, each after the time of day if one is given."""

    def __init__(self, stream: TextIO | None) -> None:
        self.outlet = Outlet(stream)

    def add(self, lines: Sequence[Line], at: float | None = None) -> None:
        if lines:
            stamp = moment(at, "%H:%M:%S ") if at else ""
            self.outlet.write("".join([f"{stamp}{line.plain()}\n" for line in lines]))

    def close(self) -> None:
        pass


class PanelDisplay:
    """Draws in a thread of its own, so that no play waits for a slow or frozen terminal.

    `panel` gives the lines of the panel, for a number of columns and rows.
    Between frames the cursor rests, visible, on a blank row above the panel. So a frame need not
    know how tall the last one has become after a resize, and a killed runner leaves no mode set.
    """

    def __init__(self, stream: TextIO, panel: Callable[[int, int], Sequence[Line]]) -> None:
        self.outlet, self._stream, self._panel = Outlet(stream), stream, panel
        self._backlog: deque[Line] = deque(maxlen=_BACKLOG_LINES)
        self._changed, self._closed = threading.Event(), threading.Event()
        self._lock = threading.RLock()
        self._drawn: list[str] = []
        """The rows of the panel that is on the screen."""
        self._is_mid_line = False
        """True if another's text, such as a question, has left the cursor within a line."""
        self._proxies = {
            name: _StreamProxy(getattr(sys, name), self)
            for name in ("stdout", "stderr")
            if is_terminal(getattr(sys, name))
        }
        for name, proxy in self._proxies.items():
            setattr(sys, name, proxy)
        self._thread = threading.Thread(target=self._keep_drawing, name="console", daemon=True)
        self._thread.start()

    def add(self, lines: Sequence[Line], at: float | None = None) -> None:
        self._backlog.extend(lines)
        if not self._changed.is_set():  # setting it takes a lock, and this runs for most records
            self._changed.set()

    def close(self) -> None:
        self._closed.set()
        self._changed.set()
        self._thread.join()
        for name, proxy in self._proxies.items():
            if getattr(sys, name) is proxy:
                setattr(sys, name, proxy.stream)
        self._draw([])

    def make_way(self, stream: TextIO, text: str) -> None:
        """Erase the panel, and write what a plugin or a question has printed."""
        with self._lock:
            if not self._is_mid_line:
                self._draw([])
            Outlet(stream).write(text)
            self._is_mid_line = not text.endswith("\n")
        self._changed.set()

    @cached_property
    def _painter(self) -> "Painter":
        return _painter(self._stream)

    def _keep_drawing(self) -> None:
        """Draw a frame soon after each change. Between changes, draw one every 1 to 5 seconds."""
        while not (self._closed.is_set() or self.outlet.is_gone):
            self._changed.clear()
            began = time.thread_time()
            self._frame()
            cost_seconds = time.thread_time() - began
            idle_seconds = min(max(cost_seconds / _IDLE_SHARE, 1), 5)
            if not self._closed.wait(_FRAME_SECONDS):
                self._changed.wait(idle_seconds - _FRAME_SECONDS)

    def _frame(self) -> None:
        columns, rows = _size(self._stream)
        with self._lock:
            is_asking = keyboard.locked()
            if is_asking and self._is_mid_line:  # the user may be typing an answer
                return
            is_shown = not is_asking and in_foreground(self._stream)
            panel = self._panel(columns - 1, rows - 2) if is_shown else []
            self._draw(self._painter.rows(panel, columns - 1)[: rows - 2] if panel else [])

    def _draw(self, panel: list[str]) -> None:
        """Replace the panel on the screen by the lines that are waiting, and then this panel."""
        with self._lock:
            lines = [self._backlog.popleft() for _ in range(len(self._backlog))]
            if not lines and panel == self._drawn:
                return
            rows = self._painter.rows(lines, _size(self._stream).columns)
            text = ""
            if self._is_mid_line:
                text = "\n"
            elif self._drawn:
                text = _ERASE_BELOW
            text += "".join(f"{row}\n" for row in rows)
            if panel:  # the cursor then goes back up, to the blank row above it
                text += "".join(f"\n{row}" for row in panel) + f"\x1b[{len(panel)}A\r"
            self.outlet.write(text)
            self._drawn = panel
            self._is_mid_line = False


class _StreamProxy:
    """Stands in for `sys.stdout` or `sys.stderr`, so that nothing is printed over the panel."""

    def __init__(self, stream: TextIO, display: PanelDisplay) -> None:
        self.stream, self._display = stream, display

    def write(self, text: str) -> int:
        if text:
            self._display.make_way(self.stream, text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _painter(stream: TextIO) -> "Painter":
    from looppool.views.terminal.painter import Painter  # rich is slow to import

    return Painter(stream)


def _size(stream: TextIO) -> os.terminal_size:
    try:
        columns, rows = os.get_terminal_size(stream.fileno())
    except (OSError, ValueError):
        columns = rows = 0
    return os.terminal_size((max(columns or 80, 10), max(rows or 24, 4)))
