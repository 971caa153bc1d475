"""`looppool check`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from looppool.cli import USAGE_EXIT_CODE
from looppool.cli.arguments import Parser
from looppool.errors import UsageError
from looppool.playbook.graph import mermaid
from looppool.playbook.loader import NotAPlaybook
from looppool.pluginmanager.manager import Plugins
from looppool.run.config import Config
from looppool.system.terminal import printable
from looppool.types.playbook import Playbook
from looppool.types.source import PlaybookError, Problem
from looppool.views.format import count


def parser() -> Parser:
    parser = Parser(
        "check",
        epilog="Problems go to stderr. The exit code is 2 if any is an error. The plugins that a "
        "playbook names are loaded, as they are by `play`.",
    )
    parser.add_argument(
        "playbooks", metavar="PLAYBOOK", nargs="+", help="a path, or a shipped name"
    )
    parser.add_variables()
    parser.add_set()
    parser.add_plugins()
    parser.add_argument("--graph", action="store_true", help="print the routes as Mermaid")
    parser.add_argument("--strict", action="store_true", help="exit with 2 on warnings too")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    passed = [_check(name, args) for name in dict.fromkeys(args.playbooks)]
    return 0 if all(passed) else USAGE_EXIT_CODE


def _check(name: str, args: argparse.Namespace) -> bool:
    """Print a playbook's problems, and return True if it passes."""
    project = Path.cwd()
    plugins = Plugins(args.plugins, project)  # Each playbook gets its own plugins.
    playbook: Playbook | None = None
    try:
        config = Config.load(name, project, plugins, args.sets, dict(args.vars))
        playbook, problems = config.playbook, config.problems
    except PlaybookError as error:
        if isinstance(error, NotAPlaybook) and len(args.playbooks) > 1:  # A glob matches tests too.
            _warn(f"{name}: passed over (it is a test, for `looppool test`)")
            return True
        problems = error.problems
    except UsageError as error:
        _warn(str(error))
        return False
    for problem in problems:
        _warn(str(problem))
    is_sound = all(problem.warning for problem in problems)
    if not args.graph:
        print(printable(f"{name}: {_summary(problems)}"), flush=True)
    elif playbook and is_sound:
        print(mermaid(playbook), flush=True)
    return is_sound and not (args.strict and problems)


def _summary(problems: list[Problem]) -> str:
    warnings = sum(problem.warning for problem in problems)
    numbers = {"error": len(problems) - warnings, "warning": warnings}
    return ", ".join(count(number, kind) for kind, number in numbers.items() if number) or "ok"


def _warn(text: str) -> None:
    print(printable(text), file=sys.stderr)
