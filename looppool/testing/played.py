"""Playing a run with the scripted agent in a scratch project, and inspecting the result."""

import dataclasses
import textwrap
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from looppool.run.config import Config
from looppool.store.stored_run import StoredRun
from looppool.testing.role_names import names_of, not_spawned
from looppool.testing.scratch import Scratch
from looppool.testing.scripted_agent import ScriptedAgent
from looppool.types.outcomes import Outcome, PlayResult, RunResult
from looppool.types.playbook import Playbook
from looppool.types.proof import UNPROVED, Grade
from looppool.types.records import Record, SpawnStarted
from looppool.types.source import KeyProblem


class Played:
    """The result of a scripted run. If it has several plays, pass the id of the one you mean."""

    def __init__(self, playbook: Playbook, result: RunResult, project: Path) -> None:
        self._playbook = playbook
        self.result = result
        """The run's result."""
        self.run: StoredRun = StoredRun(project, result.id)
        """The run as it was stored."""

    @property
    def outcome(self) -> Outcome:
        """The run's outcome."""
        return self.result.outcome

    @property
    def reason(self) -> str:
        """The reason for that outcome."""
        return self.result.reason

    @property
    def grade(self) -> str:
        """The lowest grade of its plays. One that did not complete counts as `unproved`."""
        grades = {grade_of(play) for play in self.result.plays}
        return next((grade for grade in get_args(Grade) if grade in grades), "unproved")

    @property
    def path(self) -> list[str]:
        """The role of every finished spawn, play after play."""
        return [role for play in self.result.plays for role in play.path]

    def records(self, play_id: str | None = None) -> list[Record]:
        """Return a play's journal or, by default, the journals of all plays in turn."""
        ids = [play_id] if play_id else [play.id for play in self.result.plays]
        return [record for each in ids for record in self.run.records(each)]

    def prompts(self, role: str, play_id: str | None = None) -> list[str]:
        """Return the prompt of each of a role's spawns."""
        if why := not_spawned(self._playbook, role):
            raise ValueError(why)
        spawns = (record for record in self.records(play_id) if isinstance(record, SpawnStarted))
        return [s.prompt for s in spawns if role in names_of(self._playbook, s.lane, s.role)]

    def __repr__(self) -> str:
        return f"<Played {self.outcome}: {self.reason!r}, by {' → '.join(self.path)}>"


def grade_of(play: PlayResult) -> str | None:
    return (play.proof or UNPROVED).grade


def play_scripted(
    config: Config,
    agent: ScriptedAgent,
    scratch: Scratch,
    play: Callable[[Config], RunResult],
    flags: Mapping[str, Any] | None = None,
    *,
    proof: bool,
) -> Played:
    """Call `play` to start or resume a run, with the scripted agent replacing the real ones."""
    config.plugins.add(agent, "script")  # the last to be registered is the first to be asked
    config.plugins.remove_built_in("awake")
    config = config.with_options({"verbosity": None, **(flags or {})})
    with scratch.sealed(real_agents=bool(agent.real)):
        result = play(dataclasses.replace(config, is_test=True, wants_proof=proof))
    if result.ending.cause == "signal":
        raise KeyboardInterrupt  # the run took the signal, which was meant for pytest too
    if agent.raised:
        raise agent.raised
    return Played(config.playbook, result, scratch.project)


def script_failures(agent: ScriptedAgent, scratch: Scratch) -> Iterator[KeyProblem]:
    """Yield the problems that fail a test whatever it expects, such as an unused reply."""
    yield from agent.findings()
    for program in scratch.attempts():
        way_out = "no real agent starts in a test: script that role's replies"
        yield ("replies",), f"a command tried to start {program} ({way_out})"


def crashes(played: Played) -> Iterator[KeyProblem]:
    """Report a plugin's exception, which must not pass for an expected `failed` outcome."""
    if (log := played.run.folder / "errors.log").exists():
        trace = textwrap.indent(log.read_text(errors="replace").strip(), "    ")
        yield (), f"a plugin, or looppool itself, raised an exception:\n{trace}"
