"""`looppool tell`."""

from collections.abc import Sequence

from looppool.cli.arguments import LIVE_RUN_HELP, Parser
from looppool.errors import UsageError
from looppool.store.stored_run import open_live_run


def parser() -> Parser:
    parser = Parser("tell")
    parser.add_argument("text", metavar="TEXT", help="what the agent should know")
    parser.add_argument("--run", metavar="RUN", help=LIVE_RUN_HELP)
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    if not args.text.strip():
        raise UsageError('the note is empty (write it in quotes: looppool tell "use tabs")')
    run = open_live_run(args.run)
    if not run.is_live:
        way_out = f"if it is unfinished, `looppool resume {run.id} --message TEXT` takes it up"
        raise UsageError(f"run {run.id} is not running ({way_out})")
    run.tell(args.text)
    whom = "each play in hand" if len(run.manifest.plays) > 1 else "its play"
    print(f"run {run.id}: the note goes to the next agent spawn of {whom}")
    return 0
