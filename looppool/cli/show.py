"""`looppool show`."""

import json
import sys
from collections.abc import Sequence

from looppool.cli.arguments import Parser, positive
from looppool.errors import UsageError
from looppool.run.keyword import select_stored
from looppool.store.stored_run import open_run
from looppool.views.show import RunView, SpawnView
from looppool.views.terminal.displays import show


def parser() -> Parser:
    parser = Parser("show")
    parser.add_run()
    parser.add_keyword("the spawns of the plays whose id matches")
    add = parser.add_argument
    add("--spawn", metavar="N", type=positive(int), help="one spawn's prompt, tool calls and reply")
    parser.add_json()
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = open_run(args.run)
    plays = select_stored(run, args.keyword)
    if args.spawn and len(plays) > 1:
        raise UsageError(f"--spawn needs one play, and there are {len(plays)} (choose it with -k)")
    if args.spawn:
        view: RunView | SpawnView = SpawnView(run, plays[0], args.spawn)
    else:
        view = RunView(run, plays, with_spawns=bool(args.keyword) or len(plays) == 1)
    if args.json:
        print(json.dumps(view.to_json()))
    else:
        show(view.lines(), sys.stdout)
    return 0
