"""`looppool watch`: the console's view, fed from a run's files instead of its hooks."""

import signal
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from looppool.cli.arguments import LIVE_RUN_HELP, Parser
from looppool.errors import LooppoolError
from looppool.run.keyword import select_stored
from looppool.store.stored_run import StoredRun, open_live_run
from looppool.views.stored import stored_info, stored_result
from looppool.views.terminal.watch import Follower, WatchView

if TYPE_CHECKING:
    from looppool.views.terminal.role_screen import RoleScreen

_POLL_SECONDS = 0.25


def parser() -> Parser:
    parser = Parser("watch")
    parser.add_run(LIVE_RUN_HELP)
    parser.add_keyword()
    add = parser.add_argument
    add("--screen", action="store_true", help="show the screen of a role with session: terminal")
    add("-v", "--verbose", action="store_true", help="also show prompts, tool results and replies")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    run = open_live_run(args.run)
    plays = select_stored(run, args.keyword)
    follower = Follower(run, plays)
    past = follower.new_records()
    while not past and run.is_live:  # the heading's budget comes from the first record
        time.sleep(_POLL_SECONDS)
        past = follower.new_records()
    info = stored_info(run, plays, (record for _, record in past))
    view = WatchView(info, sys.stdout, int(args.verbose), _screen(run) if args.screen else None)
    result = None
    try:
        view.catch_up(past)
        past.clear()  # a night's records must not stay in memory
        while run.is_live and not view.is_gone:
            time.sleep(_POLL_SECONDS)
            view.catch_up(follower.new_records())
        view.catch_up(follower.new_records())
        reopened = StoredRun(run.layout.project, run.id)  # `run` has cached an older manifest
        result = stored_result(reopened, plays)
        view.keep_screen()
    finally:
        view.close(result)
    return 128 + signal.SIGPIPE if view.is_gone else result.exit_code


def _screen(run: StoredRun) -> "RoleScreen":
    """Make the screen of `--screen`, which masks what the run's own plugins call secrets."""
    from looppool.pluginmanager.manager import Plugins
    from looppool.views.terminal.role_screen import RoleScreen

    try:
        plugins = Plugins(run.manifest.options.plugins, run.layout.project)
        plugins.require(run.manifest.source)
    except LooppoolError:  # one of the run's plugins is gone
        plugins = Plugins(installed=False)
    return RoleScreen(run, plugins.masker())
