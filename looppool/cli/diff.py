"""`looppool diff`."""

import sys
from collections.abc import Sequence

from looppool.cli.arguments import Parser, positive
from looppool.morning.diff import Secrets, diff
from looppool.pluginmanager.manager import Plugins
from looppool.run.keyword import select_stored
from looppool.store.stored_run import open_run
from looppool.system.terminal import is_terminal, printable
from looppool.views.terminal.pager import page_patch


def parser() -> Parser:
    parser = Parser("diff")
    parser.add_run()
    add = parser.add_argument
    add("-k", dest="keyword", metavar="EXPR", help="only the plays whose id matches")
    add("--spawn", metavar="N", type=positive(int), help="only what one spawn changed")
    add("--stat", action="store_true", help="only the files, and the size of each change")
    add("--secrets", action="store_true", help="mask no secret, and leave out no file for one")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run, is_read = open_run(args.run), is_terminal(sys.stdout)
    secrets: Secrets = "shown" if args.secrets else "masked" if is_read else "left out"
    plays, mask = select_stored(run, args.keyword), Plugins().masker().text
    patch = diff(run, plays, mask, spawn=args.spawn, stat=args.stat, secrets=secrets)
    if is_read and patch.content:
        page_patch(patch.text, run.layout.project)
    else:
        sys.stdout.buffer.write(patch.content)
        sys.stdout.flush()
    for note in patch.notes:
        print(f"note: {printable(note)}", file=sys.stderr)
    return 0
