"""`-q`, `-v`, and the live view of a run on stderr."""

import argparse
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING

from looppool import (
    PlayInfo,
    PlayResult,
    RunInfo,
    RunResult,
    SpawnRequest,
    events,
    hookimpl,
    records,
)

if TYPE_CHECKING:
    from looppool import LiveView


class Console:
    _view: "LiveView | None" = None

    @hookimpl
    def looppool_addoption(self, parser: argparse.ArgumentParser) -> None:
        for flags, level, about in (
            (("-q", "--quiet"), -1, "show only warnings, and how it ended"),
            (("-v", "--verbose"), 1, "also show prompts, tool results and whole replies"),
        ):
            parser.add_argument(
                *flags, dest="verbosity", action="store_const", const=level, default=0, help=about
            )

    @hookimpl(trylast=True)  # a run that another plugin refuses gets no heading
    def looppool_run_start(self, run: RunInfo) -> None:
        verbosity = run.options.flags.get("verbosity")
        if verbosity is not None and not run.delegated:  # the run is shown where it was started
            from looppool import LiveView

            self._view = LiveView(run, sys.stderr, verbosity)

    @hookimpl(tryfirst=True)
    def looppool_play_start(self, play: PlayInfo) -> None:
        if self._view:
            self._view.play_started(play.id)

    @hookimpl(tryfirst=True)
    def looppool_record(self, play: PlayInfo, record: records.Record) -> None:
        if self._view:
            self._view.record(play.id, record)

    @hookimpl(tryfirst=True)
    def looppool_event(self, request: SpawnRequest, event: events.Event) -> None:
        if self._view:
            self._view.event(request.play_id, request.lane, event)

    @hookimpl(tryfirst=True)
    def looppool_play_end(self, result: PlayResult) -> None:
        if self._view:
            self._view.play_ended(result)

    @hookimpl(wrapper=True)  # the summary comes last, and comes even if another plugin raises
    def looppool_run_end(self, result: RunResult) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            if self._view:  # a run with no plays and no halt was refused, and gets no summary
                self._view.close(result if result.plays or result.halt else None)
