"""`--junitxml` and `--html`. Both are made from the stored run, as `looppool report` makes them."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from looppool import LooppoolError, Report, RunInfo, RunResult, StoredRun, UsageError, hookimpl

_FLAGS = {"junitxml": "write JUnit XML, for CI", "html": "write one self-contained page"}


class Reports:
    _reports: Sequence[Report] = ()

    @hookimpl
    def looppool_addoption(self, parser: argparse.ArgumentParser) -> None:
        add_flags(parser)

    @hookimpl
    def looppool_run_start(self, run: RunInfo) -> None:
        if not run.delegated:
            self._reports = requested(run.options.flags, run.project)

    @hookimpl
    def looppool_run_end(self, run: RunInfo, result: RunResult) -> None:
        problems = []
        for report in self._reports:
            try:
                report.write(StoredRun(run.project, run.id), result, run.mask)
            except UsageError as error:
                problems.append(str(error))
                continue
            if run.options.flags.get("verbosity") not in (None, -1):  # neither silent nor `-q`
                with suppress(OSError):  # the terminal may have hung up
                    print(report, file=sys.stderr)
        if problems:
            raise LooppoolError("\n".join([*problems, "(`looppool report` can still write it)"]))


def add_flags(parser: argparse.ArgumentParser) -> None:
    for kind, about in _FLAGS.items():
        parser.add_argument(f"--{kind}", metavar="F", type=partial(_checked, kind), help=about)


def _checked(kind: str, file: str) -> str:
    """Refuse a file that cannot be written, before a run is even stored."""
    Report(kind, file)
    return file


def requested(flags: Mapping[str, Any], project: Path) -> list[Report]:
    """Return the reports that the flags ask for, with the page last."""
    reports = [Report(kind, flags[kind], cwd=project) for kind in _FLAGS if flags.get(kind)]
    if len({os.path.realpath(report.path) for report in reports}) < len(reports):
        raise UsageError("--junitxml and --html name the same file (give each its own)")
    return reports
