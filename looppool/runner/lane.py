"""A lane: one line of spawns within a play, with the playbook and the state that it goes by."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from looppool.errors import LooppoolError
from looppool.playbook.values import settle, settle_sandbox
from looppool.rules import budgets
from looppool.rules.context import marker_instructions, names_for
from looppool.rules.state import PastReply, State
from looppool.runner.play_files import Changes
from looppool.templates.renderer import Names
from looppool.types.outcomes import Ending
from looppool.types.playbook import Playbook, Role, SandboxKeys
from looppool.types.records import Record, Warned

if TYPE_CHECKING:
    from looppool.runner.play import Play


class Lane:
    """The play's own lane, a `playbook` role's, or that of one member of a `parallel` role.

    It is also the `Evaluator` of its playbook's templates, and adds the names that need I/O.
    """

    def __init__(
        self,
        play: "Play",
        playbook: Playbook,
        outer: "Lane | None" = None,
        name: str = "",
    ) -> None:
        self.play, self.playbook, self.outer = play, playbook, outer
        self.path: tuple[str, ...] = (*outer.path, name) if outer else ()
        self.is_inner: bool = bool(outer and (outer.is_inner or outer.playbook is not playbook))
        """True inside a `playbook` role."""
        self.templates = play.run.templates(playbook)
        self.prover = playbook.proof_role
        """The role that has `proof`, unless proofs are turned off."""
        if self.prover and not play.run.config.proves:
            self.prover = None
        self.outage_at = math.inf
        """When its last spawn met an outage, if it did, by the monotonic clock."""
        self.fails_alone = False
        """True if the service answered between its last two tries, so the fault may be its own."""

    @property
    def state(self) -> State:
        return self.play.state.lane(self.path)

    def write(self, record: Record) -> None:
        self.play.write(replace(record, lane=self.path) if self.path else record)

    def warn(self, text: str, *, once: bool = False) -> None:
        """Journal a warning. With `once`, this runner does not repeat it for the play."""
        with self.play.lock:
            if text not in self.play.told_once:
                if once:
                    self.play.told_once.add(text)
                self.write(Warned(text=text))

    def text(self, text: str, names: Names) -> str:
        return self.templates.text(text, {**self._yielding_names(), **names})

    def expression(self, text: str, names: Names) -> Any:
        return self.templates.expression(text, {**self._yielding_names(), **names})

    def value(self, value: Any, names: Names) -> Any:
        return self.templates.value(value, {**self._yielding_names(), **names})

    def names(self, role: Role | None) -> dict[str, Any]:
        names = {**self._yielding_names(), **names_for(self.playbook, self.state, role)}
        if role and role.markers:
            names["markers"] = marker_instructions(role, names, self)
        return names

    def _yielding_names(self) -> Names:
        """These give way to plugins' functions, and all of those give way to variables."""
        findings = self.state.evidence.findings
        return {
            "proof": findings and findings.to_json(),
            "find_tests": self.play.find_tests,
            "changes": Changes(self.play.files),
            "history": list(self.state.history),
            "tries": self.play.state.tries.past,
            "task_path": self._task_path(),
            **self.play.functions,
        }

    def _task_path(self) -> str | None:
        """A lane that has been given another task does not get the file of the run's."""
        manifest = self.play.run.manifest
        if not manifest.task_path:
            return None
        has_that_task = self.state.task.strip() == str(manifest.given.get("task", "")).strip()
        return manifest.task_path if has_that_task else None

    def role(self, name: str) -> Role:
        """A role with its settings rendered for the spawn that is to come."""
        if (role := self.playbook.roles.get(name)) is None:
            raise LooppoolError(f"the play is at role {name!r}, which is gone (put it back)")
        if not role.unrendered:
            return role
        names = self.names(role)
        return settle(role, self.playbook.source, lambda value: self.value(value, names))

    def sandbox(self, role: Role) -> SandboxKeys | None:
        """How a role is confined, if it is.

        The nearest level that has a value decides, and the nearest that has keys gives them. But
        what any level hides stays hidden.
        """
        if role.sandbox is False:
            return None
        levels = [each for each in (role.sandbox, *self._default_sandboxes()) if each is not None]
        if levels[0] is False:
            return None
        keys = [each for each in levels if isinstance(each, SandboxKeys)] or [SandboxKeys()]
        return replace(keys[0], hide=tuple(sorted({glob for each in keys for glob in each.hide})))

    def _default_sandboxes(self) -> Iterator[bool | SandboxKeys | None]:
        """This playbook's default, those of the playbooks around it, and last `--sandbox`."""
        if self.playbook.default_sandbox is not None:
            yield settle_sandbox(self.playbook, lambda value: self.value(value, self.names(None)))
        if self.outer:
            yield from self.outer._default_sandboxes()
        else:
            yield self.play.run.info.options.sandbox

    def command(self, role: Role) -> str:
        """A `run` role's command as people would read it."""
        return self.templates.command(role.run or "", self.names(role)).display.strip()

    def account_of_work(self, latest_first: Iterable[PastReply]) -> str:
        """The first of these replies that has any text, and is from a role that does work."""
        roles = self.playbook.roles
        for past in latest_first:
            if past.role in roles and roles[past.role].does_work and past.content.strip():
                return past.content.strip()
        return ""

    def refusal(self, role: Role) -> Ending | None:
        """Why a role may not be spawned now."""
        run, for_agent = self.play.run, role.kind == "agent"
        run.read_inbox()
        if self.state.step and self.state.step.completes and self.state.tries.gains:
            return run.control.halt_ending  # no budget keeps the kept files from their proof
        if refusal := run.control.refusal(for_agent=for_agent):
            return refusal
        with self.play.lock:  # or two members of a `parallel` role could both take the last spawn
            self.play.admitted.discard(self.path)
            if not (refusal := self.overspent(for_agent=for_agent)) and for_agent:
                self.play.admitted.add(self.path)
        return refusal

    def close(self) -> None:
        """Give up whatever the lane was next in line for."""
        with self.play.lock:
            self.play.admitted.discard(self.path)
        self.play.run.control.outages.leave(self)

    def overspent(self, *, for_agent: bool) -> Ending | None:
        """A lane spends from its own playbook's budget, and from those around it."""
        outer = self.outer.overspent(for_agent=for_agent) if self.outer else None
        budget, state = self.playbook.budget, self.state
        ending = outer or budgets.overspent(budget, state.spent, for_agent=for_agent)
        ending = ending or budgets.on_a_plateau(budget, state.tries.misses)
        if ending or not for_agent:
            return ending
        with self.play.lock:
            admitted = sum(path[: len(self.path)] == self.path for path in self.play.admitted)
        spawns = state.agent_spawns + admitted
        return budgets.out_of_spawns(budget, spawns) or budgets.stalled(budget, state.stalled)

    @property
    def wait_seconds(self) -> float:
        own = self.playbook.budget.wait
        return min(own, self.outer.wait_seconds) if self.outer else own

    @property
    def watches_stall(self) -> bool:
        return bool(self.playbook.budget.stall or (self.outer and self.outer.watches_stall))

    @property
    def cost_left_usd(self) -> float | None:
        ceiling = self.playbook.budget.cost
        own = None if ceiling is None else ceiling - self.state.spent.cost
        outer = self.outer.cost_left_usd if self.outer else self.play.run.control.cost_left_usd
        return min((left for left in (own, outer) if left is not None), default=None)
