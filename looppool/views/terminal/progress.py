"""Where a run stands at this moment. Memory does not grow with the number of spawns."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from looppool.rules.needs import Needs
from looppool.rules.state import State
from looppool.rules.tries import Tries
from looppool.store.stored_run import StoredRun
from looppool.types import records
from looppool.types.outcomes import Outcome, PlayResult, Spent
from looppool.types.playbook import CONTAINER_KINDS
from looppool.types.records import Record, SpawnFinished, SpawnStarted, Waiting
from looppool.types.runs import RunInfo
from looppool.views.history import History, Spawn


class Activity(Struct):
    """What the events of a spawn that is going have said of it."""

    started: SpawnStarted
    doing: str = ""
    """The tool that the agent is using, or else the last thing that it said."""
    has_used_tools: bool = False


class PlayProgress(History):
    """A history that forgets its spawns, and knows what each of its lanes is doing."""

    def __init__(self, play_id: str, folder: Path) -> None:
        super().__init__(play_id, folder)
        self.keeps_state = True
        """A log shows no totals, so it turns this off and saves a third of each record's cost."""
        self.since = 0.0
        """When this runner took the play up."""
        self.phase = "starting"
        """What the play is doing while it has no spawn and no wait."""
        self.phase_began = 0.0
        self.todos: tuple[str, ...] = ()
        self.activities: dict[tuple[str, ...], Activity] = {}
        self.waits: dict[tuple[str, ...], Waiting] = {}

    @property
    def spent(self) -> Spent:
        return self._state.spent

    @property
    def tries(self) -> Tries:
        return self._state.tries

    def last_finished(self, lane: tuple[str, ...]) -> SpawnFinished | None:
        return self._latest[lane].finished if lane in self._latest else None

    def worked(self, now: float) -> float:
        """Count the seconds of work as the budget does, with the spawns that are going."""

        def in_lane(lane: tuple[str, ...], state: State) -> float:
            going = self.activities.get(lane)
            seconds = max(now - going.started.at, 0) if going and not state.is_asking else 0
            inner = [in_lane((*lane, name), each) for name, each in state.lanes.items()]
            return state.own_spent.time + seconds + max(inner, default=0)

        return in_lane((), self._state)

    def add(self, record: Record) -> Spawn | None:
        spawn = super().add(record) if self.keeps_state else self._add_to_spawn(record)
        earlier_phase = self.phase
        match record:
            case SpawnStarted():
                self.spawns.clear()
                self.waits.pop(record.lane, None)
                if record.todos is not None:
                    self.todos = record.todos
                if record.kind not in CONTAINER_KINDS:
                    doing = "waiting for an answer" if record.kind == "ask" else ""
                    self.activities[record.lane] = Activity(record, doing)
            case SpawnFinished():
                self.activities.pop(record.lane, None)
                self.phase = ""
            case records.Decided() if record.ending and not record.lane:
                self.phase = "finishing"
            case Waiting():
                self.waits[record.lane] = record
            case records.Resumed():  # a runner that died has left its spawns unfinished
                self.activities, self.waits, self.todos = {}, {}, ()
                self.phase = "starting"
                self.since = record.at
            case records.Tried():
                self.phase = "trying the proof's command"
            case records.Branched():
                self.phase = "setting up"
            case records.Measuring():
                self.phase = "measuring the result against the start"
            case records.Committed():
                self.phase = "landing its work"
        if self.phase != earlier_phase:
            self.phase_began = record.at
        return spawn


class Outlook(Struct, frozen=True):
    """What the needs of tasks mean for the plays that have not started."""

    waiting: Mapping[str, str]
    stuck: int
    """How many of those wait for a play that has ended, and so will not be played now."""


class RunProgress:
    """The plays that are going, and the totals of the others."""

    def __init__(self, run: RunInfo) -> None:
        self.run = run
        self.stored = StoredRun(run.project, run.id)
        self.going: dict[str, PlayProgress] = {}
        self._due = due = set(run.plays)
        """The plays that this runner is to play."""
        self._idle = {p.id: replace(p, ending=None) if p.id in due else p for p in run.earlier}
        """The plays that were begun and are not going. Those to be resumed have no ending."""
        self.total = len(due | self._idle.keys())
        self.is_pool = self.total > 1 or any(play_id != run.playbook for play_id in due)
        self._sample_size = 0
        """The number of plays that have been played out."""
        self._sample_spent = Spent()
        """What those plays spent, with their time by the clock."""
        self._outlook: Outlook | None = None

    @cached_property
    def began(self) -> float:
        """When the run would have begun, had there been no time between its runners."""
        return self.stored.manifest.taken_up - self.stored.manifest.earlier_seconds

    @property
    def spent(self) -> Spent:
        idle = sum((play.spent for play in self._idle.values()), Spent())
        return sum((play.spent for play in self.going.values()), idle)

    @property
    def outcomes(self) -> Counter[Outcome]:
        return Counter(play.ending.outcome for play in self._idle.values() if play.ending)

    @property
    def outlook(self) -> Outlook:
        """The outlook is worked out when it is first asked for after a play's start or end."""
        if self._outlook is None:
            self._outlook = self._look_ahead()
        return self._outlook

    def _look_ahead(self) -> Outlook:
        if not self.run.tasks:
            return Outlook({}, 0)
        begun = [*self._idle.values(), *(PlayResult(id=play_id) for play_id in self.going)]
        needs = Needs(self.stored.manifest.backlog, self.stored.manifest.plays, begun)
        left = self._due - {play.id for play in begun if play.ending}
        waiting = {play_id: why for play_id, why in needs.waiting().items() if play_id in left}
        return Outlook(waiting, len(left) - len(needs.in_order(list(left))))

    def start(self, play: PlayProgress, now: float) -> None:
        self._outlook = None
        self._idle.pop(play.id, None)
        self.going[play.id] = play
        play.since = now

    def end(self, result: PlayResult, now: float) -> None:
        self._outlook = None
        self._idle[result.id] = replace(result, path=())  # a path grows with the spawns
        play = self.going.pop(result.id, None)
        if play and is_played_out(result):
            self._sample_size += 1
            self._sample_spent += replace(result.spent, time=now - play.since)

    def to_go(self, now: float) -> tuple[float, float | None] | None:
        """Project the seconds and dollars that are left, from the plays that were played out."""
        if not self._sample_size:
            return None
        sample = self._sample_spent
        mean_seconds = sample.time / self._sample_size
        mean_cost = sample.cost / self._sample_size
        going = self.going.values()
        queued = self.total - self.outcomes.total() - len(going) - self.outlook.stuck
        rests = [max(mean_seconds - (now - play.since), 0) for play in going]
        workers = max(min(self.run.options.workers, queued + len(going)), 1)
        shared_out = (queued * mean_seconds + sum(rests)) / workers
        # However many workers there are, the run lasts as long as its longest play.
        time_left = max(shared_out, mean_seconds if queued else 0, *rests)
        cost_left = queued * mean_cost + sum(max(mean_cost - play.spent.cost, 0) for play in going)
        return time_left, None if sample.unpriced else cost_left


def is_played_out(play: PlayResult) -> bool:
    """True if the play's cost says something about what a whole play costs."""
    return play.outcome not in (None, Outcome.PAUSED, Outcome.INTERRUPTED)
