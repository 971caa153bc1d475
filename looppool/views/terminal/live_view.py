"""One run's view: records and events go in, from any thread, and lines come out."""

import threading
import time
from collections.abc import Sequence
from typing import TextIO

from looppool.types import events
from looppool.types.outcomes import PlayResult, RunResult
from looppool.types.records import Record
from looppool.types.runs import RunInfo
from looppool.views import format as wording
from looppool.views.terminal import summary
from looppool.views.terminal.displays import Live, Log, can_draw
from looppool.views.terminal.lines import BLANK, Line, gist
from looppool.views.terminal.narrator import Detail, Narrator
from looppool.views.terminal.panel import panel
from looppool.views.terminal.progress import Lane, Progress


class View:
    def __init__(
        self,
        run: RunInfo,
        stream: TextIO,
        verbosity: int,
        *,
        began: float | None = None,
        may_prompt: bool = True,
    ) -> None:
        self._run, self._is_quiet = run, verbosity < 0
        self._may_prompt = may_prompt and len(run.plays) == 1
        self._inset: Sequence[Line] = ()
        self._widths = [0] * 5
        self._lock = threading.RLock()
        self._progress = Progress(run, began or time.time())
        is_pool, is_live = self._progress.is_pool, can_draw(stream)
        detail = _detail(verbosity, is_pool, is_live)
        self._narrator = Narrator(detail, is_pool=is_pool, has_panel=is_live)
        self._display = Live(stream, self._panel) if is_live else Log(stream)
        heading = [] if self._is_quiet else summary.heading(run, is_pool=is_pool)
        self._display.add([*heading, *summary.warnings(run), *[BLANK] * (is_live and is_pool)])

    @property
    def is_gone(self) -> bool:
        return self._display.outlet.is_gone

    def say(self, lines: Sequence[Line]) -> None:
        self._display.add(lines)

    def set_inset(self, lines: Sequence[Line], *, is_settled: bool) -> None:
        """Show framed lines above the panel. A log gets them only once they have settled."""
        self._inset = lines
        self._display.add(lines if is_settled and isinstance(self._display, Log) else [])

    def record(self, play_id: str, record: Record) -> None:
        with self._lock:
            play = self._progress.play(play_id, record.at)
            lines = list(self._narrator.record(play, record))
            play.add(record)
            self._display.add(lines, record.at)

    def event(self, play_id: str, lane: Lane, event: events.Event, at: float | None = None) -> None:
        with self._lock:
            play = self._progress.going.get(play_id)
            if play is None or (spawn := play.spawns.get(lane)) is None:
                return
            if isinstance(event, events.ToolStarted):
                subject = wording.tool_subject(event.call, spawn.started.cwd or play.cwd)
                spawn.doing, spawn.tools = f"{gist(event.call.name)} {subject}", spawn.tools + 1
            elif isinstance(event, events.Said | events.Status):
                spawn.doing = gist(event.text)
            self._display.add(list(self._narrator.event(play, spawn, event)), at or time.time())

    def play_ended(self, result: PlayResult, at: float | None = None) -> None:
        with self._lock:
            at = at or time.time()
            self._progress.end(result, at)
            self._display.add(list(self._narrator.ended(result)), at)

    def close(self, result: RunResult | None) -> None:
        """Take the panel away, and give the summary if there is a result."""
        try:
            if result:
                self._display.add(self._inset if isinstance(self._display, Live) else [])
                lines = summary.summary(self._run, result, brief=self._is_quiet)
                self._display.add([*[BLANK] * (not self._is_quiet), *lines])
        finally:
            self._display.close()

    def _panel(self, columns: int, rows: int) -> Sequence[Line] | None:
        with self._lock:
            if self._progress.is_asking and self._may_prompt:
                return None
            lines = (
                []
                if self._is_quiet
                else panel(self._progress, time.time(), columns, rows, self._widths)
            )
        inset, room = self._inset, rows - len(lines)
        if len(inset) > room:  # a screen's latest news is at its foot
            inset = [inset[0], *inset[1 - room :]] if room > 2 else []
        return [*inset, *lines]


def _detail(verbosity: int, is_pool: bool, is_live: bool) -> Detail:
    if verbosity:
        return Detail.EVERYTHING if verbosity > 0 else Detail.WARNINGS
    if is_pool:
        return Detail.SETBACKS if is_live else Detail.SPAWNS
    return Detail.TOOLS
