"""`looppool stop`."""

from collections.abc import Sequence
from pathlib import Path

from looppool.cli.arguments import Parser
from looppool.store.stored_run import StoredRun, open_run, stored_runs

LIVE_RUN_HELP = "a run's id, or part of it (default: the latest that is running)"


def parser() -> Parser:
    parser = Parser("stop")
    parser.add_argument("run", nargs="?", metavar="RUN", help=LIVE_RUN_HELP)
    parser.add_argument(
        "--now", action="store_true", help="interrupt the spawns in flight, as Ctrl-C does"
    )
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = open_live_run(args.run)
    if run.is_going and not run.is_live:
        from looppool.run.resume import stop_remote_plays

        stop_remote_plays(run, now=args.now)
        return 0
    run.stop(now=args.now)
    when = "is being interrupted" if args.now else "will pause once its current spawns end"
    print(f"run {run.id} {when} (`looppool resume {run.id}` takes it up again)")
    return 0


def open_live_run(name: str | None) -> StoredRun:
    """An old run that is being resumed is more likely meant than a newer one that has ended."""
    live = [] if name else [run for run in stored_runs(Path.cwd()) if run.is_live]
    return live[-1] if live else open_run(name)
