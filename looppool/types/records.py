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
    """The version of the stored format. The journal sets it."""
    at: float = 0.0
    """The time in epoch seconds. The journal sets it."""
    lane: tuple[str, ...] = ()
    """The lane that the record belongs to (see `Opened`). It is empty for the play's own roles."""


class Step(Struct, frozen=True, omit_defaults=True):
    """The spawn that comes next."""

    role: str
    """The role to spawn."""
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
    """The playbook as it was written, with its templates."""
    vars: dict[str, Any]
    """The variables that are new or have changed since the last such record."""
    budget: Budget
    """The play's limits."""
    base_commit: str | None = None
    """The commit that the run began at, or None if there was none."""
    pooled: bool = False
    """True if the playbook has a matrix."""
    tasks: dict[str, Task] = {}
    """The play's task, under the variable that names it. Only the first such record has it."""


class Resumed(Record, frozen=True, kw_only=True):
    """A later runner has taken the play up."""

    moved: bool = False
    """True if the play moved to another machine, which has none of its conversations."""


class Opened(Record, frozen=True, kw_only=True):
    """A lane begins: a `playbook` role's playbook, or one member of a `parallel` role."""

    vars: dict[str, Any] = {}
    """The variables of a `playbook` role's playbook."""
    member: Step | None = None
    """The spawn that a member of a `parallel` role is to make."""
    snapshot: str | None = None
    """The id of the files that the playbook's proof, if it has one, takes for the start."""


class SpawnStarted(Record, frozen=True, kw_only=True):
    """A spawn is about to be made."""

    spawn: int
    """The spawn's number within its play, counted from 1."""
    role: str
    """The role's name."""
    kind: Kind
    """The role's kind."""
    iteration: int
    """How often the play has entered this role, counted from 1."""
    max_iterations: int
    """The cap on `iteration`."""
    prompt: str = ""
    """The prompt, the question or the command."""
    agent: str | None = None
    """The agent's name, or None if the role is no agent."""
    session: str | None = None
    """The role's `session`, or None if the role is no agent."""
    cwd: str | None = None
    """The folder that the spawn works in."""
    todos: tuple[str, ...] | None = None
    """The role's `todos`, for the live view."""
    notes: int = 0
    """How many of the play's notes have been given to an agent, counting this spawn's."""
    snapshot: str | None = None
    """The id of the play's files as they were just before the spawn."""


class Connected(Record, frozen=True, kw_only=True):
    """A spawn's conversation has an id."""

    role: str
    """The role whose conversation it is."""
    session_id: str
    """The agent's id for the conversation."""


class SpawnFinished(Record, frozen=True, kw_only=True):
    """A spawn has ended, even if by failing."""

    spawn: int
    """The spawn's number."""
    role: str
    """The role's name."""
    kind: Kind
    """The role's kind."""
    result: SpawnResult
    """What came of the spawn."""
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
        result = self.result
        is_agent = self.kind == "agent"
        return Spent(
            cost=result.cost_usd or 0.0,
            tokens=result.tokens or 0,
            time=self.seconds,
            unpriced=int(is_agent and result.cost_usd is None),
            uncounted=int(is_agent and result.tokens is None),
        )

    @property
    def was_turned_away(self) -> bool:
        """True for an agent that met a usage limit or an outage before it had spent anything."""
        result = self.result
        is_held_up = self.kind == "agent" and not result.ok and bool(result.limit or result.outage)
        return is_held_up and not (result.cost_usd or result.tokens or result.tool_history)


class Decided(Record, frozen=True, kw_only=True):
    """What happens next. If there is both a `step` and an `ending`, `resume` takes the step."""

    verdict: Verdict
    """What became of the reply.

    `postponed` is for a limit or an outage, `cut_off` for an interrupt, and `routed` for no spawn.
    """
    role: str | None = None
    """The role whose reply or route this is about. It is None for `start`."""
    spawn: int | None = None
    """The number of the spawn, or None if the decision follows no spawn."""
    marker: str | None = None
    """The marker that the reply gave, if any."""
    content: str = ""
    """The reply's text, without its marker."""
    data: Any = None
    """The reply's structured data, if it has any."""
    route: str | None = None
    """The marker or key whose route was taken."""
    branch: int = 0
    """The index of the route's entry that was taken."""
    vars: dict[str, Any] = {}
    """The variables that the route has set."""
    step: Step | None = None
    """The spawn that comes next, if any."""
    ending: Ending | None = None
    """How the play or the lane ends, if it does."""
    reason: str | None = None
    """Why the reply was not accepted."""
    warnings: tuple[str, ...] = ()
    """The warnings to show, such as the route's `warn`."""
    failures: int = 0
    """The number of failed or refused spawns in a row, after this decision."""
    denied: dict[str, int] = {}
    """For each tool, how many of the role's spawns in a row were denied it and did nothing."""
    delay_seconds: float = 0.0
    """How long to wait before the next step."""
    snapshot: str | None = None
    """The id of the play's files after a plugin refused the reply, and perhaps put some back."""
    files: FilesAction | None = None
    """What is to be done with the files before the next step. `Settled` follows."""


class Settled(Record, frozen=True, kw_only=True):
    """A route's `files` has been carried out."""

    action: FilesAction
    """What was done with the files."""
    spawn: int = 0
    """The number of the latest spawn."""
    attempt: Try | None = None
    """The try that this ends, if there was one."""
    standing: Measurement | None = None
    """The measurement whose `best` is the number of the files that are kept from here on."""
    tree: str | None = None
    """The id of the files that `keep` has noted."""
    removed: str | None = None
    """The id of the files just before a `revert`."""
    snapshot: str | None = None
    """The id of the play's files afterwards."""


class Measuring(Record, frozen=True, kw_only=True):
    """A completed play's files are about to be measured against its start."""


class Measured(Record, frozen=True, kw_only=True):
    """A completed play's files have been measured against its start."""

    final: Measurement
    """The result."""


class Waiting(Record, frozen=True, kw_only=True):
    """The play waits before its next spawn."""

    until: float
    """The end of the wait, in epoch seconds."""
    reason: str
    """What it waits for, in words."""
    limit: bool = False
    """True if the wait is for a usage limit."""
    outage: bool = False
    """True if it is for an outage. With neither, it is a back-off after a failure."""


class Told(Record, frozen=True, kw_only=True):
    """The user has left a note for the next agent."""

    text: str
    """The note."""


class Answered(Record, frozen=True, kw_only=True):
    """`resume` has answered the question that the play was paused at."""

    answer: Answer
    """What the user said."""


class Warned(Record, frozen=True, kw_only=True):
    """A warning was shown to the user."""

    text: str
    """The warning."""


class Tried(Record, frozen=True, kw_only=True):
    """A step in the trial of a proof's command, which is made before any agent is paid."""

    command: str
    """The command that is tried."""
    stage: Literal["begun", "failed", "passed", "waived"]
    """How far the trial has come. `waived` means that the user chose to go on regardless."""


class Graded(Record, frozen=True, kw_only=True):
    """The play's routes have led to `complete`, and its proof has nothing more to ask."""

    proof: Findings
    """The findings, with the play's grade."""
    size: ChangeSize | None = None
    """The size of the play's change, unless it has a worktree or is outside git."""


class Branched(Record, frozen=True, kw_only=True):
    """The play has a worktree."""

    branch: str
    """The name of the play's branch."""
    folder: str
    """The folder in the worktree that the play works in."""
    start: str | None = None
    """The commit that the branch was made from, if it is new."""


class Prepared(Record, frozen=True, kw_only=True):
    """`workspace.setup` has run in the worktree."""


class Committed(Record, frozen=True, kw_only=True):
    """All of the play's work is on its branch, so its worktree can safely be removed."""

    commit: str
    """The commit at the tip of that branch."""


class HandedBack(Record, frozen=True, kw_only=True):
    """The play's work could not land as it was, and is uncommitted again for a role to mend."""

    reason: str
    """Why the work could not land."""
    conflicts: tuple[str, ...] = ()
    """The files that conflict, from the top of the worktree."""
    start: str | None = None
    """The commit that the play's branch now begins at, if that has changed."""
    summary: str = ""
    """What the agent had said of its work, which the commit is still to tell."""


class Verified(Record, frozen=True, kw_only=True):
    """A commit has passed `workspace.verify`, or there is no such command."""

    commit: str
    """The commit that has passed."""
    size: ChangeSize
    """The size of the play's change."""
    base: str | None = None
    """The tip of the run's branch, which is about to be moved from there to `commit`."""


class Merged(Record, frozen=True, kw_only=True):
    """The play's work is on the branch that the run began on."""

    commit: str
    """The commit that the branch was moved to."""
    into: str
    """The name of that branch."""


class Published(Record, frozen=True, kw_only=True):
    """`workspace.publish` has succeeded."""

    output: str
    """The last line that `workspace.publish` printed."""


class Ended(Record, frozen=True, kw_only=True):
    """The play has ended. If it is resumed, more records follow."""

    ending: Ending
    """How it ended, and why."""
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
