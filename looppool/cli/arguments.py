"""What the subcommands' parsers share."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from looppool.cli import COMMANDS
from looppool.errors import UsageError, suggest

LIVE_RUN_HELP = "a run's id, or part of it (default: the latest that is running)"

_TEXT_MARK = "\0"
"""This is put before a word that argparse must not take for a flag. No argument can hold it."""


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
        suggestion = suggest(flag, self._option_string_actions)
        is_misspelt = suggestion.endswith("?")
        way_out = suggestion if is_misspelt else "text that begins with - goes after --"
        raise UsageError(f"{self.prog}: unknown flag {flag} ({way_out})")

    def parse_known(self, argv: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
        """Return the arguments that this parser knows, and the words that are left."""
        args, unknown = self.parse_known_intermixed_args(_marked(argv))
        values = {name: _unmarked(value) for name, value in vars(args).items()}
        return argparse.Namespace(**values), _unmarked(unknown)

    def add_run(self, about: str = "a run's id, or part of it (default: the latest)") -> None:
        self.add_argument("run", nargs="?", metavar="RUN", help=about)

    def add_keyword(self, about: str = "only plays whose id matches, as in pytest") -> None:
        self.add_argument("-k", dest="keyword", metavar="EXPR", help=about)

    def add_json(self, about: str = "print one object on stdout") -> None:
        self.add_argument("--json", action="store_true", help=about)

    def add_plugins(self) -> None:
        about = "load a plugin by name or .py path; no:NAME turns one off"
        self._add_repeatable("-p", dest="plugins", metavar="PLUGIN", help=about)

    def add_set(self) -> None:
        about = "change a key of the playbook"
        self._add_repeatable("--set", dest="sets", metavar="KEY.PATH=YAML", help=about)

    def add_variables(self) -> None:
        about = "give a variable, which takes the type of its default"
        self._add_repeatable("-e", dest="vars", metavar="VAR=VALUE", type=_assignment, help=about)

    def _add_repeatable(self, flag: str, **options: Any) -> None:
        self.add_argument(flag, action="append", default=[], **options)


def _marked(argv: Sequence[str]) -> list[str]:
    """Mark the words that are text, though they may begin with a dash.

    argparse loses `--` when it intermixes flags and arguments, and reads "-v is broken" as a flag.
    """
    end = argv.index("--") if "--" in argv else len(argv)
    before = [_TEXT_MARK + word if re.match(r"-[^=\s]*\s", word) else word for word in argv[:end]]
    return before + [_TEXT_MARK + word for word in argv[end + 1 :]]


def _unmarked(value: Any) -> Any:
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    return value.removeprefix(_TEXT_MARK) if isinstance(value, str) else value


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise argparse.ArgumentTypeError(f"expected VAR=VALUE, not {text!r}")
    return name.strip(), value


def positive(parse: Callable[[str], float]) -> Callable[[str], float]:
    """Make an argument type that takes only what `parse` reads as a number above 0."""

    def convert(text: str) -> float:
        try:
            if (number := parse(text)) > 0:
                return number
        except ValueError as error:
            if parse is not int:  # our own parsers say how to write the value, and `int` does not
                raise argparse.ArgumentTypeError(str(error)) from None
        raise argparse.ArgumentTypeError(f"expected a number above 0, not {text!r}")

    return convert
