"""`looppool watch`: the console's view, fed from a run's files instead of its hooks."""

import signal
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from looppool.cli.arguments import Parser
from looppool.cli.looking import LIVE_RUN_HELP, as_info, only, run_in_hand
from looppool.run.collection import select_stored
from looppool.store.stored_run import StoredRun
from looppool.views.terminal.follower import Follower
from looppool.views.terminal.live_view import View

if TYPE_CHECKING:
    from looppool.views.terminal.role_screen import Screen

_POLL_SECONDS = 0.25
_GRACE_SECONDS = 1.0
"""A runner puts its lock back within this time, if an agent has deleted it."""


def parser() -> Parser:
    parser = Parser("watch")
    add = parser.add_argument
    add("run", nargs="?", metavar="RUN", help=LIVE_RUN_HELP)
    add("-k", dest="keyword", metavar="EXPR", help="only plays whose id matches, as in pytest")
    add("--screen", action="store_true", help="show the screen of a role with session: terminal")
    add("-v", "--verbose", action="store_true", help="also show prompts, tool results and replies")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = run_in_hand(args.run)
    plays = select_stored(run, args.keyword)
    follower = Follower(run, plays)
    while not (past := follower.new_records()) and run.is_live:
        time.sleep(_POLL_SECONDS)
    view = View(
        as_info(run, plays, (record for _, record in past)),
        sys.stdout,
        int(args.verbose),
        began=run.manifest.taken_up - run.manifest.earlier_seconds,
        may_prompt=False,
    )
    result = None
    try:
        screen = _screen(run, view) if args.screen else None
        follower.show(past, view, screen)
        is_live = run.is_live
        while is_live and not view.is_gone:
            time.sleep(_POLL_SECONDS)
            is_live = run.is_live or _comes_back(run, follower)
            follower.show(follower.new_records(), view, screen)
        follower.show(follower.new_records(), view, screen)
        result = only(plays, StoredRun(run.layout.project, run.id).result())
    finally:
        view.close(result)
    return 128 + signal.SIGPIPE if view.is_gone else result.exit_code


def _screen(run: StoredRun, view: View) -> "Screen":
    from looppool.views.terminal.role_screen import Screen

    return Screen(run, view)


def _comes_back(run: StoredRun, follower: Follower) -> bool:
    if follower.has_plays_in_hand or not run.layout.manifest.exists():
        time.sleep(_GRACE_SECONDS)
    return run.is_live
