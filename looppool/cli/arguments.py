"""What the subcommands' parsers share."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from looppool.cli import COMMANDS
from looppool.errors import UsageError, suggest
from looppool.pluginmanager.blame import blaming
from looppool.pluginmanager.manager import Plugins
from looppool.system.terminal import Outlet, printable
from looppool.types.outcomes import RunResult
from looppool.types.runs import Options
from looppool.types.units import parse_duration, parse_money


class Parser(argparse.ArgumentParser):
    """Takes flags and positional arguments in any order, and gives one line for a mistake."""

    def __init__(self, command: str, **options: Any) -> None:
        description = COMMANDS[command]
        super().__init__(
            f"looppool {command}", description=description, allow_abbrev=False, **options
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message} (see `{self.prog} --help`)")

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        args, unknown = self.parse_known(argv)
        if not unknown:
            return args
        flag = unknown[0].partition("=")[0]
        if not flag.startswith("-"):
            self.error(f"one argument too many: {unknown[0]!r}; quote text that has spaces")
        near = suggest(flag, self._option_string_actions)
        way_out = near if near.endswith("?") else "text that begins with - goes after --"
        raise UsageError(f"{self.prog}: unknown flag {flag} ({way_out})")

    def parse_known(self, argv: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
        # argparse loses `--` when it intermixes, and reads "-v is broken" as a flag. No argument
        # can hold a NUL, so one in front safely marks it as text.
        ended = list(argv).index("--") if "--" in argv else len(argv)
        marked = [f"\0{word}" if re.match(r"-[^=\s]*\s", word) else word for word in argv[:ended]]
        marked += [f"\0{word}" for word in argv[ended + 1 :]]
        args, unknown = self.parse_known_intermixed_args(marked)
        values = {name: _unmarked(value) for name, value in vars(args).items()}
        return argparse.Namespace(**values), _unmarked(unknown)

    def add_run(self) -> None:
        self.add_argument(
            "run", nargs="?", metavar="RUN", help="a run's id, or part of it (default: the latest)"
        )

    def add_plugins(self) -> None:
        self.add_argument(
            "-p",
            dest="plugins",
            metavar="PLUGIN",
            action="append",
            default=[],
            help="load a plugin by name or .py path; no:NAME turns one off",
        )

    def add_set(self) -> None:
        self.add_argument(
            "--set",
            dest="sets",
            metavar="KEY.PATH=YAML",
            action="append",
            default=[],
            help="change a key of the playbook",
        )

    def add_variables(self) -> None:
        self.add_argument(
            "-e",
            dest="vars",
            metavar="VAR=VALUE",
            action="append",
            default=[],
            type=_assignment,
            help="give a variable, which takes the type of its default",
        )


def _unmarked(value: Any) -> Any:
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    return value.removeprefix("\0") if isinstance(value, str) else value


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise argparse.ArgumentTypeError(f"expected VAR=VALUE, not {text!r}")
    return name.strip(), value


def positive(parse: Callable[[str], float]) -> Callable[[str], float]:
    """An argument type for numbers above 0."""

    def convert(text: str) -> float:
        try:
            if (number := parse(text)) > 0:
                return number
        except ValueError as error:
            if parse is not int:
                raise argparse.ArgumentTypeError(str(error)) from None
        raise argparse.ArgumentTypeError(f"expected a number above 0, not {text!r}")

    return convert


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
    return parser


def requested_plugins(argv: Sequence[str]) -> list[str]:
    """The values of `-p`, which must be known before the other flags can be."""
    parser = Parser("play", add_help=False)
    parser.add_plugins()
    requested: list[str] = parser.parse_known(argv)[0].plugins
    return requested


def options(args: argparse.Namespace, plugins: Plugins, earlier: Options) -> Options:
    defaults = plugins.flag_defaults()
    stored = {name: value for name, value in earlier.flags.items() if value is not None}
    given = {name: getattr(args, name, default) for name, default in defaults.items()}
    return earlier.updated(
        workers=args.workers,
        maxfail=args.maxfail,
        max_cost_usd=args.max_cost,
        max_seconds=args.max_time,
        plugins=tuple(dict.fromkeys(plugins.specs)),
        flags=defaults | stored | {name: v for name, v in given.items() if v != defaults[name]},
    )


def show_collected(play_ids: Sequence[str], as_json: bool) -> int:
    plays = [{"id": play_id} for play_id in play_ids]
    print(json.dumps({"plays": plays}) if as_json else printable("\n".join(play_ids)))
    return 0


def finish(result: RunResult, as_json: bool) -> int:
    if as_json:
        Outlet(sys.stdout).write(json.dumps(result.to_json()) + "\n")
    return result.exit_code
