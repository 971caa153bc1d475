"""One play's `replies` and `expect`."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from looppool import Ending, Outcome, SpawnResult, Spent, StoredRun
from looppool.errors import StorageError
from looppool.playbook import graph
from looppool.rules import budgets
from looppool.rules.state import State
from looppool.types.playbook import CONTAINER_KINDS, Playbook
from looppool.types.records import Record, Resumed, SpawnFinished, Step
from looppool.views.history import FullHistory, Spawn
from looppool.views.recorder import files
from looppool.workspace.change_log import Changed, net

_REASON_CHARS = 80
_MAY_BE_FALSY = ("data", "exit_code", "usage_limit")
"""These keys of a reply say something even if they are 0 or empty. The others are then left out."""


class RecordedPlay:
    """A play, as a case can play it again.

    A case has no resume, so the spawns that only led to one are dropped. It has no Ctrl-C and no
    clock either, so a play that those stopped is interrupted at the spawn that was to come next.
    """

    def __init__(self, run: StoredRun, history: FullHistory, playbook: Playbook) -> None:
        if history.damage:
            raise StorageError(history.damage)
        self.id = history.id
        self.history = history
        self.log = history.changes()
        self._playbook = playbook
        self._dropped = _dead_ends(history)
        if self._dropped:
            history = FullHistory.read_through(self._interrupt_if_dropped, run, self.id)
        self._state = state = history.state
        self._ending = state.ending or Ending(Outcome.INTERRUPTED, "")
        self._next = list(_next_roles(state, playbook, "")) if self._was_stopped() else []
        """The roles at which the case is interrupted."""
        section, _, key = self._ending.cause.partition(".")
        self.failed_in = key if section == "workspace" else None
        """The key under `workspace`, such as `verify`, whose command ended the play."""

    def _interrupt_if_dropped(self, record: Record) -> Record:
        """Take a dropped spawn out of the play's path, which has no interrupted spawns."""
        if isinstance(record, SpawnFinished) and record.spawn in self._dropped:
            return replace(record, result=replace(record.result, interrupted=True))
        return record

    def _was_stopped(self) -> bool:
        """True if a person, the clock or a limit of the whole run ended it. A case has none."""
        state, budget, outcome = self._state, self._playbook.budget, self._ending.outcome
        if outcome is Outcome.EXHAUSTED:
            timeless = replace(state.spent, time=0.0)
            overspent = budgets.overspent(budget, timeless, for_agent=True)
            overspent = overspent or budgets.out_of_spawns(budget, state.agent_spawns)
            return not (overspent or budgets.stalled(budget, state.stalled))
        # A trial and a disputed proof ask a person too, but a case has only `ask` roles.
        spawns = self.history.spawns
        is_asked = state.questions() and spawns and spawns[-1].started.kind != "run"
        return outcome is Outcome.INTERRUPTED or (outcome is Outcome.PAUSED and not is_asked)

    @property
    def went_through_the_gate(self) -> bool:
        """True if a proof role was entered on the way to `complete`. A case then needs a grade."""
        return any(decided.route == "proof" for _, decided in self.history.decisions)

    @property
    def stops_the_run(self) -> bool:
        """True if no other play of the case could start after this one."""
        last = self.history.spawns[-1].finished if self.history.spawns else None
        result = last.result if last else SpawnResult()
        is_account_problem = bool(result.limit or result.outage or result.fatal)
        return bool(self._next) or (is_account_problem and self._ending.outcome is Outcome.PAUSED)

    @property
    def _expected(self) -> Ending:
        """The ending that the case will come to."""
        if self._next:
            return Ending(Outcome.INTERRUPTED, "")
        if self.failed_in:
            return Ending(Outcome.FAILED, f"workspace.{self.failed_in} failed")
        if self._state.conclusion:
            return self._state.conclusion
        if self._ending.outcome is Outcome.FAILED:
            return Ending(Outcome.FAILED, "")  # its reason names places on this machine
        return self._ending

    @property
    def notes(self) -> Iterator[str]:
        ending, expected = self._ending, self._expected
        how = f"{ending.outcome} ({_opening(ending.reason) or 'it had not ended'})"
        if self._dropped:
            spawns = ", ".join(map(str, sorted(self._dropped)))
            yield f"It was resumed. Left out, since they led nowhere: spawns {spawns}."
        if len(self.history.configured) > 1:
            yield "Its playbook was changed on the way. The case plays by the last rules."
        if expected.outcome is not ending.outcome:
            yield f"It was {how}, which no case can bring about. Here it is {expected.outcome}."
        elif not (expected.reason or self._state.conclusion or self._next):
            yield f"It {how} outside its routes. The case passes only if that happens again."
        if len(self._next) > 1:
            yield "It was cut off inside a parallel role, so the case may not always pass."
        if self.log.lost or (self.history.spawns and not self.log.began):
            yield f"Changes to files are missing: {self.log.lost or 'it was not played in git'}."

    def keys(self) -> dict[str, Any]:
        """Return the play's `replies` and `expect`."""
        ending = self._expected
        expect = {"outcome": str(ending.outcome), "path": list(self._state.path)}
        if reason := _opening(ending.reason):
            expect["reason"] = reason
        if self.went_through_the_gate:  # scripted replies are taken at their word
            is_completed = ending.outcome is Outcome.COMPLETED
            expect["grade"] = "checked" if is_completed else "unproved"
        replies: dict[str, list[Any]] = {}
        for name, reply in self._replies():
            is_plain = reply.keys() <= {"text"}
            replies.setdefault(name, []).append(reply.get("text", "") if is_plain else reply)
        return {"replies": replies, "expect": expect} if replies else {"expect": expect}

    def _replies(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each reply after its role's name.

        If a spawn is left out, the next one gets what it wrote and what it spent.
        """
        changes: dict[int, list[Changed]] = {}
        for changed in self.log.changes:
            changes.setdefault(changed.spawn, []).append(changed)
        carried: list[Changed] = []
        owed = Spent()
        for spawn in self.history.spawns:
            own = changes.get(spawn.number, [])
            finished = spawn.finished
            owed += spawn.spent
            is_left_out = spawn.started.kind in CONTAINER_KINDS or spawn.number in self._dropped
            if is_left_out or not finished or finished.result.interrupted:
                carried += own
                continue
            written = net([*carried, *(c for c in own if c.moment in ("before", "during"))])
            reply = _reply(finished.result, spawn)
            reply |= {"write": files.written(written, self.log, spawn.number)}
            reply |= {"cost": owed.cost, "tokens": owed.tokens}
            carried, owed = [], Spent()
            kept = {key: value for key, value in reply.items() if value or key in _MAY_BE_FALSY}
            yield spawn.name.replace("/", "."), kept
        for name in self._next:
            yield name, {"interrupted": True}


def _reply(result: SpawnResult, spawn: Spawn) -> dict[str, Any]:
    reply: dict[str, Any] = {"text": result.output}
    if result.data is not None:
        reply["data"] = result.data
    if not result.timed_out and (result.exit_code or result.error):
        reply["exit_code"] = result.exit_code
    if spawn.started.kind != "run" or result.error != f"exit code {result.exit_code}":
        reply["error"] = result.error
    if result.limit and not result.ok:
        resets_at = result.limit.resets_at
        reply["usage_limit"] = max(round(resets_at - spawn.ended_at), 0) if resets_at else True
    denied = [denial.rule or denial.tool for denial in result.denials]
    reply |= {key: getattr(result, key) for key in ("fatal", "outage", "broken", "declined")}
    return reply | {"timeout": result.timed_out, "denied": denied}


def _dead_ends(history: FullHistory) -> set[int]:
    """Find the spawns that got nowhere just before a resume. They would end a case early."""
    resumes = [(resumed.at, None) for resumed in history.asides(Resumed)]
    judged = [(spawn.decided.at, spawn) for spawn in history.spawns if spawn.decided]
    found: set[int] = set()
    in_a_row: dict[tuple[str, ...], list[int]] = {}  # each lane's spawns since it last moved on
    for _, spawn in sorted([*resumes, *judged], key=lambda event: event[0]):
        if spawn is None:
            found.update(*in_a_row.values())
            continue
        lane, decided = spawn.started.lane, spawn.decided
        assert decided
        moved_on = decided.verdict == "accepted" or decided.route == "on_failed"
        needs_a_resume = decided.ending and decided.ending.outcome.resumable
        if spawn.started.kind in CONTAINER_KINDS or (moved_on and not needs_a_resume):
            # The lane got somewhere, so the spawns before this one, in it or inside it, count.
            in_a_row = {at: row for at, row in in_a_row.items() if at[: len(lane)] != lane}
        elif decided.verdict != "cut_off":
            in_a_row.setdefault(lane, []).append(spawn.number)
    return found


def _next_roles(state: State, playbook: Playbook, prefix: str) -> Iterator[str]:
    """Yield the roles that would have been spawned next, as a case names them."""
    if state.conclusion:
        return
    name = state.step.role if state.step else next(graph.edges(playbook)).to
    if (role := playbook.roles.get(name or "")) is None:
        return
    for member in role.parallel or ():
        yield from _next_roles(state.lanes.get(member, State(step=Step(member))), playbook, prefix)
    if child := playbook.children.get(role.playbook or ""):
        yield from _next_roles(state.lanes.get(role.name, State()), child, f"{prefix}{name}.")
    elif not role.parallel:
        yield prefix + role.name


def _opening(reason: str) -> str:
    """Keep enough of a reason to know it by. Its brackets may hold a time or a path."""
    line = reason.strip().partition("\n")[0].partition(" (")[0]
    return line if len(line) <= _REASON_CHARS else line[:_REASON_CHARS].rsplit(" ", 1)[0]
