"""The `looppool` command, and the one boundary at which exceptions become exit codes.

Each subcommand is a module with `parser()` and `main(argv)`, imported only when it is used.
"""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import cast

from looppool import __version__
from looppool.errors import LooppoolError, UsageError, suggest

_MainFunction = Callable[[Sequence[str]], int]

COMMANDS = {
    "play": "Play a playbook.",
    "resume": "Take up a run that was paused, interrupted, exhausted or failed.",
    "check": "Find every mistake in playbooks, without spawning anything.",
    "test": "Run tests of playbooks, with scripted agents.",
    "record": "Print a run as a test of its playbook.",
    "tell": "Add a note to the next agent spawn of a running play.",
    "stop": "Pause a run once its current spawn ends.",
    "show": "Explain a run.",
    "diff": "Print what a run's plays have changed, as a patch.",
    "undo": "Take the work of a run's plays out again, and spare your own edits.",
    "watch": "Follow a run from another terminal.",
    "report": "Write a run as one HTML page.",
    "runs": "List this folder's runs, or prune old ones.",
    "init": "Write a playbook, its prompts and a test to start from.",
    "list": "List the shipped and local playbooks.",
    "schema": "Print the JSON Schema of playbooks.",
    "plugins": "List the plugins, with their versions and hooks.",
    "doctor": "Check claude, its login and git before a long run.",
    "demo": "Play `supervise` against a scripted model, at no cost.",
}
_REPLACEABLE = ("diff", "undo")
"""A plugin's command of the same name wins over these, since 0.1.0 left their names free."""
_ENDED_BY_CTRL_C = ("play", "resume", "check")
"""These run a user's code, and have nothing to tidy up except in a run, which handles signals."""
USAGE_EXIT_CODE = 2
_FAILED_EXIT_CODE = 4
_GC_THRESHOLD = 50_000
"""Imports make many objects and no garbage. At the default, Python would collect 100 times."""


def main(argv: Sequence[str] | None = None) -> int:
    owns_the_process = argv is None  # otherwise another program, such as a test, has called it
    words = sys.argv[1:] if argv is None else argv
    name, *arguments = words or [""]
    gc.set_threshold(_GC_THRESHOLD)
    if owns_the_process and name in _ENDED_BY_CTRL_C:
        _let_ctrl_c_kill()
    try:
        command = _command(name)
        if owns_the_process and _is_reserved(name):  # no plugin is loaded yet
            gc.freeze()  # or the exit would search all that was imported for garbage
        return command(arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `looppool show | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        return _report(error)


def _let_ctrl_c_kill() -> None:
    """Have SIGINT end the process at once, without a `KeyboardInterrupt`.

    A plugin could catch that exception, and a long call into C would put it off.
    """
    can_be_killed = os.getpid() != 1  # the first process of a container needs a handler
    if can_be_killed and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _is_reserved(name: str) -> bool:
    """True for a built-in command that no plugin can replace."""
    return name in COMMANDS and name not in _REPLACEABLE


def _command(name: str) -> _MainFunction:
    """Find a command's `main`. Plugins are loaded only if one of them might provide it."""
    if _is_reserved(name):
        return _built_in(name)
    if name in ("--version", "-V"):
        return lambda _: _show(f"looppool {__version__}", 0)
    from looppool.pluginmanager.blame import blaming
    from looppool.pluginmanager.manager import Plugins

    plugins = Plugins()
    with blaming(plugins):
        offers = plugins.hook.looppool_commands()
        added = {command.name: command for offer in offers for command in offer}
    if name in added:
        return cast(_MainFunction, blaming(plugins)(added[name].main))
    if name in COMMANDS:
        return _built_in(name)
    summaries = COMMANDS | {command.name: command.help for command in added.values()}
    if name in ("", "-h", "--help", "help"):
        rows = "\n".join(f"  {command:<9} {summary}" for command, summary in summaries.items())
        text = f"usage: looppool COMMAND [--help]\n\npytest for agent loops.\n\n{rows}"
        return lambda _: _show(text, 0 if name else USAGE_EXIT_CODE)
    raise UsageError(f"looppool: unknown command {name!r} ({suggest(name, summaries)})")


def _built_in(name: str) -> _MainFunction:
    return cast(_MainFunction, importlib.import_module(f"{__name__}.{name}").main)


def _show(text: str, exit_code: int) -> int:
    print(text)
    return exit_code


def _report(error: Exception) -> int:
    """Print an error, and return its exit code. A bug's traceback goes to a log."""
    from looppool.pluginmanager.blame import explain, scratch_log
    from looppool.system.terminal import printable
    from looppool.types.masker import Masker

    is_expected = isinstance(error, LooppoolError)
    message = str(error) if is_expected else explain(error, None, scratch_log(), Masker())
    print(printable(message), file=sys.stderr)
    return USAGE_EXIT_CODE if isinstance(error, UsageError) else _FAILED_EXIT_CODE
