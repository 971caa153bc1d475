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
from looppool.views.terminal.lines import Line

if TYPE_CHECKING:
    from looppool.views.terminal.painter import Painter

Panel = Callable[[int, int], Sequence[Line] | None]
"""The panel for so many columns and rows, or None while somebody may be typing an answer."""

_FRAME_SECONDS = 0.1
_IDLE_SHARE = 0.002
"""Of a core, for redrawing clocks while nothing else happens."""
_BACKLOG_LINES = 20_000
_ERASE_BELOW = "\r\x1b[J"


def can_draw(stream: TextIO | None) -> bool:
    return is_terminal(stream) and os.environ.get("TERM", "") not in ("dumb", "unknown")


def show(lines: Iterable[Line], stream: TextIO) -> None:
    """Write lines once, in colour and to fit if the stream is a terminal."""
    if can_draw(stream):
        from looppool.views.terminal.painter import Painter

        rows = Painter(stream).rows(lines, _size(stream)[0])
    else:
        rows = [line.plain() for line in lines]
    Outlet(stream).write("".join(f"{row}\n" for row in rows))


class Log:
    def __init__(self, stream: TextIO | None) -> None:
        self.outlet = Outlet(stream)

    def add(self, lines: Sequence[Line], at: float | None = None) -> None:
        if lines:
            stamp = time.strftime("%H:%M:%S ", time.localtime(at)) if at else ""
            self.outlet.write("".join([f"{stamp}{line.plain()}\n" for line in lines]))

    def close(self) -> None:
        pass


class Live:
    """A thread of its own draws, so that no play waits for a slow or frozen terminal.

    Between frames the cursor rests, visible, on a blank row above the panel. So a frame need not
    know how tall the last one has become after a resize, and a killed runner leaves no mode set.
    """

    def __init__(self, stream: TextIO, panel: Panel) -> None:
        self.outlet, self._stream, self._panel = Outlet(stream), stream, panel
        self._backlog: deque[Line] = deque(maxlen=_BACKLOG_LINES)
        self._changed, self._closed = threading.Event(), threading.Event()
        self._lock = threading.RLock()
        self._drawn: list[str] = []
        self._is_mid_line = False
        self._guests = {
            name: _Guest(getattr(sys, name), self)
            for name in ("stdout", "stderr")
            if is_terminal(getattr(sys, name))
        }
        vars(sys).update(self._guests)
        self._thread = threading.Thread(target=self._keep_drawing, name="console", daemon=True)
        self._thread.start()

    def add(self, lines: Sequence[Line], at: float | None = None) -> None:
        self._backlog.extend(lines)
        self._changed.set()

    def close(self) -> None:
        self._closed.set()
        self._changed.set()
        self._thread.join()
        for name, guest in self._guests.items():
            if getattr(sys, name) is guest:
                setattr(sys, name, guest.stream)
        self._draw([])

    def make_way(self, stream: TextIO, text: str) -> None:
        """Let somebody else write: a plugin that prints, or a question."""
        with self._lock:
            if not self._is_mid_line:
                self._draw([])
            Outlet(stream).write(text)
            self._is_mid_line = not text.endswith("\n")
        self._changed.set()

    @cached_property
    def _painter(self) -> "Painter":
        from looppool.views.terminal.painter import Painter

        return Painter(self._stream)

    def _keep_drawing(self) -> None:
        while not (self._closed.is_set() or self.outlet.is_gone):
            self._changed.clear()
            began = time.thread_time()
            self._frame()
            idle_seconds = min(max((time.thread_time() - began) / _IDLE_SHARE, 1), 5)
            if not self._closed.wait(_FRAME_SECONDS):
                self._changed.wait(idle_seconds - _FRAME_SECONDS)

    def _frame(self) -> None:
        columns, rows = _size(self._stream)
        with self._lock:
            panel = self._panel(columns - 1, rows - 2)
            if panel is None and self._is_mid_line:
                return
            is_shown = panel and in_foreground(self._stream)
            self._draw(
                self._painter.rows(panel, columns - 1)[: rows - 2] if panel and is_shown else []
            )

    def _draw(self, panel: list[str]) -> None:
        with self._lock:
            lines = [self._backlog.popleft() for _ in range(len(self._backlog))]
            if not lines and panel == self._drawn:
                return
            rows = self._painter.rows(lines, _size(self._stream)[0])
            text = "\n" if self._is_mid_line else _ERASE_BELOW if self._drawn else ""
            text += "".join(f"{row}\n" for row in rows)
            if panel:
                text += "".join(f"\n{row}" for row in panel) + f"\x1b[{len(panel)}A\r"
            self.outlet.write(text)
            self._drawn, self._is_mid_line = panel, False


class _Guest:
    """Stands in for `sys.stdout` or `sys.stderr` while there is a panel to keep out of."""

    def __init__(self, stream: TextIO, live: Live) -> None:
        self.stream, self._live = stream, live

    def write(self, text: str) -> int:
        if text:
            self._live.make_way(self.stream, text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _size(stream: TextIO) -> tuple[int, int]:
    try:
        columns, rows = os.get_terminal_size(stream.fileno())
    except (OSError, ValueError):
        columns = rows = 0
    return max(columns or 80, 10), max(rows or 24, 4)
