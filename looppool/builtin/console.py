"""Progress on stderr."""

import argparse
import sys

from looppool import PlayInfo, RunInfo, RunResult, hookimpl, records
from looppool.system.terminal import printable


@hookimpl
def looppool_addoption(parser: argparse.ArgumentParser) -> None:
    for short, name, level in (("-q", "--quiet", -1), ("-v", "--verbose", 1)):
        parser.add_argument(
            short, name, dest="verbosity", action="store_const", const=level, default=0
        )


def _say(run: RunInfo, text: str) -> None:
    if run.options.flags.get("verbosity") is not None:
        print(printable(text), file=sys.stderr)


@hookimpl
def looppool_record(play: PlayInfo, record: records.Record) -> None:
    if isinstance(record, records.SpawnStarted):
        _say(play.run, f"{record.role} {record.iteration}/{record.max_iterations}")
    elif isinstance(record, records.Decided):
        for line in filter(None, (record.reason, *record.warnings)):
            _say(play.run, line)


@hookimpl
def looppool_run_end(run: RunInfo, result: RunResult) -> None:
    _say(run, f"{result.outcome}: {result.reason}")
