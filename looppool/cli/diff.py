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
    parser.add_keyword("only the plays whose id matches")
    add = parser.add_argument
    add("--spawn", metavar="N", type=positive(int), help="only what one spawn changed")
    add("--stat", action="store_true", help="only the files, and the size of each change")
    add("--secrets", action="store_true", help="mask no secret, and leave out no file for one")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = open_run(args.run)
    plays = select_stored(run, args.keyword)
    is_for_a_person = is_terminal(sys.stdout)
    secrets: Secrets
    if args.secrets:
        secrets = "shown"
    elif is_for_a_person:
        secrets = "masked"
    else:  # the patch may be applied, and would then write the mask into a file
        secrets = "left out"
    mask = Plugins().masker().text
    patch = diff(run, plays, mask, spawn=args.spawn, stat=args.stat, secrets=secrets)
    if is_for_a_person and patch.content:
        page_patch(patch.text, run.layout.project)
    else:
        sys.stdout.buffer.write(patch.content)
        sys.stdout.flush()
    for note in patch.notes:
        print(f"note: {printable(note)}", file=sys.stderr)
    return 0
