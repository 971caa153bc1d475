"""The state of a play, which is nothing but its journal's records, applied in order.

Invariants:
- `apply` needs no playbook, template or plugin, so a changed file cannot rewrite history.
- `started` is set from a spawn's start until it is decided, and `finished` from its result until
  it is decided. With only `started`, it is in flight or was cut off.
- `lanes` is empty unless `started` is a `playbook` or `parallel` role. Each lane is a `State`.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from looppool.rules.conversations import after_turn, continued
from looppool.rules.evidence import Evidence
from looppool.rules.tries import Tries
from looppool.types import records
from looppool.types.outcomes import ChangeSize, Ending, Outcome, PlayResult, Spent
from looppool.types.records import Decided, Record, SpawnFinished, SpawnStarted, Step
from looppool.types.source import Source
from looppool.types.spawns import Answer, Conversation, RoleReply
from looppool.types.tasks import TaskText
from looppool.types.text import shorten

_HISTORY_REPLIES = 50
_HISTORY_CHARS = 2000
_CUT_SHORT = ("postponed", "cut_off")
"""The verdicts on a spawn that did not run its course, and is simply to be made again."""
_LEARNT_BY_MEMBERS = ("vars", "replies", "conversations", "entries", "denied")
"""The mappings to which a member of a `parallel` role may add, for the lane around it."""
_SHARED_WITH_MEMBERS = (*_LEARNT_BY_MEMBERS, "reply", "history", "pooled", "evidence", "tasks")

_Path = tuple["_Path", str] | None
"""Roles as a linked list, latest first, so that adding one takes no longer as a play goes on."""


class PastReply(Struct, frozen=True):
    """An accepted reply, as the `history` of templates holds it."""

    role: str
    marker: str | None
    content: str
    data: Any
    ok: bool


class State(Struct, frozen=True, kw_only=True):
    """The state of one lane. That of the outermost is the play's."""

    # These say where the lane stands.
    vars: dict[str, Any] = {}
    tasks: dict[str, TaskText] = {}
    step: Step | None = None
    started: SpawnStarted | None = None
    finished: SpawnFinished | None = None
    conclusion: Ending | None = None
    """The ending that the routes led to. A merge may yet fail, so `ending` can differ."""
    ending: Ending | None = None

    # These are what its spawns have left.
    reply: RoleReply | None = None
    replies: dict[str, RoleReply] = {}
    history: tuple[PastReply, ...] = ()
    own_path: _Path = None
    conversations: dict[str, Conversation] = {}
    is_starting_over: bool = False
    """True if the latest spawn began a conversation that takes the place of an earlier one."""
    is_asking: bool = False
    answer: Answer | None = None
    evidence: Evidence = Evidence()
    tries: Tries = Tries()

    # These are what its budgets are checked against.
    entries: dict[str, int] = {}
    """How often each role has been entered."""
    failures: int = 0
    """The spawns in a row that failed or were refused."""
    stalled: int = 0
    """The spawns in a row that could have changed a file, and did not."""
    met_fatal: bool = False
    """True if the last spawn failed in a way that no retry, and no other role, can help."""
    denied: dict[str, dict[str, int]] = {}
    """For each role, the `denied` of the decision on its last spawn."""
    own_spent: Spent = Spent()
    written_off: bool = False
    """True once the spawn that was cut off has been counted in `own_spent`."""
    agent_spawns: int = 0
    """The agent spawns of this lane and of all inside it, but for those turned away unpaid."""
    waited_seconds: float = 0.0
    """The time lost to usage limits since a spawn last ran its course."""
    outage_seconds: float = 0.0
    """The time lost to outages since then."""
    paid_outages: int = 0
    """The tries since then that an outage cut off after they had spent something."""
    wait: records.Waiting | None = None
    """The wait that is due before the next spawn."""

    lanes: dict[str, "State"] = {}
    is_member: bool = False
    """True in the lane of a member of a `parallel` role."""
    pooled: bool = False

    # These are kept for the play as a whole, and not in its inner lanes.
    source: Source | None = None
    """The playbook that was last journaled. It is None until the play has begun."""
    configured_vars: dict[str, Any] = {}
    """The variables as the user and the playbook gave them, before any route set one."""
    last_at: float = 0.0
    """The time of the latest record."""
    spawns: int = 0
    notes: tuple[str, ...] = ()
    notes_read: int = 0
    """How many of the notes were in the prompt of a spawn whose reply was accepted."""
    is_tried: bool = False
    """True once the trial of the proof's command has been passed, or waived."""
    branch: str | None = None
    branch_start: str | None = None
    prepared: bool = False
    commit: str | None = None
    verified: records.Verified | None = None
    merge_commit: str | None = None
    published: str | None = None
    conflicts: tuple[str, ...] = ()
    """Every file in which a role was handed a conflict."""
    hand_backs: int = 0
    """How often the work has been handed back since the play was last resumed."""
    summary: str = ""
    """What the agent had said of its work when that was first handed back."""
    size_at_end: ChangeSize | None = None
    undone: records.Undone | None = None

    @property
    def task(self) -> str:
        return str(self.vars.get("task", ""))

    @property
    def message(self) -> str:
        return self.task if self.step is None or self.step.message is None else self.step.message

    @property
    def spent(self) -> Spent:
        """What this lane and its open ones have spent. Of those, only the slowest's time counts."""
        if not self.lanes:
            return self.own_spent
        lanes = [lane.spent for lane in self.lanes.values()]
        return self.own_spent + replace(sum(lanes, Spent()), time=max(s.time for s in lanes))

    @property
    def path(self) -> tuple[str, ...]:
        """The roles of the finished spawns. Lanes count whole and in the order of their listing."""
        roles = []
        link = self.own_path
        while link:
            link, role = link
            roles.append(role)
        return (*reversed(roles), *(() if self.finished else self.paths_of_lanes()))

    def paths_of_lanes(self) -> Iterable[str]:
        return (role for lane in self.lanes.values() for role in lane.path)

    def result(self, play_id: str) -> PlayResult:
        is_completed = self.ending and self.ending.outcome is Outcome.COMPLETED
        graded = self.evidence.graded if is_completed else None
        is_merged = self.merge_commit is not None and not self.undone
        return PlayResult(
            id=play_id,
            ending=self.ending,
            path=self.path,
            spent=self.spent,
            branch=self.branch,
            merged=is_merged,
            commit=self.merge_commit if is_merged else None,
            size=self._size(graded),
            published=self.published,
            proof=graded.proof if graded else None,
            metric=self.tries.final if is_completed else None,
        )

    def _size(self, graded: records.Graded | None) -> ChangeSize | None:
        """The size of the play's change. A verified commit counts once no merge of it is due."""
        if self.undone:
            return None
        if verified := self.verified:
            is_merge_due = verified.base and verified.size.files and not self.merge_commit
            if not is_merge_due:
                return verified.size
        return graded.size if graded else self.size_at_end

    @property
    def is_resumable(self) -> bool:
        return not self.ending or self.ending.outcome.resumable

    @property
    def is_stuck(self) -> bool:
        return self.met_fatal or any(lane.is_stuck for lane in self.lanes.values())

    def iteration(self, role: str) -> int:
        """The number of the iteration that a role is in, or is about to enter."""
        entering = self.step is not None and self.step.role == role and not self.step.again
        return self.entries.get(role, 0) + (1 if entering else 0)

    def lane(self, path: tuple[str, ...]) -> "State":
        return reduce(lambda state, name: state.lanes[name], path, self)

    def questions(self, path: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
        """The lanes that are held up by a question that nobody has answered."""
        inner = [p for name, lane in self.lanes.items() for p in lane.questions((*path, name))]
        return [path, *inner] if self.is_asking else inner


def apply(state: State, record: Record) -> State:
    """The state of a play after one more record of its journal."""
    if isinstance(record, records.Undone):  # it comes after the run, and adds nothing to its time
        ending = Ending(Outcome.ABORTED, record.how, cause="undo")
        return replace(_write_off(state), ending=ending, undone=record, is_asking=False)
    state = replace(state, last_at=record.at or state.last_at)
    if isinstance(record, SpawnStarted):
        state = replace(state, spawns=max(state.spawns, record.spawn))
    elif isinstance(record, Decided) and record.verdict == "accepted" and state.notes:
        started = state.lane(record.lane).started
        state = replace(state, notes_read=max(state.notes_read, started.notes if started else 0))
    return _apply_in(state, record.lane, record)


def _apply_in(state: State, lane: tuple[str, ...], record: Record) -> State:
    """Hand a record down to its lane. Stalls and agent spawns count in each lane on the way."""
    if isinstance(record, Decided) and record.verdict not in _CUT_SHORT:
        state = _count_stall(state, state.lane(lane).finished)
    elif isinstance(record, SpawnStarted) and record.kind == "agent":
        state = replace(state, agent_spawns=state.agent_spawns + 1)
    elif isinstance(record, SpawnFinished) and record.was_turned_away:
        state = replace(state, agent_spawns=state.agent_spawns - 1)
    if not lane:
        return _apply_here(state, record)
    name = lane[0]
    if isinstance(record, records.Opened) and len(lane) == 1:
        inner = _open(state, record)
    else:
        inner = _apply_in(state.lanes[name], lane[1:], record)
    return replace(state, lanes={**state.lanes, name: inner})


def _apply_here(state: State, record: Record) -> State:
    match record:
        case SpawnStarted():
            return _start(state, record)
        case SpawnFinished():
            return _finish(state, record)
        case Decided():
            return _follow(_close_lanes(state), record)
        case records.Settled():
            return _settle(state, record)
        case records.Measured():
            return replace(state, tries=replace(state.tries, final=record.final))
        case records.Configured():
            return replace(
                state,
                source=record.source,
                vars=state.vars | record.vars,
                configured_vars=state.configured_vars | record.vars,
                pooled=record.pooled,
                tasks=state.tasks | _tasks_of(record),
            )
        case records.Resumed():
            return _resume(_move(state) if record.moved else state, record.at)
        case records.Connected():
            return _converse(state, record.role, record.session_id, 0.0)
        case records.Told():
            return replace(state, notes=(*state.notes, record.text))
        case records.Answered():
            return replace(state, answer=record.answer)
        case records.Tried(stage=stage):
            is_tried = stage in ("passed", "waived")
            return replace(state, is_tried=is_tried, is_asking=stage == "failed", answer=None)
        case records.Graded():
            return replace(state, evidence=replace(state.evidence, graded=record, commit=None))
        case records.Branched():
            branch, start = record.branch, state.branch_start or record.start
            return replace(state, branch=branch, branch_start=start, prepared=False, commit=None)
        case records.Prepared():
            return replace(state, prepared=True)
        case records.Committed(commit=commit):
            return replace(state, commit=commit, evidence=state.evidence.after_commit(commit))
        case records.HandedBack():
            return _hand_back(state, record)
        case records.Verified():
            return replace(state, verified=record)
        case records.Merged():
            return replace(state, merge_commit=record.commit)
        case records.Published():
            return replace(state, published=record.output)
        case records.Ended():
            return replace(_write_off(state), ending=record.ending, size_at_end=record.size)
    return state


def _tasks_of(record: records.Configured) -> dict[str, TaskText]:
    return {name: TaskText.of(record.vars[name], task) for name, task in record.tasks.items()}


def _settle(state: State, record: records.Settled) -> State:
    evidence = state.evidence
    if record.action == "revert":
        evidence = evidence.after_revert(state.tries.evidence)
    last_reply = state.history[-1] if state.history else None
    tries = state.tries.settled(record, evidence, last_reply)
    return replace(state, evidence=evidence, tries=tries)


def _hand_back(state: State, record: records.HandedBack) -> State:
    return replace(
        state,
        commit=None,
        verified=None,
        branch_start=record.start or state.branch_start,
        conflicts=tuple(dict.fromkeys((*state.conflicts, *record.conflicts))),
        hand_backs=state.hand_backs + 1,
        summary=state.summary or record.summary,
        tries=replace(state.tries.after_move() if record.start else state.tries, final=None),
    )


def _open(outer: State, record: records.Opened) -> State:
    """An inner playbook's lane begins afresh, and a member's with what the outer lane knows."""
    if record.member is None:
        entry = outer.started.spawn if outer.started else 0
        evidence = Evidence(start=record.snapshot, entry=entry)
        return State(vars=record.vars, pooled=outer.pooled, evidence=evidence)
    shared = {field: getattr(outer, field) for field in _SHARED_WITH_MEMBERS}
    return State(step=record.member, is_member=True, **shared)


def _close_lanes(state: State) -> State:
    """Take over what the lanes spent, and what the members of a `parallel` role learnt."""
    if not state.lanes:
        return state
    members = [lane for lane in state.lanes.values() if lane.is_member]
    learnt: dict[str, Any] = {
        field: _with_changes(getattr(state, field), [getattr(lane, field) for lane in members])
        for field in _LEARNT_BY_MEMBERS
    }
    # A member's lane begins with the outer history, and ends at its first accepted reply.
    votes = (lane.history[-1] for lane in members if lane.history is not state.history)
    history = (*state.history, *votes)[-_HISTORY_REPLIES:]
    evidence = state.evidence
    for lane in state.lanes.values():
        evidence = evidence.after_lane(lane.evidence, is_member=lane.is_member)
    return replace(
        state, own_spent=state.spent, lanes={}, history=history, evidence=evidence, **learnt
    )


def _with_changes(before: dict[str, Any], copies: list[dict[str, Any]]) -> dict[str, Any]:
    """A mapping, with all that was added to its copies or changed in them."""
    return before | {
        key: value
        for copy in copies
        for key, value in copy.items()
        if key not in before or before[key] != value
    }


def _start(state: State, record: SpawnStarted) -> State:
    assert state.step, "a spawn follows a decision"
    return replace(
        state,
        started=record,
        step=replace(state.step, again=True),
        entries={**state.entries, record.role: record.iteration},
        wait=None,
        commit=None,
        is_asking=record.kind == "ask",
        is_starting_over=False,
        written_off=False,
    )


def _finish(state: State, record: SpawnFinished) -> State:
    result = record.result
    if result.session_id:
        state = _converse(state, record.role, result.session_id, result.cost_usd or 0.0)
    if (known := state.conversations.get(record.role)) and state.started:
        known = after_turn(known, state.started.prompt, record, state.is_starting_over)
        state = replace(state, conversations={**state.conversations, record.role: known})
    if result.proof:  # the result of a proof is marked as interrupted if it asks a question
        evidence = state.evidence.after_spawn(record)
        state = replace(state, evidence=evidence, answer=None, is_asking=result.interrupted)
    if not result.interrupted:
        path = state.own_path
        for role in (*state.paths_of_lanes(), record.role):
            path = path, role
        state = replace(state, answer=None, is_asking=False, own_path=path)
    spent = state.own_spent + record.spent
    return replace(state, finished=record, own_spent=spent, tries=state.tries.after_spawn(record))


def _converse(state: State, role: str, session_id: str, cost_usd: float) -> State:
    known = state.conversations.get(role)
    prompt = state.started.prompt if state.started else ""
    conversation = continued(known, session_id, prompt, cost_usd)
    is_replaced = known is not None and known.id != session_id
    return replace(
        state,
        conversations={**state.conversations, role: conversation},
        is_starting_over=state.is_starting_over or is_replaced,
    )


def _follow(state: State, record: Decided) -> State:
    if state.finished and record.verdict not in _CUT_SHORT:
        state = _count(state, state.finished, record)
    if state.evidence.graded and record.step:  # its work was handed back
        state = replace(state, evidence=replace(state.evidence, graded=None))
    if record.files:
        state = replace(state, tries=replace(state.tries, due=record.files))
    return replace(
        _note_wait(state, record),
        vars=state.vars | record.vars if record.vars else state.vars,
        step=record.step,
        conclusion=record.ending,
        met_fatal=bool(state.finished and state.finished.result.fatal and record.ending),
        started=None,
        finished=None,
        failures=record.failures,
    )


def _note_wait(state: State, record: Decided) -> State:
    """Note the wait that a decision asks for: a back-off, a usage limit or an outage."""
    if not (seconds := record.delay_seconds):
        return replace(state, wait=None)
    wait = records.Waiting(until=record.at + seconds, reason=record.reason or "")
    if record.verdict != "postponed":
        return replace(state, wait=wait)
    finished = state.finished
    if not finished or finished.result.limit or not finished.result.outage:
        waited = state.waited_seconds + seconds
        return replace(state, wait=replace(wait, limit=True), waited_seconds=waited)
    lasted = state.outage_seconds + seconds
    if state.outage_seconds:
        # Each further try counts whole, or a spawn that works and then fails could go on for days.
        lasted += finished.seconds
    paid = state.paid_outages + (0 if finished.was_turned_away else 1)
    return replace(state, wait=replace(wait, outage=True), outage_seconds=lasted, paid_outages=paid)


def _count(state: State, finished: SpawnFinished, record: Decided) -> State:
    """Note a spawn that ran its course."""
    role, result = finished.role, finished.result
    if record.verdict == "accepted":
        reply = RoleReply.of(result, record.marker, record.content, record.data)
        past = PastReply(
            role, reply.marker, shorten(reply.content, _HISTORY_CHARS), reply.data, reply.ok
        )
        history = (*state.history, past)[-_HISTORY_REPLIES:]
        state = replace(state, reply=reply, replies={**state.replies, role: reply}, history=history)
    denied = {**state.denied, role: record.denied}
    return replace(state, denied=denied, waited_seconds=0.0, outage_seconds=0.0, paid_outages=0)


def _count_stall(state: State, finished: SpawnFinished | None) -> State:
    if finished is None or finished.stalled is None:
        return state
    return replace(state, stalled=state.stalled + 1 if finished.stalled else 0)


def _write_off(state: State) -> State:
    """An agent's spawn that will never report was still paid for, at a cost that is unknown."""
    state = replace(state, lanes={name: _write_off(lane) for name, lane in state.lanes.items()})
    lost = state.started and state.started.kind == "agent" and not state.finished
    if not lost or state.written_off:
        return state
    unknown = Spent(unpriced=1, uncounted=1)
    return replace(state, own_spent=state.own_spent + unknown, written_off=True)


def _move(state: State) -> State:
    """Forget the last machine's folders and conversations. A lost conversation has no id."""
    return replace(
        state,
        lanes={name: _move(lane) for name, lane in state.lanes.items()},
        conversations={role: replace(c, id="") for role, c in state.conversations.items()},
        started=state.started and replace(state.started, cwd=None),
    )


def _resume(state: State, now: float) -> State:
    """Clear the ending, and each count of things in a row that could end the play again at once."""
    final = state.conclusion and state.conclusion.outcome in (Outcome.COMPLETED, Outcome.ABORTED)
    unslept = max(state.wait.until - now, 0) if state.wait and state.wait.limit else 0
    return replace(
        _write_off(state),
        lanes={name: _resume(lane, now) for name, lane in state.lanes.items()},
        conclusion=state.conclusion if final else None,
        ending=None,
        failures=0,
        stalled=0,
        tries=replace(state.tries, misses=0),
        size_at_end=None,
        hand_backs=0,
        met_fatal=False,
        denied={},
        wait=None,
        waited_seconds=max(state.waited_seconds - unslept, 0),
        outage_seconds=0.0,
        paid_outages=0,
    )
