"""The view of a run that is going: records and events go in, and lines come out."""

import threading
import time
from collections.abc import Sequence
from typing import TextIO

from looppool.types import events
from looppool.types.outcomes import PlayResult, RunResult
from looppool.types.records import Record
from looppool.types.runs import RunInfo
from looppool.views.format import gist, tool_subject
from looppool.views.terminal.displays import LogDisplay, PanelDisplay, can_draw
from looppool.views.terminal.heading import heading, warnings
from looppool.views.terminal.lines import BLANK, Line
from looppool.views.terminal.narrator import Narrator
from looppool.views.terminal.progress import PlayProgress, RunProgress
from looppool.views.terminal.summary import summary


class LiveView:
    """Shows a run as `looppool play` does: above a panel on a terminal, and as a log elsewhere.

    `verbosity` is -1 for `-q`, and 1 for `-v`. The methods may be called from any thread.
    """

    def __init__(self, run: RunInfo, stream: TextIO, verbosity: int = 0) -> None:
        self._run = run
        self._is_quiet = verbosity < 0
        self._widths: list[int] = []
        """The widths of the columns in a pool's panel, which are kept from frame to frame."""
        self._lock = threading.RLock()
        self._progress = RunProgress(run)
        is_pool = self._progress.is_pool
        has_panel = can_draw(stream)
        self._narrator = Narrator(run.project, verbosity, is_pool=is_pool, has_panel=has_panel)
        self._display = PanelDisplay(stream, self._panel) if has_panel else LogDisplay(stream)
        lines = [] if self._is_quiet else list(heading(run, is_pool=is_pool))
        lines += warnings(run)
        if has_panel and is_pool:
            lines.append(BLANK)
        self._display.add(lines)

    def play_started(self, play_id: str) -> None:
        """Call this before a play's first new record. It reads what earlier runners journaled."""
        play = PlayProgress.read(self._progress.stored, play_id)
        play.keeps_state = isinstance(self._display, PanelDisplay)
        with self._lock:
            self._progress.start(play, time.time())

    def record(self, play_id: str, record: Record) -> None:
        with self._lock:
            play = self._progress.going[play_id]
            if lines := list(self._narrator.record(play, record)):
                self._display.add(lines, record.at)
            play.add(record)

    def event(self, play_id: str, lane: tuple[str, ...], event: events.Event) -> None:
        self._event(play_id, lane, event, time.time())

    def play_ended(self, result: PlayResult) -> None:
        self._play_ended(result, time.time())

    def close(self, result: RunResult | None = None) -> None:
        """Take the panel away, and write the summary if there is a result."""
        try:
            if result:
                lines = list(summary(self._run, result, brief=self._is_quiet))
                self._display.add(lines if self._is_quiet else [BLANK, *lines])
        finally:
            self._display.close()

    def _event(self, play_id: str, lane: tuple[str, ...], event: events.Event, at: float) -> None:
        with self._lock:
            play = self._progress.going.get(play_id)
            if play is None or (activity := play.activities.get(lane)) is None:
                return
            if isinstance(event, events.ToolStarted):
                subject = tool_subject(event.call, activity.started.cwd or self._run.project)
                activity.doing = f"{gist(event.call.name)} {subject}"
                activity.has_used_tools = True
            elif isinstance(event, events.Said | events.Status):
                activity.doing = gist(event.text)
            self._display.add(list(self._narrator.event(play, activity.started, event)), at)

    def _play_ended(self, result: PlayResult, at: float) -> None:
        with self._lock:
            self._progress.end(result, at)
            self._display.add(list(self._narrator.ended(result)), at)

    def _panel(self, columns: int, rows: int) -> Sequence[Line]:
        from looppool.views.terminal.panel import panel  # a log has no panel, and starts sooner

        if self._is_quiet:
            return []
        with self._lock:
            return panel(self._progress, time.time(), columns, rows, self._widths)
