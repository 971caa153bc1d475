"""`looppool undo`."""

import shlex
from collections.abc import Sequence
from typing import get_args

from looppool.cli.arguments import Parser
from looppool.morning.checkout import CutOff
from looppool.morning.undo import undo
from looppool.run.keyword import select_stored
from looppool.store.stored_run import open_run
from looppool.system.terminal import printable
from looppool.views.format import path_in_run


def parser() -> Parser:
    parser = Parser("undo")
    parser.add_run()
    parser.add_keyword("only the plays whose id matches")
    parser.add_argument(
        "--cut-off",
        choices=get_args(CutOff),
        metavar="undo|spare",
        help="after a kill, what to do with the changes that may be the last spawn's or yours",
    )
    parser.add_argument("--spare", metavar="FILE", action="append", help="leave this file as it is")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = open_run(args.run)
    results = undo(run, select_stored(run, args.keyword), args.cut_off, args.spare or ())
    lines = [] if results else [f"no such play of run {run.id} was started"]
    for result in results:
        lines.append(f"{result.play}: {result.how}")
        if result.saved:
            patch = shlex.quote(str(path_in_run(run.layout, result.saved)))
            lines.append(f"  to bring it back: git apply {patch}")
        lines += (f"  note: {note}" for note in result.notes)
    print(printable("\n".join(lines)))
    return 0
