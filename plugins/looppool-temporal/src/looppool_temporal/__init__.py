"""Play looppool's plays on Temporal workers.

Every `looppool` command imports this module, so the SDK is imported only where it is used.
"""

import argparse
from collections.abc import Sequence

import looppool
from looppool_temporal import flags


@looppool.hookimpl
def looppool_addoption(parser: argparse.ArgumentParser) -> None:
    flags.add_for_client(parser)


@looppool.hookimpl
def looppool_commands() -> list[looppool.Subcommand]:
    return [looppool.Subcommand("worker", flags.WORKER_HELP, _work)]


@looppool.hookimpl
def looppool_executor(run: looppool.RunInfo) -> looppool.Executor | None:
    if not run.options.flags.get("temporal"):
        return None
    from looppool_temporal.client import TemporalExecutor

    return TemporalExecutor(run)


def _work(argv: Sequence[str]) -> int:
    args = flags.worker_parser().parse_args(argv)
    from looppool_temporal.worker import work

    return work(args)
