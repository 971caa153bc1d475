"""A play in hand: its journal, its agents and processes, and its lanes."""

import itertools
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pluggy
from msgspec.structs import replace

from looppool.errors import LooppoolError, suggest
from looppool.playbook.values import settle
from looppool.rules import budgets
from looppool.rules.context import marker_instructions, names_for
from looppool.rules.state import State
from looppool.run.control import Control
from looppool.store.journal import Journal, RunStore
from looppool.system.processes import Child, Keepers
from looppool.templates.renderer import Names, Templates
from looppool.types.agent import Agent
from looppool.types.executors import Uplink
from looppool.types.masker import Masker
from looppool.types.outcomes import Ending, Outcome
from looppool.types.playbook import Playbook, Role
from looppool.types.records import Ended, Record, SpawnFinished, SpawnStarted
from looppool.types.runs import Extensions, PlayInfo, RunInfo
from looppool.workspace.git import inherited_environment


@dataclass(kw_only=True)
class Run:
    """What the plays of a run share."""

    info: RunInfo
    playbook: Playbook
    extensions: Extensions
    hook: pluggy.HookRelay
    store: RunStore
    masker: Masker
    control: Control
    keepers: Keepers
    explain: Callable[[Exception], str]
    """Turns an exception into a play's reason, and logs it if it is a plugin's or a bug."""
    uplink: Uplink | None = None
    read_inbox: Callable[[], None] = lambda: None
    real_waits: bool = True
    """False in tests of playbooks, where a wait is journaled but takes no time."""
    environment: Mapping[str, str] = field(default_factory=inherited_environment)
    _templates: dict[int, Templates] = field(default_factory=dict)

    @contextmanager
    def surviving(self) -> Iterator[None]:
        """For what must not change an outcome: an exception is only reported."""
        try:
            yield
        except Exception as error:
            print(f"warning: {self.explain(error)}", file=sys.stderr)

    def templates(self, playbook: Playbook) -> Templates:
        """Shared, so that each template is compiled once a run."""
        if id(playbook) not in self._templates:
            self._templates[id(playbook)] = Templates(playbook.source)
        return self._templates[id(playbook)]


class Play:
    def __init__(self, run: Run, play_id: str, journal: Journal) -> None:
        self.run = run
        self.id = play_id
        self.journal = journal
        self.info = PlayInfo(id=play_id, run=run.info, folder=journal.folder)
        self.cwd: Path = run.info.project
        self.children: list[Child] = []
        """The programs that may still be running."""
        self._agents: dict[str, Agent] = {}
        self.lock = threading.RLock()
        self.next_number = itertools.count(self.state.spawns + 1).__next__

    @property
    def state(self) -> State:
        return self.journal.tally.state

    def write(self, record: Record) -> None:
        with self.lock:
            shown = self.journal.append(record)
            if isinstance(record, SpawnFinished):
                self.run.control.charge(record.spent.cost)
            if isinstance(record, SpawnStarted | Ended):
                self.journal.sync()
            self.run.hook.looppool_record(play=self.info, record=shown)

    def main_lane(self) -> "Lane":
        functions: dict[str, Any] = {}
        for offered in reversed(self.run.hook.looppool_template_functions(cwd=self.cwd)):
            functions |= offered
        return Lane(self, self.run.playbook, functions)

    def agent(self, name: str) -> Agent:
        """This play's own instance of an agent."""
        with self.lock:
            if name not in self._agents:
                if name not in (known := self.run.extensions.agents):
                    raise LooppoolError(f"unknown agent {name!r} ({suggest(name, known)})")
                self._agents[name] = known[name]()
            return self._agents[name]

    def end_conversations(self, outcome: Outcome) -> None:
        while self._agents:
            self._agents.popitem()[1].close(outcome)
        self.end_processes()

    def end_processes(self) -> None:
        for child in self.children:
            child.stop()
        while self.children:
            self.children.pop().close()


class Lane:
    """One line of spawns: the play's own, a `playbook` role's, or a `parallel` member's.

    It is also the evaluator of its playbook's templates, which adds the plugins' functions.
    """

    def __init__(
        self,
        play: Play,
        playbook: Playbook,
        functions: Names,
        outer: "Lane | None" = None,
        name: str = "",
    ) -> None:
        self.play, self.playbook, self.functions, self.outer = play, playbook, functions, outer
        self.path: tuple[str, ...] = (*outer.path, name) if outer else ()
        self.templates = play.run.templates(playbook)

    @property
    def state(self) -> State:
        return self.play.state.lane(self.path)

    def write(self, record: Record) -> None:
        self.play.write(replace(record, lane=self.path) if self.path else record)

    def text(self, text: str, names: Names) -> str:
        return self.templates.text(text, {**self.functions, **names})

    def expression(self, text: str, names: Names) -> Any:
        return self.templates.expression(text, {**self.functions, **names})

    def value(self, value: Any, names: Names) -> Any:
        return self.templates.value(value, {**self.functions, **names})

    def names(self, role: Role | None) -> dict[str, Any]:
        names = {**self.functions, **names_for(self.playbook, self.state, role)}
        if role and role.markers:
            names["markers"] = marker_instructions(role, names, self)
        return names

    def role(self, name: str) -> Role:
        """A role with its settings rendered for the spawn that is to come."""
        if (role := self.playbook.roles.get(name)) is None:
            raise LooppoolError(f"the play is at role {name!r}, which is gone (put it back)")
        if not role.unrendered:
            return role
        names = self.names(role)
        return settle(role, self.playbook.source, lambda value: self.value(value, names))

    def refusal(self, role: Role) -> Ending | None:
        """Why a role may not be spawned now."""
        run, for_agent = self.play.run, role.kind == "agent"
        run.read_inbox()
        return run.control.refusal(for_agent=for_agent) or self.overspent(for_agent=for_agent)

    def overspent(self, *, for_agent: bool) -> Ending | None:
        """A lane spends from its own playbook's budget, and from those around it."""
        outer = self.outer.overspent(for_agent=for_agent) if self.outer else None
        budget, state = self.playbook.budget, self.state
        stall = budgets.stalled(budget, state.stalled) if for_agent else None
        return outer or budgets.overspent(budget, state.spent, for_agent=for_agent) or stall

    @property
    def watches_stall(self) -> bool:
        return bool(self.playbook.budget.stall or (self.outer and self.outer.watches_stall))

    @property
    def cost_left_usd(self) -> float | None:
        ceiling = self.playbook.budget.cost
        own = None if ceiling is None else ceiling - self.state.spent.cost
        outer = self.outer.cost_left_usd if self.outer else self.play.run.control.cost_left_usd
        return min((left for left in (own, outer) if left is not None), default=None)
