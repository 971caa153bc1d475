"""`looppool stop`."""

from collections.abc import Sequence

from looppool.cli.arguments import LIVE_RUN_HELP, Parser
from looppool.store.stored_run import open_live_run


def parser() -> Parser:
    parser = Parser("stop")
    parser.add_run(LIVE_RUN_HELP)
    parser.add_argument(
        "--now", action="store_true", help="interrupt the spawns in flight, as Ctrl-C does"
    )
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = open_live_run(args.run)
    if run.is_going and not run.is_live:  # its runner is gone, and its plays go on elsewhere
        from looppool.run.resume import stop_remote_plays

        stop_remote_plays(run, now=args.now)
        return 0
    run.stop(now=args.now)
    when = "is being interrupted" if args.now else "will pause once its current spawns end"
    print(f"run {run.id} {when} (`looppool resume {run.id}` takes it up again)")
    return 0
