"""What the subcommands' parsers share."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from looppool.cli import COMMANDS
from looppool.errors import UsageError, suggest

LIVE_RUN_HELP = "a run's id, or part of it (default: the latest that is running)"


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
