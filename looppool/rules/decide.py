"""Deciding what follows a spawn.

Invariants:
- A failed spawn is never read for markers.
- If a role has markers and no `next`, a reply with no marker is refused.
- Every decision takes an iteration, takes a failure, waits, or ends the play. Each of those has a
  budget, so every play ends.
"""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from looppool.errors import TemplateError
from looppool.rules import budgets
from looppool.rules.context import Evaluator, marker_instructions, names_for
from looppool.rules.denials import explain
from looppool.rules.markers import read_markers
from looppool.rules.reply_schema import SchemaMismatch, read_data
from looppool.rules.routes import Choice, UnknownRole, broken_requirement, onward, take
from looppool.rules.state import State
from looppool.templates.renderer import Names
from looppool.types.outcomes import Ending, Outcome
from looppool.types.playbook import Playbook, Role
from looppool.types.records import Decided, SpawnFinished, Step, Verdict
from looppool.types.spawns import RoleReply, SpawnResult, UsageLimit
from looppool.types.text import shorten

_NEVER_RAN = (126, 127)
"""The shell's exit codes for a program that cannot be executed, and for one that is not found."""
_REASON_CHARS = 2000


class Patience(NamedTuple):
    """What a decision to wait goes by, beyond the lane's own state."""

    allowed_seconds: float
    """The least `budget.wait` of the lane's playbook and of those around it."""
    outage_seconds: float
    """How long the run as a whole has been waiting out an outage of the role's agent."""


def decide(
    playbook: Playbook,
    role: Role,
    state: State,
    evaluate: Evaluator,
    *,
    refusal: str | None = None,
    chance: float = 0.5,
    is_inner: bool = False,
    patience: Patience | None = None,
) -> Decided:
    """Decide what follows the spawn in `state.finished`.

    `refusal` is a plugin's reason to refuse the reply. `chance` is a random number from 0 to 1,
    which varies the length of a wait. `is_inner` is true in the playbook of a `playbook` role.
    """
    assert state.finished and state.step, "there is a result to decide on"
    patience = patience or Patience(playbook.budget.wait, 0.0)
    decider = _Decider(
        playbook, role, state, state.step, state.finished, evaluate, chance, is_inner, patience
    )
    return replace(decider.decide(refusal), role=role.name, spawn=state.finished.spawn)


def failure_of(role: Role, result: SpawnResult) -> str | None:
    """Why a spawn counts as failed, or None. A command that ran and exited non-zero does not."""
    if role.kind == "agent":
        failed = not result.ok
    else:
        never_started = result.exit_code == -1 and result.error and not result.timed_out
        failed = bool(never_started) or (role.kind == "run" and result.exit_code in _NEVER_RAN)
    if not failed:
        return None
    error = result.error or f"exit code {result.exit_code}"
    said = "" if role.kind == "agent" and result.error else result.output.strip()
    return shorten(error if said in error else f"{error}: {said}", _REASON_CHARS)


@dataclass
class _Decider:
    """In its methods, `reason` is for the user, and `told` is added to the role's next prompt."""

    playbook: Playbook
    role: Role
    state: State
    step: Step
    finished: SpawnFinished
    evaluate: Evaluator
    chance: float
    is_inner: bool
    patience: Patience

    @property
    def result(self) -> SpawnResult:
        return self.finished.result

    def decide(self, refusal: str | None) -> Decided:
        if self.result.interrupted:
            return self._hold("cut_off", self.result.error or "interrupted", refusal)
        if not (failure := failure_of(self.role, self.result)):
            return self._again("refused", refusal, refusal) if refusal else self._read()
        if self.result.limit:
            return self._wait_for_limit(self.result.limit, failure, refusal)
        if self.result.outage:
            return self._wait_for_outage(failure, refusal)
        if self.result.declined:
            ending = Ending.caused_by("policy", Outcome.PAUSED, f"{self.role.name}: {failure}")
            return replace(self._hold("failed", failure, refusal), ending=ending)
        if self.result.fatal:  # The other plays of a pool would fail too, so they are paused.
            outcome = Outcome.PAUSED if self.state.pooled else Outcome.FAILED
            return replace(self._hold("failed", failure, refusal), ending=Ending(outcome, failure))
        return self._again("failed", f"{failure}\n{refusal}" if refusal else failure, refusal)

    def _read(self) -> Decided:
        """Find the marker and the data in the output of a spawn that did not fail."""
        role, result = self.role, self.result
        found, content = read_markers(result.output, role.markers, role.match)
        if len(found) > 1:
            return self._refuse(f"it has more than one marker: {', '.join(found)}. Give just one")
        data = result.data
        if role.schema is not None:
            try:
                data = read_data(result.output, result.data, role.schema)
            except SchemaMismatch as mismatch:
                if result.ok:
                    return self._refuse(str(mismatch))
                data = None
        reply = RoleReply.of(result, found[0] if found else None, content, data)
        denied = self._denied(reply)
        return replace(self._route(reply, denied), denied=denied)

    def _route(self, reply: RoleReply, denied: dict[str, int]) -> Decided:
        """Choose which of the role's routes a reply takes, or refuse it if there is none."""
        role = self.role
        if denied and budgets.out_of_failures(self.playbook.budget, max(denied.values())):
            return self._give_up("refused", self._explain_denials(" and changed nothing"), None)
        if role.kind != "agent":
            label = "pass" if reply.ok else "fail"
        elif reply.marker or role.next:
            label = reply.marker or "next"
        elif role.markers:
            how = marker_instructions(
                role, names_for(self.playbook, self.state, role), self.evaluate
            )
            return self._again("refused", "it has no marker", f"it has no marker. {how}")
        elif denied:
            tools = ", ".join(denied)
            told = f"you were denied {tools} and changed nothing. Find a way without it"
            return self._again("refused", self._explain_denials(" and changed nothing"), told)
        elif self.state.is_member and not reply.content and reply.data is None:
            return self._refuse("it is empty")
        else:
            label = "next"
        return self._follow(label, reply)

    def _follow(self, label: str, reply: RoleReply) -> Decided:
        # A command that failed need not have printed its data, and is still to take `fail`.
        lacks_data = self.role.schema is not None and reply.data is None and not reply.ok
        names = self._names(reply, lacks_data)
        broken = None if lacks_data else broken_requirement(self.role, names, self.evaluate)
        try:
            choice = (
                broken
                or onward(label, self.role, self.step)
                or take(label, self.role.routes[label], self.playbook, names, self.evaluate)
            )
        except UnknownRole as error:
            return self._refuse(str(error))
        if choice.to == "retry":
            return self._retry(choice, reply)
        return self._accept(choice, reply)

    def _retry(self, choice: Choice, reply: RoleReply) -> Decided:
        refused = self._refuse(choice.message or reply.content or "it was not accepted")
        if refused.route:  # That was the last failure allowed, and `on_failed` was taken.
            return refused
        return replace(
            refused,
            route=choice.route,
            branch=choice.branch,
            marker=reply.marker,
            vars=choice.vars,
            warnings=choice.warnings,
            files=None if self.state.is_member else choice.files,
        )

    def _accept(self, choice: Choice, reply: RoleReply) -> Decided:
        decided = choice.decided(
            self.state,
            reply.content,
            verdict="accepted",
            marker=reply.marker,
            content=reply.content,
            data=reply.data,
            warnings=(self._explain_denials(),) if self.result.denials else (),
        )
        if self.step.completes and decided.step and not (reply.ok or decided.ending):
            # The role's prompt was written for the routes that lead to it, and may not say why.
            decided = replace(decided, step=replace(decided.step, is_notice=True))
        if decided.ending and not decided.ending.reason and not self.state.is_member:
            reason = f"{self.role.name}: {reply.marker or self.result.error or choice.route}"
            return replace(decided, ending=replace(decided.ending, reason=reason))
        return decided

    def _names(self, reply: RoleReply, lacks_data: bool) -> Names:
        """The names that `require` and the reply's route see, with those of `let`."""
        names = names_for(self.playbook, self.state, self.role, reply)
        for name, expression in self.role.let.items():
            try:
                names[name] = self.evaluate.expression(expression, names)
            except TemplateError:
                if not lacks_data:
                    raise
                names[name] = None
        return names

    def _explain_denials(self, consequence: str = "") -> str:
        inner = self.playbook.name if self.is_inner else None
        return explain(self.role, self.result.denials, consequence, inner)

    def _denied(self, reply: RoleReply) -> dict[str, int]:
        """For each denied tool, how many spawns in a row were denied it and got nothing done.

        A role that only reads has done its work if it gave a marker or data.
        """
        gave_verdict = not self.role.may_write and (reply.marker or reply.data is not None)
        if self.result.changed or gave_verdict:
            return {}
        before = self.state.denied.get(self.role.name, {})
        return {denial.tool: before.get(denial.tool, 0) + 1 for denial in self.result.denials}

    def _refuse(self, reason: str) -> Decided:
        return self._again("refused", reason, reason)

    def _again(self, verdict: Verdict, reason: str, told: str | None) -> Decided:
        """Count a failure, and try the role again if `budget.failures` allows that."""
        failures = self.state.failures + 1
        if budgets.out_of_failures(self.playbook.budget, failures):
            return self._give_up(verdict, reason, told)
        delay = budgets.backoff_seconds(failures, self.chance) if verdict == "failed" else 0.0
        return replace(self._hold(verdict, reason, told), failures=failures, delay_seconds=delay)

    def _give_up(self, verdict: Verdict, reason: str, told: str | None) -> Decided:
        role, times = self.role, self.playbook.budget.failures
        how = "failed" if verdict == "failed" else "was refused"
        how_often = f" {times} times in a row" if times > 1 else ""
        summary = f"{role.name} {how}{how_often}: {reason}"
        if role.on_failed and not self.state.is_member:
            names = names_for(self.playbook, self.state, role)
            choice = take("on_failed", role.on_failed, self.playbook, names, self.evaluate)
            return choice.decided(self.state, summary, verdict=verdict, reason=reason)
        ending = Ending(Outcome.FAILED, summary)
        return replace(self._hold(verdict, reason, told), failures=times, ending=ending)

    def _wait_for_limit(self, limit: UsageLimit, reason: str, told: str | None) -> Decided:
        """Sleep until a usage limit resets, or pause if that is beyond `budget.wait`."""
        now, waited = self.finished.at, self.state.waited_seconds
        left = self.patience.allowed_seconds - waited - self.state.outage_seconds
        until_reset = limit.resets_at - now if limit.resets_at else 0
        held = self._hold("postponed", reason, told)
        is_costly_to_probe = limit.extra and limit.resets_at is None
        if left >= 1 and until_reset <= left and not is_costly_to_probe:
            seconds = budgets.limit_seconds(limit, now, waited, self.chance)
            return replace(held, delay_seconds=min(seconds, left))
        reset = limit.resets_at if until_reset > 0 else None
        ending = budgets.limit_too_long(reason, reset, self.patience.allowed_seconds)
        return replace(held, ending=ending)

    def _wait_for_outage(self, reason: str, told: str | None) -> Decided:
        """Sleep until the next probe, or pause if the outage has cost too much time or money."""
        paid = self.state.paid_outages + (0 if self.finished.was_turned_away else 1)
        if ending := budgets.cut_off_too_often(self.role, paid, reason):
            return replace(self._hold("failed", reason, told), ending=ending)
        held = self._hold("postponed", reason, told)
        allowed = self.patience.allowed_seconds
        lasted = max(self.state.outage_seconds, self.patience.outage_seconds)
        if (left := allowed - lasted - self.state.waited_seconds) < 1:
            return replace(held, ending=budgets.outage_too_long(reason, allowed))
        return replace(held, delay_seconds=min(budgets.outage_seconds(lasted, self.chance), left))

    def _hold(self, verdict: Verdict, reason: str, told: str | None) -> Decided:
        """Decide to repeat the step, without counting an iteration or a failure."""
        step = replace(self.step, refusal=told or self.step.refusal)
        is_question = verdict == "cut_off" and (self.role.kind == "ask" or self.result.proof)
        question = self.result.output if is_question else ""
        return Decided(
            verdict=verdict,
            reason=reason,
            step=step,
            failures=self.state.failures,
            ending=Ending.caused_by("question", Outcome.PAUSED, question) if question else None,
        )
