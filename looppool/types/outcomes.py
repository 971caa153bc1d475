"""How plays and runs end."""

import enum
import signal

from msgspec import Struct

from looppool.types.proof import UNPROVED, Findings
from looppool.types.tries import Measurement
from looppool.types.units import format_money


class Outcome(enum.StrEnum):
    """The ways in which a play can end."""

    COMPLETED = "completed"
    """A route led to `complete`, and any proof, merge and `publish` succeeded."""
    ABORTED = "aborted"
    """A route led to `abort`, or the play's work was undone."""
    EXHAUSTED = "exhausted"
    """A budget ran out."""
    FAILED = "failed"
    """Something went wrong, such as too many failed spawns or a merge that conflicts."""
    PAUSED = "paused"
    """The play waits, as for a person's answer or for a usage limit to reset."""
    INTERRUPTED = "interrupted"
    """A signal or `looppool stop --now` ended the play, or its runner died."""

    @property
    def resumable(self) -> bool:
        """True if `resume` takes up a play that ended so."""
        return self not in (Outcome.COMPLETED, Outcome.ABORTED)

    @property
    def unsuccessful(self) -> bool:
        """True if the play ran to an end without completing. A pause or interrupt is no end."""
        return self in (Outcome.ABORTED, Outcome.EXHAUSTED, Outcome.FAILED)


_EXIT_CODES = {"completed": 0, "aborted": 1, "exhausted": 3, "failed": 4, "paused": 5}


def _way_out(cause: str) -> str:
    """Return the advice that is added to the reason of an ending with this cause."""
    if cause == "question":
        return "\n(answer with `looppool resume --approve` or `--reject`)"
    if cause == "trial":
        return "\n(mend that and `looppool resume`, or go on regardless with `resume --approve`)"
    if cause == "policy":
        return "\n(`looppool resume` sends it to a new conversation; --message adds your words)"
    if cause in ("outage", "--until"):
        return " (to go on, `looppool resume`)"
    if cause.startswith("--"):
        return f" (to go on, resume with a higher {cause})"
    is_budget = cause.startswith(("budget.", "roles."))
    return f" (to go on, resume with --set {cause}=…)" if is_budget else ""


class Ending(Struct, frozen=True, omit_defaults=True):
    """How a play ended, and why."""

    outcome: Outcome
    """The kind of ending."""
    reason: str
    """The explanation for people: a route's message, or a problem and how to go on."""
    signal: int = int(signal.SIGINT)
    """The number of the signal. It matters only if the outcome is `interrupted`."""
    cause: str = ""
    """What ended the play, for programs to act on. It is empty if a route ended it.

    It is the key or flag of the budget that ran out, such as `budget.cost` or `--max-time`; the
    key of the command that failed, such as `workspace.verify`; `question`; `trial`, if a proof's
    command is not fit to judge; `outage`; `policy`, if a model's service declined a prompt;
    `signal`; `died`, if the runner died; or `undo`, if its work was taken out. Later releases may
    add others, and may name causes that are now empty.
    """
    cap: int = 0
    """The number of iterations that were used up, if that is the cause."""

    @classmethod
    def caused_by(cls, cause: str, outcome: Outcome, problem: str, cap: int = 0) -> "Ending":
        """Make an ending whose reason states the problem, and then how to go on."""
        return cls(outcome, problem + _way_out(cause), cause=cause, cap=cap)

    @property
    def problem(self) -> str:
        """The reason, without the advice on how to go on."""
        return self.reason.removesuffix(_way_out(self.cause))

    @property
    def exit_code(self) -> int:
        """The exit code of `looppool play` for this ending."""
        return _EXIT_CODES.get(self.outcome, 128 + self.signal)


class Spent(Struct, frozen=True):
    """What is known to have been spent."""

    cost: float = 0.0
    """The cost that agents have reported, in US dollars."""
    tokens: int = 0
    """The input, cache-write and output tokens that agents have reported."""
    time: float = 0.0
    """The seconds that spawns have worked. Waiting does not count."""
    unpriced: int = 0
    """The number of agent spawns that did not report their cost."""
    uncounted: int = 0
    """The number of agent spawns that did not report their tokens."""

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            round(self.cost + other.cost, 9),
            self.tokens + other.tokens,
            self.time + other.time,
            self.unpriced + other.unpriced,
            self.uncounted + other.uncounted,
        )

    def describe_cost(self) -> str:
        if not self.unpriced:
            return format_money(self.cost)
        return f"{format_money(self.cost)} + unknown" if self.cost else "cost unknown"


class ChangeSize(Struct, frozen=True):
    """How many files a change touches, and how many lines it adds and removes."""

    files: int = 0
    """The number of files that were added, changed or deleted."""
    added: int = 0
    """The number of lines that were added."""
    removed: int = 0
    """The number of lines that were removed."""


class PlayResult(Struct, frozen=True, kw_only=True):
    """A play's result, or its progress so far if it has not ended."""

    id: str
    """The play's id, such as `migrate[src/a.py]`."""
    ending: Ending | None = None
    """None for a play that has not been started, or is still going."""
    path: tuple[str, ...] = ()
    """The role of every finished spawn, in order, retries included."""
    spent: Spent = Spent()
    """What the play has spent, across resumes."""
    branch: str | None = None
    """The play's branch, if it has a worktree."""
    merged: bool = False
    """True if its work was merged into the branch that the run began on."""
    commit: str | None = None
    """The commit by which the play was merged."""
    size: ChangeSize | None = None
    """The size of the change of a play that has ended in a git repository."""
    published: str | None = None
    """The last line that `workspace.publish` printed."""
    proof: Findings | None = None
    """What was proved of a completed play. It is None for one that release 0.1.0 completed."""
    metric: Measurement | None = None
    """The fresh measurement of a completed play's files against its start, if it has a metric."""

    @property
    def undone(self) -> bool:
        """True once `looppool undo` has taken its work out. Its outcome is `aborted` from then."""
        return self.ending is not None and self.ending.cause == "undo"

    @property
    def changed_nothing(self) -> bool:
        """True if the play is known to have changed no file."""
        return self.size is not None and not self.size.files

    @property
    def outcome(self) -> Outcome | None:
        """The ending's outcome, or None if the play has not ended."""
        return self.ending.outcome if self.ending else None

    @property
    def reason(self) -> str:
        """The ending's reason. It is empty if the play has not ended."""
        return self.ending.reason if self.ending else ""

    @property
    def cost_usd(self) -> float | None:
        """The cost, or None if it is unknown. It is a lower bound if `spent.unpriced` is not 0."""
        return self.spent.cost if self.spent.cost or not self.spent.unpriced else None

    @property
    def tokens(self) -> int | None:
        """The tokens, or None if they are unknown."""
        return self.spent.tokens if self.spent.tokens or not self.spent.uncounted else None

    def to_json(self) -> dict[str, object]:
        """Return the play's entry in `--json`, which leaves out what does not apply to it."""
        always = ("id", "outcome", "reason", "path", "cost_usd", "tokens")
        facts = {name: getattr(self, name) for name in always}
        if self.branch:
            facts |= {"branch": self.branch, "merged": self.merged}
        if self.published is not None:
            facts["published"] = self.published
        if self.outcome is Outcome.COMPLETED:
            facts["proof"] = (self.proof or UNPROVED).to_json()
        if self.metric:
            facts["metric"] = self.metric.to_json()
        if self.undone:
            facts["undone"] = True
        if self.size:
            if self.commit:
                facts["commit"] = self.commit
            facts["changed_files"] = self.size.files
            facts["added_lines"] = self.size.added
            facts["removed_lines"] = self.size.removed
        if self.spent.unpriced:
            facts["unpriced_spawns"] = self.spent.unpriced
        return facts


class RunResult(Struct, frozen=True, kw_only=True):
    """A run's result so far. Its outcome is that of the play with the highest exit code."""

    id: str
    """The run's id. It is empty if no task could be played, since no run is stored then."""
    plays: tuple[PlayResult, ...]
    """The plays that were started."""
    pending: tuple[str, ...] = ()
    """The ids of the plays that are left for `resume`."""
    halt: Ending | None = None
    """Why the pending plays were not started. It is None if the user chose to leave them."""
    seconds: float = 0.0
    """The time by the clock that runners have spent on the run."""
    waiting: dict[str, str] = {}
    """The pending plays that cannot start yet, each with what it needs."""

    @property
    def ending(self) -> Ending:
        """Of the plays' endings and `halt`, the one with the highest exit code."""
        going = Ending(Outcome.PAUSED, "still playing")
        endings = [play.ending or going for play in self.plays] + ([self.halt] if self.halt else [])
        idle = Ending(Outcome.PAUSED, "no play was started")
        return max(endings, key=lambda ending: ending.exit_code, default=idle)

    @property
    def outcome(self) -> Outcome:
        """The outcome of `ending`."""
        return self.ending.outcome

    @property
    def reason(self) -> str:
        """The reason of `ending`."""
        return self.ending.reason

    @property
    def exit_code(self) -> int:
        """The exit code of `looppool play` for this result."""
        return self.ending.exit_code

    @property
    def spent(self) -> Spent:
        """What all the plays have spent."""
        return sum((play.spent for play in self.plays), Spent())

    @property
    def resumable(self) -> bool:
        """True if `resume` has a play to start or to take up."""
        return bool(self.pending) or any(not p.outcome or p.outcome.resumable for p in self.plays)

    def to_json(self) -> dict[str, object]:
        plays = [play.to_json() for play in self.plays]
        pending = {"pending": self.pending} if self.pending else {}
        waiting = {"waiting": self.waiting} if self.waiting else {}
        run = self.id or None
        return {"run": run, "outcome": self.outcome, "plays": plays, **pending, **waiting}
