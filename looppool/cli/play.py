"""`looppool play`."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from looppool.cli.arguments import Parser
from looppool.cli.run_flags import add_flags, requested_plugins, with_flags
from looppool.cli.run_output import finish, held_tasks, say, show_collected
from looppool.errors import UsageError
from looppool.playbook.loader import gather
from looppool.pluginmanager.blame import blaming
from looppool.pluginmanager.manager import Plugins
from looppool.run.collection import collect
from looppool.run.config import Config
from looppool.run.start import start
from looppool.system.files import decode, read_text
from looppool.types.limits import PROMPT_CHARS


def parser(plugins: Plugins | None = None) -> Parser:
    parser = Parser("play")
    parser.add_argument("playbook", metavar="PLAYBOOK", help="a path, or a shipped name")
    parser.add_argument("task", metavar="TASK", nargs="?", help="what you want done")
    parser.add_argument(
        "--task-file", metavar="F", help="read the task from a file, or - for stdin"
    )
    parser.add_variables()
    return add_flags(parser, plugins)


def main(argv: Sequence[str]) -> int:
    project = Path.cwd()
    plugins = Plugins(requested_plugins(argv), project)
    first, unknown = parser(plugins).parse_known(argv)
    if unknown:  # the playbook's own plugins may add those flags
        with suppress(UsageError):
            plugins.require(gather(first.playbook, project, [], first.sets, dict(first.vars)))
    args = parser(plugins).parse(argv)
    config = Config.load(args.playbook, project, plugins, args.sets, _given_variables(args))
    config = replace(with_flags(config, args), task_path=_task_path(args.task_file, project))
    collected = collect(config, args.last_failed)
    if args.collect_only:
        _warn(collected.warnings, plugins)
        waiting = collected.needs.waiting()
        plays = list(collected.plays)
        if collected.backlog and config.limit:
            plays = collected.needs.in_order(plays)[: config.limit]
        show_collected(plays, waiting, collected.backlog, args.json)
        return 0
    result = start(config, collected)
    if not result.id:  # no task could be played, so there was no run and no view to say why
        _warn(collected.warnings, plugins)
        say(*held_tasks(collected.backlog))
        say(*(f"{play_id} {needs}" for play_id, needs in result.waiting.items()), result.reason)
    return finish(result, args.json)


def _warn(warnings: Sequence[str], plugins: Plugins) -> None:
    with blaming(plugins):
        masker = plugins.masker()
    say(*(f"warning: {masker.text(warning)}" for warning in warnings))


def _task_path(file: str | None, project: Path) -> str | None:
    """Return the path of `--task-file` within the project, or None if it is not a file there."""
    if not file or file == "-":
        return None
    path = Path(os.path.realpath(file))
    return str(path.relative_to(project)) if path.is_relative_to(project) else None


def _given_variables(args: argparse.Namespace) -> dict[str, str]:
    given = dict(args.vars)
    if sum((args.task is not None, args.task_file is not None, "task" in given)) > 1:
        raise UsageError("the task is given twice (keep one of TASK, --task-file and -e task)")
    task = args.task if args.task_file is None else _read_task(args.task_file)
    if task and task.strip():
        given["task"] = task
    return given


def _read_task(file: str) -> str:
    try:
        return decode(sys.stdin.buffer.read()) if file == "-" else read_text(file, PROMPT_CHARS)
    except OSError as error:
        raise UsageError(f"--task-file {file} cannot be read: {error.strerror}") from None
