"""The flags that `play` and `resume` share."""

import argparse
import time
from collections.abc import Sequence
from contextlib import suppress

from looppool.cli.arguments import Parser, positive
from looppool.pluginmanager.blame import blaming
from looppool.pluginmanager.manager import Plugins
from looppool.run.config import Config
from looppool.types.units import next_time_of_day, parse_duration, parse_money


def add_flags(parser: Parser, plugins: Plugins | None) -> Parser:
    count = positive(int)
    parser.add_set()
    parser.add_plugins()
    parser.add_json("print the result as one object on stdout")
    add = parser.add_argument
    add("-n", dest="workers", metavar="WORKERS", type=count, help="plays at once (default: 1)")
    parser.add_keyword()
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
    """Lay the command line's flags over a config.

    A plugin's flag that is left at its default keeps the value that is stored with the run.
    """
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
