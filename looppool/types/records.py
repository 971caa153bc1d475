"""The records of a journal. Their fields and defaults are a stored format: see `FORMAT`."""

import re
from typing import Any, Literal

from msgspec import Struct

from looppool.types.outcomes import ChangeSize, Ending, Spent
from looppool.types.playbook import Budget, FilesAction, Kind
from looppool.types.proof import Findings
from looppool.types.runs import FORMAT as FORMAT
from looppool.types.source import Source
from looppool.types.spawns import Answer, SpawnResult
from looppool.types.tasks import Task
from looppool.types.tries import Measurement, Try

Verdict = Literal["accepted", "refused", "failed", "postponed", "cut_off", "routed"]
"""`postponed` means a usage limit or an outage. `routed` follows no spawn, as for `start`."""


def _tag(name: str) -> str:
    return re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=_tag):
    """The base of all records. Later releases may add kinds, so ignore those you do not know."""

    v: int = 0
    at: float = 0.0
    """The time in epoch seconds. The journal sets this and `v`, the format's version."""
    lane: tuple[str, ...] = ()
    """The lane that the record belongs to (see `Opened`). It is empty for the play's own roles."""


class Step(Struct, frozen=True, omit_defaults=True):
    """The spawn that comes next."""

    role: str
    message: str | None = None
    """The message for the role. None means the task."""
    again: bool = False
    """True if the role is being tried again, which does not count as an iteration."""
    refusal: str | None = None
    """Why the role's last reply was refused."""
    passed: tuple[str, ...] = ()
    """The exhausted roles whose `on_exhausted` routes led to this step."""
    is_notice: bool = False
    """True if the message is looppool's own, which an agent gets even if its prompt omits it."""
    completes: bool = False
    """True if a proof role is entered on the way to `complete`, whose message this step has."""


class Configured(Record, frozen=True, kw_only=True):
    """The playbook that applies from here on. It comes first, and after `--set` or `--reload`."""

    source: Source
    vars: dict[str, Any]
    budget: Budget
    base_commit: str | None = None
    pooled: bool = False
    """True if the playbook has a matrix."""
    tasks: dict[str, Task] = {}
    """The play's task, under the variable that names it. Only the first such record has it."""


class Resumed(Record, frozen=True, kw_only=True):
    moved: bool = False
    """True if the play moved to another machine, which has none of its conversations."""


class Opened(Record, frozen=True, kw_only=True):
    """A lane begins: a `playbook` role's playbook, or one member of a `parallel` role."""

    vars: dict[str, Any] = {}
    member: Step | None = None
    snapshot: str | None = None
    """The id of the files that the playbook's proof, if it has one, takes for the start."""


class SpawnStarted(Record, frozen=True, kw_only=True):
    spawn: int
    role: str
    kind: Kind
    iteration: int
    max_iterations: int
    prompt: str = ""
    agent: str | None = None
    session: str | None = None
    cwd: str | None = None
    todos: tuple[str, ...] | None = None
    notes: int = 0
    """How many of the play's notes have been given to an agent, counting this spawn's."""
    snapshot: str | None = None
    """The id of the play's files as they were just before the spawn."""


class Connected(Record, frozen=True, kw_only=True):
    """A spawn's conversation has an id."""

    role: str
    session_id: str


class SpawnFinished(Record, frozen=True, kw_only=True):
    spawn: int
    role: str
    kind: Kind
    result: SpawnResult
    seconds: float = 0.0
    """The time that it worked, which leaves out an agent's retries of its service."""
    stalled: bool | None = None
    """True if the spawn changed no file. Set only under `budget.stall`, if the agent may write."""
    snapshot: str | None = None
    """The id of the play's files as the spawn left them."""

    @property
    def spent(self) -> Spent:
        """What this spawn cost. Nested spawns have their own records, and asking is not work."""
        if self.kind not in ("agent", "run"):
            return Spent()
        cost, tokens, billed = self.result.cost_usd, self.result.tokens, self.kind == "agent"
        unknown = int(billed and cost is None), int(billed and tokens is None)
        return Spent(cost or 0.0, tokens or 0, self.seconds, *unknown)

    @property
    def was_turned_away(self) -> bool:
        """True for an agent that met a usage limit or an outage before it had spent anything."""
        result = self.result
        is_held_up = self.kind == "agent" and not result.ok and bool(result.limit or result.outage)
        return is_held_up and not (result.cost_usd or result.tokens or result.tool_history)


class Decided(Record, frozen=True, kw_only=True):
    """What happens next. If there is both a `step` and an `ending`, `resume` takes the step."""

    verdict: Verdict
    role: str | None = None
    spawn: int | None = None
    marker: str | None = None
    content: str = ""
    data: Any = None
    route: str | None = None
    """The marker or key whose route was taken."""
    branch: int = 0
    """The index of the route's entry that was taken."""
    vars: dict[str, Any] = {}
    step: Step | None = None
    ending: Ending | None = None
    reason: str | None = None
    """Why the reply was not accepted."""
    warnings: tuple[str, ...] = ()
    failures: int = 0
    """The number of failed or refused spawns in a row, after this decision."""
    denied: dict[str, int] = {}
    """For each tool, how many of the role's spawns in a row were denied it and did nothing."""
    delay_seconds: float = 0.0
    snapshot: str | None = None
    """The id of the play's files after a plugin refused the reply, and perhaps put some back."""
    files: FilesAction | None = None
    """What is to be done with the files before the next step. `Settled` follows."""


class Settled(Record, frozen=True, kw_only=True):
    """A route's `files` has been carried out."""

    action: FilesAction
    spawn: int = 0
    """The number of the latest spawn."""
    attempt: Try | None = None
    """The try that this ends, if there was one."""
    standing: Measurement | None = None
    """Its `best` is the number of the files that are kept from here on."""
    tree: str | None = None
    """The id of the files that `keep` has noted."""
    removed: str | None = None
    """The id of the files just before a `revert`."""
    snapshot: str | None = None


class Measuring(Record, frozen=True, kw_only=True):
    """A completed play's files are about to be measured against its start."""


class Measured(Record, frozen=True, kw_only=True):
    final: Measurement


class Waiting(Record, frozen=True, kw_only=True):
    until: float
    reason: str
    limit: bool = False
    """True if the wait is for a usage limit."""
    outage: bool = False
    """True if it is for an outage. With neither, it is a back-off after a failure."""


class Told(Record, frozen=True, kw_only=True):
    text: str


class Answered(Record, frozen=True, kw_only=True):
    answer: Answer


class Warned(Record, frozen=True, kw_only=True):
    text: str


class Tried(Record, frozen=True, kw_only=True):
    """A step in the trial of a proof's command, which is made before any agent is paid."""

    command: str
    stage: Literal["begun", "failed", "passed", "waived"]


class Graded(Record, frozen=True, kw_only=True):
    """The play's routes have led to `complete`, and its proof has nothing more to ask."""

    proof: Findings
    size: ChangeSize | None = None
    """The size of the play's change, unless it has a worktree or is outside git."""


class Branched(Record, frozen=True, kw_only=True):
    """The play has a worktree."""

    branch: str
    folder: str
    start: str | None = None
    """The commit that the branch was made from, if it is new."""


class Prepared(Record, frozen=True, kw_only=True):
    """`workspace.setup` has run in the worktree."""


class Committed(Record, frozen=True, kw_only=True):
    """All of the play's work is on its branch, so its worktree can safely be removed."""

    commit: str


class HandedBack(Record, frozen=True, kw_only=True):
    """The play's work could not land as it was, and is uncommitted again for a role to mend."""

    reason: str
    conflicts: tuple[str, ...] = ()
    """The files that conflict, from the top of the worktree."""
    start: str | None = None
    """The commit that the play's branch now begins at, if that has changed."""
    summary: str = ""
    """What the agent had said of its work, which the commit is still to tell."""


class Verified(Record, frozen=True, kw_only=True):
    """A commit has passed `workspace.verify`, or there is no such command."""

    commit: str
    size: ChangeSize
    base: str | None = None
    """The tip of the run's branch, which is about to be moved from there to `commit`."""


class Merged(Record, frozen=True, kw_only=True):
    commit: str
    into: str


class Published(Record, frozen=True, kw_only=True):
    output: str
    """The last line that `workspace.publish` printed."""


class Ended(Record, frozen=True, kw_only=True):
    ending: Ending
    size: ChangeSize | None = None
    """The size of the change so far, if the play did not complete and has made one."""


class Undone(Record, frozen=True, kw_only=True):
    """`looppool undo` has taken the play's work out. The play cannot be resumed."""

    how: str
    """A sentence for people, which says where it was taken from."""
    commit: str | None = None
    """The commit that reverts it, if one was made."""
    saved: str | None = None
    """The patch that brings back what was removed, from the play's folder in the run."""


AnyRecord = (
    Configured
    | Resumed
    | Opened
    | SpawnStarted
    | Connected
    | SpawnFinished
    | Decided
    | Settled
    | Measuring
    | Measured
    | Waiting
    | Told
    | Answered
    | Warned
    | Tried
    | Graded
    | Branched
    | Prepared
    | Committed
    | HandedBack
    | Verified
    | Merged
    | Published
    | Ended
    | Undone
)
