"""The records of a journal. Their fields and defaults are a stored format: see `FORMAT`."""

import re
from typing import Any, Literal

from msgspec import Struct

from looppool.types.outcomes import Ending, Spent
from looppool.types.playbook import Budget, Kind
from looppool.types.runs import FORMAT as FORMAT
from looppool.types.source import Source
from looppool.types.spawns import Answer, SpawnResult

Verdict = Literal["accepted", "refused", "failed", "postponed", "cut_off", "routed"]
"""`postponed` is a usage limit. `routed` follows no spawn: it is `start` or `on_exhausted`."""


def _tag(name: str) -> str:
    return re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=_tag):
    """Later releases may add kinds: pass over those that you do not know."""

    v: int = 0
    at: float = 0.0
    """Epoch seconds. The journal stamps this and `v`."""
    lane: tuple[str, ...] = ()
    """Empty for the play's own roles. See `Opened`."""


class Step(Struct, frozen=True, omit_defaults=True):
    """The spawn that comes next."""

    role: str
    message: str | None = None
    """None is the task."""
    again: bool = False
    """The role is already entered, so this takes no iteration."""
    refusal: str | None = None
    """Why its last reply was refused."""
    passed: tuple[str, ...] = ()
    """The exhausted roles that this step is taken in place of."""


class Configured(Record, frozen=True, kw_only=True):
    """The rules from here on: the first record, and again after `--set` or `--reload`."""

    source: Source
    vars: dict[str, Any]
    budget: Budget
    base_commit: str | None = None
    pooled: bool = False
    """The play is one of many."""


class Resumed(Record, frozen=True, kw_only=True):
    moved: bool = False
    """To another machine, which has none of the play's conversations."""


class Opened(Record, frozen=True, kw_only=True):
    """A lane begins: a `playbook` role's playbook, or one member of a `parallel` role."""

    vars: dict[str, Any] = {}
    member: Step | None = None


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
    stalled: bool | None = None
    """Under `budget.stall`, for an agent that may write: whether it changed nothing."""
    snapshot: str | None = None
    """The id of the play's files as the spawn left them."""

    @property
    def spent(self) -> Spent:
        """What this spawn adds. A lane's spawns count for themselves, and asking is waiting."""
        if self.kind not in ("agent", "run"):
            return Spent()
        cost, tokens, billed = self.result.cost_usd, self.result.tokens, self.kind == "agent"
        unknown = int(billed and cost is None), int(billed and tokens is None)
        return Spent(cost or 0.0, tokens or 0, self.seconds, *unknown)


class Decided(Record, frozen=True, kw_only=True):
    """What follows. With both a `step` and an `ending`, the step is where `resume` goes on."""

    verdict: Verdict
    role: str | None = None
    spawn: int | None = None
    marker: str | None = None
    content: str = ""
    data: Any = None
    route: str | None = None
    """The marker or key whose route was taken."""
    branch: int = 0
    """Which of that route's entries."""
    vars: dict[str, Any] = {}
    step: Step | None = None
    ending: Ending | None = None
    reason: str | None = None
    """Why the reply was not accepted."""
    warnings: tuple[str, ...] = ()
    failures: int = 0
    """Failed or refused spawns in a row, from here on."""
    denied: dict[str, int] = {}
    """For each tool, this role's spawns in a row that were denied it and got nothing done."""
    delay_seconds: float = 0.0
    snapshot: str | None = None
    """The id of the play's files after a plugin refused the reply, and perhaps put some back."""


class Waiting(Record, frozen=True, kw_only=True):
    until: float
    reason: str
    limit: bool = False
    """For a usage limit, and not a back-off."""


class Told(Record, frozen=True, kw_only=True):
    text: str


class Answered(Record, frozen=True, kw_only=True):
    answer: Answer


class Warned(Record, frozen=True, kw_only=True):
    text: str


class Branched(Record, frozen=True, kw_only=True):
    """The play has a worktree."""

    branch: str
    folder: str
    start: str | None = None
    """The commit that the branch was made from, if it is new."""


class Prepared(Record, frozen=True, kw_only=True):
    """`workspace.setup` has run in the worktree."""


class Committed(Record, frozen=True, kw_only=True):
    """All that the play left is on its branch, so its worktree holds nothing else of value."""

    commit: str


class Merged(Record, frozen=True, kw_only=True):
    commit: str
    into: str


class Ended(Record, frozen=True, kw_only=True):
    ending: Ending


AnyRecord = (
    Configured
    | Resumed
    | Opened
    | SpawnStarted
    | Connected
    | SpawnFinished
    | Decided
    | Waiting
    | Told
    | Answered
    | Warned
    | Branched
    | Prepared
    | Committed
    | Merged
    | Ended
)
