"""`--junitxml` and `--html`. Both are made from the stored run, as `looppool report` makes them."""

import argparse
import sys
from contextlib import suppress

from looppool import LooppoolError, RunInfo, RunResult, StoredRun, UsageError, hookimpl
from looppool.system.terminal import printable
from looppool.views import report_files as writing


@hookimpl
def looppool_addoption(parser: argparse.ArgumentParser) -> None:
    writing.add_flags(parser)


@hookimpl
def looppool_run_start(run: RunInfo) -> None:
    if not run.delegated:
        writing.targets(run.options.flags, run.project)


@hookimpl
def looppool_run_end(run: RunInfo, result: RunResult) -> None:
    flags, troubles = run.options.flags, []
    for kind in writing.KINDS if not run.delegated else ():
        if not flags.get(kind):
            continue
        path = writing.place(flags[kind], run.project)
        try:
            writing.write(kind, path, StoredRun(run.project, run.id), result, run.mask)
        except UsageError as error:
            troubles.append(str(error))
        else:
            if flags.get("verbosity") not in (None, -1):
                with suppress(OSError):  # the terminal may have hung up
                    print(printable(f"{writing.KINDS[kind]}: {path}"), file=sys.stderr)
    if troubles and result.plays:  # with none, the run was refused for this very reason
        raise LooppoolError("\n".join([*troubles, "(`looppool report` can still write it)"]))
