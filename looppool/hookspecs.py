"""Every hook that a plugin can implement.

A run calls them in this order:

    looppool_addoption, looppool_commands             (the command line only)
    looppool_keys, looppool_agents, looppool_template_functions, looppool_task_sources
    looppool_secrets
    looppool_executor
    looppool_run_start
    for each play:
        looppool_play_start
        looppool_trial                                (once a run, if it has worktrees and a proof)
        for each spawn of an agent, a command or a question:
            looppool_before_spawn
            looppool_spawn                            (looppool_event, as it streams)
            looppool_prove                            (for the role that has `proof`)
            looppool_after_spawn
        looppool_play_end
    looppool_run_end

`looppool_record` fires throughout a play, and so does `looppool_before_program`, for each program
that the play starts. `looppool_before_tests` and `looppool_test_results` fire around each run of a
proof's command. Plays, and the members of a `parallel` role, run in threads, so a hook may be
called from several at once. An implementation may leave out any arguments that it has no use for.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    import argparse
    import re
    from collections.abc import Callable, Iterable, Mapping
    from pathlib import Path

    from looppool.types.agent import Agent
    from looppool.types.events import Event
    from looppool.types.executors import Executor
    from looppool.types.extensions import PluginKeys, Subcommand
    from looppool.types.outcomes import PlayResult, RunResult
    from looppool.types.proof import Claim, Findings, TestCommand, TestResult
    from looppool.types.records import Record
    from looppool.types.runs import PlayInfo, RunInfo
    from looppool.types.spawns import Program, SpawnRequest, SpawnResult
    from looppool.types.tasks import Task

hookspec = pluggy.HookspecMarker("looppool")
hookimpl = pluggy.HookimplMarker("looppool")


@hookspec
def looppool_addoption(parser: argparse.ArgumentParser) -> None:
    """Add flags to `play` and `resume`. Fires before the command line is parsed.

    Their values are `run.options.flags`, by `dest`. They are stored with the run and hold on
    `resume` unless they are given again, so they must be plain JSON, and not secrets.
    """


@hookspec
def looppool_commands() -> Iterable[Subcommand] | None:
    """Add subcommands. Fires for `looppool --help`, and for a command that is not built in.

    A plugin's `diff` or `undo` takes the place of the built-in one.
    """


@hookspec
def looppool_keys() -> PluginKeys | None:
    """Add playbook keys, under one key with the plugin's name. Fires before a playbook is checked.

    They are checked like the core's, and appear in `looppool schema`. At the top level they
    arrive in `run.config[name]`; in a role, with their texts rendered, in `request.config[name]`.
    """


@hookspec
def looppool_agents() -> Mapping[str, type[Agent]] | None:
    """Add agents, by the name that a role's `agent` key gives. Fires before a playbook is checked.

    Of two with one name, that of the plugin that was loaded later is used.
    """


@hookspec
def looppool_template_functions(cwd: Path) -> Mapping[str, Callable[..., Any]] | None:
    """Add functions to templates, by name. Fires before a playbook is checked, and for each play.

    `cwd` is the folder that the play works in.
    """


@hookspec
def looppool_task_sources(cwd: Path) -> Mapping[str, Callable[[Any], Iterable[Task]]] | None:
    """Add sources of tasks, each by its key under `matrix`. Fires before a playbook is checked.

    For `ticket: {KEY: VALUE}`, the function gets the value with its texts rendered: when a run
    starts, and when one is resumed that has plays yet to begin. `cwd` is the project. To refuse
    the run, raise `looppool.UsageError`.
    """


@hookspec
def looppool_secrets() -> Iterable[str | re.Pattern[str]] | None:
    """Name values and patterns to mask wherever text is stored or shown. Fires once a run."""


@hookspec(firstresult=True)
def looppool_executor(run: RunInfo) -> Executor | None:
    """Have the run's plays played on other machines. Fires once, before `looppool_run_start`.

    The first executor that is returned is used. With none, they are played here, in threads.
    Under an executor, the hooks of spawns and events fire only where the play is played.
    To refuse the run with exit code 2, raise `looppool.UsageError`.
    """


@hookspec
def looppool_run_start(run: RunInfo) -> None:
    """A run is starting, or being resumed. Nothing has been spawned yet.

    To refuse the run with exit code 2, raise `looppool.UsageError`.
    """


@hookspec
def looppool_play_start(play: PlayInfo) -> None:
    """A play is starting, or being resumed. This runner has written no record of it yet."""


@hookspec
def looppool_before_spawn(request: SpawnRequest) -> None:
    """A spawn is about to be journaled and made.

    Change the request's `prompt`, `env`, `cwd` or `timeout` in place.
    """


@hookspec(firstresult=True)
def looppool_spawn(request: SpawnRequest) -> SpawnResult | None:
    """Make the spawn, or wrap it with `wrapper=True`. The first result wins.

    Return None to leave it to the role's agent, the shell, or the person at the terminal.
    """


@hookspec
def looppool_before_program(program: Program) -> None:
    """A play is about to start a program: an agent's, a command, a proof's, `setup` or `verify`.

    Change its `env`, or wrap its `argv`, in place. An agent's program may serve several spawns,
    and may be started before the spawn that needs it. looppool's own git commands are not shown.
    """


@hookspec
def looppool_event(request: SpawnRequest, event: Event) -> None:
    """An agent said or did something, during a spawn. Its secrets are masked."""


@hookspec
def looppool_trial(claim: Claim) -> str | None:
    """A run with worktrees is about to pay its first agent, so its proof's command is tried.

    Return a text to pause the run, if that command is not fit to judge the work. The claim's files
    are those of a fresh worktree, and none has changed.
    """


@hookspec
def looppool_prove(claim: Claim) -> Findings | None:
    """A proof role's command has passed, or has ended in any way under `known_failures`.

    Return findings to add. An objection among them fails the role, and a person is asked if it
    comes again. If the runner dies meanwhile, this fires again on `resume`.
    """


@hookspec
def looppool_before_tests(command: TestCommand) -> None:
    """A proof's command is about to be run, in the play's folder or in a clean copy.

    To teach the proof a test runner, change `command.env` so that the runner writes its results
    into `command.folder`.
    """


@hookspec
def looppool_test_results(command: TestCommand, output: str) -> Iterable[TestResult] | None:
    """A proof's command has ended. Return the results of single tests that can be read of it."""


@hookspec
def looppool_after_spawn(request: SpawnRequest, result: SpawnResult) -> str | None:
    """A spawn has ended, even by failing or being cut off, and its result is journaled.

    Return a text to refuse the reply for that reason, as the `retry` target does. If the runner
    dies before it has decided what follows, this fires again for the same spawn on `resume`.
    """


@hookspec
def looppool_record(play: PlayInfo, record: Record) -> None:
    """A record has been added to a play's journal. Its secrets are masked.

    A play's records come one at a time and in order, and the play waits meanwhile.
    """


@hookspec
def looppool_play_end(play: PlayInfo, result: PlayResult) -> None:
    """A play has ended, with any outcome, and its processes are gone."""


@hookspec
def looppool_run_end(run: RunInfo, result: RunResult) -> None:
    """The run has ended, with any outcome. Fires whenever `looppool_run_start` has."""
