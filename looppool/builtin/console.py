"""What the user sees: a live view on a terminal, and plain lines elsewhere. All is on stderr.

It needs only records, so `looppool watch` and a remote executor get the same view. Events add
the tool calls as they happen.
"""

import argparse
import sys
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

from looppool import PlayInfo, PlayResult, RunInfo, RunResult, SpawnRequest, hookimpl
from looppool.types.events import Event
from looppool.types.records import Record

if TYPE_CHECKING:
    from looppool.views.terminal.live_view import View

_views: "dict[Path, View]" = {}
"""By the run's folder: a process may have several runs."""


@hookimpl
def looppool_addoption(parser: argparse.ArgumentParser) -> None:
    for short, name, level, about in (
        ("-q", "--quiet", -1, "show only warnings, and how it ended"),
        ("-v", "--verbose", 1, "also show prompts, tool results and whole replies"),
    ):
        parser.add_argument(
            short, name, dest="verbosity", action="store_const", const=level, default=0, help=about
        )


@hookimpl(trylast=True)  # a run that another plugin refuses gets no heading
def looppool_run_start(run: RunInfo) -> None:
    verbosity = run.options.flags.get("verbosity")
    if verbosity is not None and not run.delegated:  # the run is shown where it was started
        from looppool.views.terminal.live_view import View

        _views[run.folder] = View(run, sys.stderr, verbosity)


@hookimpl(tryfirst=True)
def looppool_record(play: PlayInfo, record: Record) -> None:
    if view := _views.get(play.run.folder):
        view.record(play.id, record)


@hookimpl(tryfirst=True)
def looppool_event(request: SpawnRequest, event: Event) -> None:
    if view := _views.get(request.host.run_info.folder):
        view.event(request.play_id, request.lane, event)


@hookimpl(tryfirst=True)
def looppool_play_end(play: PlayInfo, result: PlayResult) -> None:
    if view := _views.get(play.run.folder):
        view.play_ended(result)


@hookimpl(wrapper=True)  # the summary comes last, and comes even if another plugin raises
def looppool_run_end(run: RunInfo, result: RunResult) -> Generator[None, object, object]:
    try:
        return (yield)
    finally:
        if view := _views.pop(run.folder, None):
            view.close(result if result.plays or result.halt else None)  # or else it was refused
