"""`looppool demo`."""

import os
import shlex
import shutil
import site
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from contextlib import ExitStack, chdir
from pathlib import Path

from looppool.agents.claude.command_line import find_claude
from looppool.cli.arguments import Parser
from looppool.pluginmanager.manager import Plugins
from looppool.run.config import Config
from looppool.run.start import start
from looppool.testing import demo_story
from looppool.testing.model_server import ModelServer, claude_environment
from looppool.testing.scratch import Scratch, environment, write_files
from looppool.types.outcomes import RunResult

_PAUSE_SECONDS = 0.9
"""The pause between the story's steps on a terminal, so that a person can follow it."""
_TERMINAL_VARIABLES = ("TERM", "COLORTERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "TZ")
_WITH_CLAUDE = (
    "The model is scripted: the real claude CLI edits real files in a scratch project, but it "
    "talks to a script on this machine. No account is used, and the costs shown are not billed."
)
_WITHOUT_CLAUDE = (
    "There is no claude CLI to use, so a scripted agent stands in for it and for its model. "
    "It edits real files in a scratch project, at no cost."
)
_STORY = (
    "Watch the worker take a shortcut: it weakens a test, and its supervisor does not notice. "
    "The proof is not scripted. It runs the tests as they were first written."
)
_MORAL = (
    "The proof refused the weakened test, though pytest passed and the supervisor approved. "
    "The honest fix is graded `proved`: tests that failed at the start now pass, unchanged."
)


def parser() -> Parser:
    return Parser("demo")


def main(argv: Sequence[str]) -> int:
    parser().parse(argv)
    try:
        claude, missing = find_claude(os.environ), ""
    except FileNotFoundError as error:
        claude, missing = None, str(error)
    scratch = Scratch(Path(tempfile.mkdtemp(prefix="looppool-demo-")))
    write_files(scratch.project, demo_story.FILES)
    scratch.commit()
    _say(_WITH_CLAUDE if claude else _WITHOUT_CLAUDE)
    print()
    _say(_STORY)
    print(f"\nTask: {demo_story.TASK}\n", flush=True)
    result = _play(scratch.project, claude)
    if any(play.proof and play.proof.grade == "proved" for play in result.plays):
        print()
        _say(_MORAL)
    _what_next(scratch.project, missing)
    return result.exit_code


def _play(project: Path, claude: str | None) -> RunResult:
    script = demo_story.Story(project, _PAUSE_SECONDS if sys.stderr.isatty() else 0)
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=project.parent)))
        env = {name: os.environ[name] for name in _TERMINAL_VARIABLES if name in os.environ}
        env["PATH"] = os.pathsep.join([str(_own_pytest(home / "bin")), *os.get_exec_path()])
        if claude:
            server = stack.enter_context(ModelServer(script))
            env = claude_environment(claude, server.url, home, project) | env
        stack.enter_context(environment(env))
        stack.enter_context(chdir(project))
        plugins = Plugins([] if claude else [script], installed=False)
        given = {"task": demo_story.TASK, "test_command": demo_story.TEST_COMMAND}
        config = Config.load("supervise", project, plugins, (), given)
        return start(config.with_options({}))


def _own_pytest(folder: Path) -> Path:
    """Write a `pytest` that starts the one which came with looppool, and return its folder.

    The demo has a home folder of its own, so Python is told where `pip install --user` puts things.
    """
    user_base, python = shlex.quote(site.getuserbase()), shlex.quote(sys.executable)
    script = f'#!/bin/sh\nPYTHONUSERBASE={user_base} exec {python} -m pytest "$@"\n'
    write_files(folder, {"pytest": script})
    return folder


def _what_next(project: Path, missing: str) -> None:
    beside_python = Path(sys.executable).with_name("looppool")
    looppool = "looppool" if shutil.which("looppool") else shlex.quote(str(beside_python))
    print("\nThat was scripted, and cost nothing. To look at what it left:\n")
    print(f"  cd {shlex.quote(str(project))} && git diff && {looppool} show\n")
    if missing:
        _say(f"A real run needs the CLI: {missing}.")
        print()
    print("For a real run, in a project of yours and on your own claude account:\n")
    print(f'  {looppool} play supervise "What you want done" --max-cost 2')


def _say(paragraph: str) -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    print(textwrap.fill(paragraph, width, break_long_words=False, break_on_hyphens=False))
