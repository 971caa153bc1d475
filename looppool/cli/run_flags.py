"""What `play` and `resume` share: their flags, and the result that they print."""

import argparse
import json
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from looppool.cli.arguments import Parser, positive
from looppool.pluginmanager.blame import blaming
from looppool.pluginmanager.manager import Plugins
from looppool.run.config import Config
from looppool.system.terminal import Outlet, printable
from looppool.types.outcomes import RunResult
from looppool.types.tasks import ON_BRANCH, Backlog
from looppool.types.units import next_time_of_day, parse_duration, parse_money


def add_flags(parser: Parser, plugins: Plugins | None) -> Parser:
    count = positive(int)
    parser.add_set()
    parser.add_plugins()
    add = parser.add_argument
    add("--json", action="store_true", help="print the result as one object on stdout")
    add("-n", dest="workers", metavar="WORKERS", type=count, help="plays at once (default: 1)")
    add("-k", dest="keyword", metavar="EXPR", help="only plays whose id matches, as in pytest")
    add("-x", dest="maxfail", action="store_const", const=1, help="the same as --maxfail 1")
    add("--maxfail", metavar="N", type=count, help="start no more plays once N were unsuccessful")
    add("--limit", metavar="N", type=count, help="play only N, and leave the rest for resume")
    add("--lf", dest="last_failed", action="store_true", help="only what did not complete before")
    add("--collect-only", action="store_true", help="list the plays, and play none")
    add("--max-cost", metavar="USD", type=positive(parse_money), help="for the whole run")
    add(
        "--max-time",
        metavar="DURATION",
        type=positive(parse_duration),
        help="for the whole run, by the clock",
    )
    if plugins:
        with blaming(plugins):
            plugins.hook.looppool_addoption(parser=parser)
    # These give way to plugins' flags of the same names.
    with suppress(argparse.ArgumentError):
        moment = positive(lambda text: next_time_of_day(text, time.time()))
        about = "as --max-time, by the time of day; it is not kept for resume"
        add("--until", dest="until_moment", metavar="TIME", type=moment, help=about)
    with suppress(argparse.ArgumentError):
        about = "confine every role that does not say otherwise, verify and the proof"
        add("--sandbox", dest="wants_sandbox", action="store_true", help=about)
    return parser


def requested_plugins(argv: Sequence[str]) -> list[str]:
    """Parse only `-p`, since the plugins that it names may add other flags."""
    parser = Parser("play", add_help=False)
    parser.add_plugins()
    requested: list[str] = parser.parse_known(argv)[0].plugins
    return requested


def with_flags(config: Config, args: argparse.Namespace) -> Config:
    """A plugin's flag that is left at its default keeps the value that is stored with the run."""
    defaults = config.plugins.flag_defaults()
    given = {name: getattr(args, name, default) for name, default in defaults.items()}
    return config.with_options(
        {name: value for name, value in given.items() if value != defaults[name]},
        keyword=args.keyword,
        limit=args.limit,
        until=getattr(args, "until_moment", None),
        sandbox=getattr(args, "wants_sandbox", False),
        workers=args.workers,
        maxfail=args.maxfail,
        max_cost_usd=args.max_cost,
        max_seconds=args.max_time,
    )


def show_collected(
    play_ids: Sequence[str], waiting: Mapping[str, str], backlog: Backlog | None, as_json: bool
) -> int:
    """Only the plays go to stdout, a line each."""
    if as_json:
        plays = [{"id": i} | ({"waiting": waiting[i]} if i in waiting else {}) for i in play_ids]
        tasks = {"finished": backlog.finished, "left_out": backlog.held} if backlog else {}
        print(json.dumps({"plays": plays, **tasks}))
        return 0
    for play_id in play_ids:
        print(printable(f"{play_id}  {waiting[play_id]}" if play_id in waiting else play_id))
    if backlog:
        held = (f"  {line}" for line in held_tasks(backlog))
        say(f"{len(play_ids):,} to play; {backlog.left_out()}", *held)
    return 0


def held_tasks(backlog: Backlog | None) -> list[str]:
    """A line for each task that is left out though it is not finished."""
    lines = [f"{name}: {why}" for name, why in backlog.held.items()] if backlog else []
    if backlog and any(why.startswith(ON_BRANCH) for why in backlog.held.values()):
        lines.append("(merge such a branch, resume its run, or delete it to begin afresh)")
    return lines


def say(*lines: str) -> None:
    """Write what no run's view shows, after all that is on stdout."""
    sys.stdout.flush()
    Outlet(sys.stderr).write("".join(f"{printable(line)}\n" for line in lines))


def finish(result: RunResult, as_json: bool) -> int:
    if as_json:
        Outlet(sys.stdout).write(json.dumps(result.to_json()) + "\n")
    return result.exit_code
