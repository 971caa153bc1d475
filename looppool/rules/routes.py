"""Following a route to its target."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from looppool.errors import TemplateError, suggest
from looppool.rules.budgets import max_iterations, out_of_iterations
from looppool.rules.context import Evaluator, names_for
from looppool.rules.state import State
from looppool.templates.renderer import Names, bare, is_template
from looppool.types.outcomes import Ending, Outcome
from looppool.types.playbook import FilesAction, Playbook, Role, Route
from looppool.types.records import Decided, Step

_OUTCOMES = {"complete": Outcome.COMPLETED, "abort": Outcome.ABORTED, "pause": Outcome.PAUSED}


class UnknownRole(TemplateError):
    """A `to` that is a template gave something other than a role's name."""


class Choice(NamedTuple):
    """The entry that was chosen from a route, with its templates rendered."""

    route: str
    branch: int
    to: str
    message: str | None
    vars: dict[str, Any]
    warnings: tuple[str, ...]
    files: FilesAction | None = None

    def decided(
        self,
        state: State,
        default_message: str | None,
        *,
        passed: tuple[str, ...] = (),
        warnings: tuple[str, ...] = (),
        **fields: Any,
    ) -> Decided:
        """The record of taking this entry. `passed` is for its step, and `fields` are its own."""
        message = default_message if self.message is None else self.message
        step: Step | None = Step(self.to, message, passed=passed)
        ending = None
        if self.to in _OUTCOMES or state.is_member:  # A member's route only casts its vote.
            outcome = _OUTCOMES.get(self.to, Outcome.ABORTED)
            ending = Ending(outcome, state.task if message is None else message)
            step = state.step if outcome.resumable else None
        return Decided(
            route=self.route,
            branch=self.branch,
            vars=self.vars,
            step=step,
            ending=ending,
            warnings=(*warnings, *self.warnings),
            files=None if state.is_member else self.files,
            **fields,
        )


def take(label: str, route: Route, playbook: Playbook, names: Names, evaluate: Evaluator) -> Choice:
    """Choose the first entry of a route whose `when` holds. The last one never has a `when`."""
    index, branch = next(
        (index, branch)
        for index, branch in enumerate(route)
        if branch.when is None or evaluate.expression(branch.when, names)
    )
    assigned: dict[str, Any] = {}
    for name, value in branch.vars.items():
        assigned[name] = evaluate.value(value, names)
        names = {**names, name: assigned[name]}
    to = evaluate.text(branch.to, names).strip()
    if is_template(branch.to) and to not in playbook.roles:
        raise UnknownRole(f"{to!r} is not a role ({suggest(to, playbook.roles)})")
    message = None if branch.message is None else evaluate.text(branch.message, names)
    warning = evaluate.text(branch.warn or "", names).strip()
    return Choice(label, index, to, message, assigned, (warning,) if warning else (), branch.files)


def broken_requirement(role: Role, names: Names, evaluate: Evaluator) -> Choice | None:
    """The `retry` that the first broken entry of `require` leads to, or None if they all hold."""
    for branch, requirement in role.requirements.items():
        if not evaluate.expression(requirement.that, names):
            default = f"it must meet this condition: {' '.join(bare(requirement.that).split())}"
            reason = evaluate.text(requirement.otherwise or "", names).strip()
            return Choice("require", branch, "retry", reason or default, {}, ())
    return None


def begin(playbook: Playbook, state: State, evaluate: Evaluator) -> Decided:
    choice = take("start", playbook.opening, playbook, names_for(playbook, state, None), evaluate)
    return choice.decided(state, None, verdict="routed")


def to_proof(role: Role, conclusion: Ending) -> Decided:
    """Send a lane that is about to complete through its proof role, which cannot be passed by."""
    step = Step(role.name, conclusion.reason, passed=(role.name,), completes=True)
    return Decided(verdict="routed", route="proof", step=step)


def onward(label: str, role: Role, step: Step) -> Choice | None:
    """The way on to `complete` for a role that `to_proof` led to, and that has passed.

    The journal numbers it as an entry of `pass`, after the written ones.
    """
    if label == "pass" and step.completes:
        return Choice(label, len(role.on_pass), "complete", step.message, {}, ())
    return None


def divert(playbook: Playbook, role: Role, state: State, evaluate: Evaluator) -> Decided | None:
    """Decide what happens instead of a role that has no iterations left. None if it has some."""
    step = state.step
    assert step, "there is a role to enter"
    if step.again or state.iteration(role.name) <= max_iterations(playbook.budget, role):
        return None
    if not role.on_exhausted or role.name in step.passed or state.is_member:
        ending = out_of_iterations(playbook.budget, role)
        step = step if step.completes else Step(role.name, step.message)
        return Decided(verdict="routed", role=role.name, step=step, ending=ending)
    names = names_for(playbook, state, role) | {"iteration": state.entries.get(role.name, 0)}
    choice = take("on_exhausted", role.on_exhausted, playbook, names, evaluate)
    passed = (*step.passed, role.name)
    return choice.decided(state, step.message, verdict="routed", role=role.name, passed=passed)


def hand_back(
    playbook: Playbook, state: State, evaluate: Evaluator, message: str, *, is_conflict: bool
) -> Decided | None:
    """Decide who is to mend work that could not land. None if nobody is, or it was tried enough.

    A conflict takes `workspace.on_conflict`. Anything else goes to the last role that did work.
    """
    if state.hand_backs >= playbook.budget.failures:
        return None
    if not is_conflict:
        roles = (playbook.roles.get(past.role) for past in reversed(state.history))
        worker = next((role.name for role in roles if role and role.does_work), None)
        if not worker:
            return None
        return Decided(verdict="routed", step=Step(worker, message, is_notice=True))
    if not (route := playbook.workspace and playbook.workspace.on_conflict):
        return None
    names = names_for(playbook, state, None) | {"message": message}
    choice = take("on_conflict", route, playbook, names, evaluate)
    decided = choice.decided(state, message, verdict="routed")
    return replace(decided, step=decided.step and replace(decided.step, is_notice=True))
