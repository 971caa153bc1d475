"""Where a run stands at this moment, as far as its records and events tell.

A resumed play's earlier records are not seen again, so nothing here counts on having seen a
lane open or a spawn start.
"""

from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from looppool.types import records
from looppool.types.outcomes import Outcome, PlayResult, Spent
from looppool.types.records import Record, SpawnFinished, SpawnStarted, Waiting
from looppool.types.runs import RunInfo

Lane = tuple[str, ...]


@dataclass
class Spawn:
    started: SpawnStarted
    doing: str = ""
    """The tool that it is using, or else the last thing that it said."""
    tools: int = 0


@dataclass
class PlayProgress:
    id: str
    cwd: str
    since: float
    spent: Spent
    phase: str = "starting"
    """What it does while there is no spawn and no wait."""
    todos: tuple[str, ...] = ()
    spawns: dict[Lane, Spawn] = field(default_factory=dict)
    waits: dict[Lane, Waiting] = field(default_factory=dict)
    finished: dict[Lane, SpawnFinished] = field(default_factory=dict)
    _counted_until: float = 0.0

    def worked(self, now: float) -> float:
        """Seconds of work, in which spawns that go side by side count once."""
        is_working = any(spawn.started.kind != "ask" for spawn in self.spawns.values())
        return self.spent.time + (max(now - self._counted_until, 0) if is_working else 0)

    def add(self, record: Record) -> None:
        match record:
            case SpawnStarted():
                self._count_time(record.at)
                self.waits.pop(record.lane, None)
                self.todos = self.todos if record.todos is None else record.todos
                if record.kind not in ("playbook", "parallel"):
                    doing = "waiting for an answer" if record.kind == "ask" else ""
                    self.spawns[record.lane] = Spawn(record, doing)
            case SpawnFinished():
                self._count_time(record.at)
                self.spent += replace(record.spent, time=0)
                self.spawns.pop(record.lane, None)
                self.finished[record.lane] = record
                self.phase = ""
            case records.Decided():
                self.finished.pop(record.lane, None)
                self.phase = "finishing" if record.ending and not record.lane else self.phase
            case Waiting():
                self.waits[record.lane] = record
            case records.Resumed():  # `watch` sees what a runner that died left in flight
                lost = sum(spawn.started.kind == "agent" for spawn in self.spawns.values())
                self.spent += Spent(unpriced=lost, uncounted=lost)
                self.spawns, self.waits, self.since = {}, {}, record.at
            case records.Branched():
                self.cwd, self.phase = record.folder, "setting up"
            case records.Committed():
                self.phase = "landing its work"

    def _count_time(self, now: float) -> None:
        self.spent = replace(self.spent, time=self.worked(now))
        self._counted_until = now


class Progress:
    def __init__(self, run: RunInfo, began: float) -> None:
        self.run = run
        self.began = began
        """When the run began, had there been no time between its runners."""
        self.going: dict[str, PlayProgress] = {}
        due = set(run.plays)
        self.total = len(due | {play.id for play in run.earlier})
        self.is_pool = self.total > 1 or any(play_id != run.playbook for play_id in due)
        self.outcomes = Counter(play.outcome for play in run.earlier if play.id not in due)
        self._resting = {play.id: play.spent for play in run.earlier}
        self._resting_spent = sum(self._resting.values(), Spent())
        self._counted_as: dict[str, Outcome | None] = {}
        self._played_out = self._played_seconds = self._played_cost = 0.0
        self._is_priced = True

    @property
    def spent(self) -> Spent:
        return sum((play.spent for play in self.going.values()), self._resting_spent)

    @property
    def is_asking(self) -> bool:
        spawns = (spawn for play in self.going.values() for spawn in play.spawns.values())
        return any(spawn.started.kind == "ask" for spawn in spawns)

    def play(self, play_id: str, now: float) -> PlayProgress:
        if (play := self.going.get(play_id)) is None:
            if play_id in self._counted_as:
                self.outcomes[self._counted_as.pop(play_id)] -= 1
            if spent := self._resting.pop(play_id, None):
                self._resting_spent += _negated(spent)
            play = PlayProgress(play_id, str(self.run.project), now, spent or Spent())
            self.going[play_id] = play
        return play

    def end(self, result: PlayResult, now: float) -> None:
        since = self.play(result.id, now).since
        del self.going[result.id]
        self._resting[result.id] = result.spent
        self._resting_spent += result.spent
        self._counted_as[result.id] = result.outcome
        self.outcomes[result.outcome] += 1
        if is_played_out(result):
            self._played_out += 1
            self._played_seconds += now - since
            self._played_cost += result.spent.cost
            self._is_priced &= not result.spent.unpriced

    def to_go(self, now: float) -> tuple[float, float | None] | None:
        """Seconds and dollars, if the plays that are left go like those that were played out."""
        if not self._played_out:
            return None
        seconds = self._played_seconds / self._played_out
        cost = self._played_cost / self._played_out
        queued = self.total - self.outcomes.total() - len(self.going)
        rests = [max(seconds - (now - play.since), 0) for play in self.going.values()]
        workers = max(min(self.run.options.workers, queued + len(rests)), 1)
        time_left = max((queued * seconds + sum(rests)) / workers, seconds * bool(queued), *rests)
        cost_left = queued * cost + sum(max(cost - p.spent.cost, 0) for p in self.going.values())
        return time_left, cost_left if self._is_priced else None


def is_played_out(play: PlayResult) -> bool:
    """Whether its cost says something about what a whole play costs."""
    return play.outcome not in (None, Outcome.PAUSED, Outcome.INTERRUPTED)


def _negated(spent: Spent) -> Spent:
    return Spent(-spent.cost, -spent.tokens, -spent.time, -spent.unpriced, -spent.uncounted)
