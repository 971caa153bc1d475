"""A play's journal, put together spawn by spawn. Every view reads a journal through this module.

`History` is public. `FullHistory` adds what only looppool's own views of a stored run need.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from looppool.errors import LooppoolError
from looppool.playbook.builder import build
from looppool.rules.state import State, apply
from looppool.store.stored_run import StoredRun
from looppool.types import records
from looppool.types.events import ToolCall
from looppool.types.extensions import Extensions
from looppool.types.outcomes import PlayResult, Spent
from looppool.types.playbook import Playbook
from looppool.types.records import Configured, Decided, Record, SpawnFinished, SpawnStarted
from looppool.views.format import gist

if TYPE_CHECKING:
    from looppool.workspace.change_log import ChangeLog

R = TypeVar("R", bound=Record)

_MOMENTS = {
    records.Opened: "before",
    SpawnStarted: "before",
    SpawnFinished: "during",
    Decided: "after",
    records.Settled: "reverted",
}
"""For each record that can hold a snapshot, when the files that are new in it were changed."""
_ASIDES = (
    records.Answered,
    records.Ended,
    records.HandedBack,
    records.Measured,
    records.Merged,
    records.Published,
    records.Resumed,
    records.Settled,
    records.Told,
    records.Undone,
    records.Waiting,
    records.Warned,
)
"""These records are part of no spawn, and are always shown between them."""


class _NotedSnapshot(NamedTuple):
    spawn: int
    moment: str
    tree: str


class Spawn(Struct):
    """The records of one spawn."""

    started: SpawnStarted
    """The record of its start."""
    name: str
    """The spawn's role, after the `playbook` roles that it is inside: `review/security`."""
    finished: SpawnFinished | None = None
    """The record of its end. It is None while it is going, or if the runner died during it."""
    decided: Decided | None = None
    """What was decided about its reply, or None until that is."""
    session_id: str | None = None
    """The id of its conversation, once that is known."""

    @property
    def number(self) -> int:
        """Its number within its play, counted from 1."""
        return self.started.spawn

    @property
    def ended_at(self) -> float:
        """When it finished, or else when it started, in epoch seconds."""
        return (self.finished or self.started).at

    @property
    def spent(self) -> Spent:
        """What it spent. That is unknown for an agent that has not finished."""
        if self.finished:
            return self.finished.spent
        return Spent(unpriced=1, uncounted=1) if self.started.kind == "agent" else Spent()


class History:
    """What has happened in one play. It must be given every record, in order, from the first."""

    def __init__(self, play_id: str, folder: Path) -> None:
        self.id = play_id
        """The play's id."""
        self.folder = folder
        """The folder that holds the play's journal."""
        self.spawns: list[Spawn] = []
        """The spawns, in the order in which they began. The list may be cleared to save memory."""
        self.damage: str | None = None
        """What is wrong with the journal, if it could not be followed to its end."""
        self._state = State()
        self._latest: dict[tuple[str, ...], Spawn] = {}
        """The latest spawn of each lane."""

    @classmethod
    def read(cls, run: StoredRun, play_id: str) -> Self:
        """Read a play's journal as far as it goes. A play that has not begun has no spawns."""
        return cls(play_id, run.layout.play(play_id))._add_all(run.records(play_id))

    @property
    def result(self) -> PlayResult:
        """The play's result so far."""
        return self._state.result(self.id)

    @property
    def vars(self) -> dict[str, Any]:
        """The variables as the user and the playbook gave them, before any route set one."""
        return self._state.configured_vars

    def add(self, record: Record) -> Spawn | None:
        """Take in the play's next record. Returns the spawn that it is part of, if any."""
        try:
            self._state = apply(self._state, record)
        except (AssertionError, KeyError):
            self.damage = f"a record of {self.id} does not follow from those before it"
        return self._add_to_spawn(record)

    def _add_to_spawn(self, record: Record) -> Spawn | None:
        spawn = self._latest.get(record.lane)
        match record:
            case SpawnStarted():
                spawn = Spawn(record, "/".join([*self._scope(record.lane), record.role]))
                self._latest[record.lane] = spawn
                self.spawns.append(spawn)
            case SpawnFinished() if spawn:
                spawn.finished = record
                spawn.session_id = record.result.session_id or spawn.session_id
            case Decided() if spawn and record.spawn == spawn.started.spawn:
                spawn.decided = record
            case records.Connected() if spawn:
                spawn.session_id = record.session_id
            case _:
                return None
        return spawn

    def _add_all(self, journal: Iterable[Record]) -> Self:
        try:
            for record in journal:
                self.add(record)
        except LooppoolError as error:
            self.damage = str(error)
        return self

    def _scope(self, lane: tuple[str, ...]) -> tuple[str, ...]:
        """Return the `playbook` roles that a lane is inside."""
        if not lane or not (outer := self._latest.get(lane[:-1])):
            return ()
        scope = self._scope(lane[:-1])
        return (*scope, lane[-1]) if outer.started.kind == "playbook" else scope


class FullHistory(History):
    """A history that also keeps the records between its spawns."""

    def __init__(self, play_id: str, folder: Path) -> None:
        super().__init__(play_id, folder)
        self.configured: list[Configured] = []
        self.entries: list[Spawn | Record] = []
        """The spawns, and the other records that are worth showing, in order."""
        self.decisions: list[tuple[tuple[str, ...], Decided]] = []
        """Every decision, after the `playbook` roles that it was made inside."""
        self.snapshots: list[_NotedSnapshot] = []
        """Each snapshot of the play's files that differs from the one before."""
        self.periods: list[tuple[float, float]] = []
        """When each runner that had the play began and ended, in epoch seconds."""

    @classmethod
    def read_through(cls, edit: Callable[[Record], Record], run: StoredRun, play_id: str) -> Self:
        """Read a play's journal, with each record as `edit` returns it."""
        return cls(play_id, run.layout.play(play_id))._add_all(map(edit, run.records(play_id)))

    @property
    def state(self) -> State:
        return self._state

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.periods)

    def changes(self) -> "ChangeLog":
        from looppool.workspace.change_log import ChangeLog

        return ChangeLog.of_play(self.folder, self.snapshots)

    def asides(self, kind: type[R]) -> list[R]:
        """Return the records of one kind that stand between the spawns."""
        return [entry for entry in self.entries if isinstance(entry, kind)]

    def given(self, run: StoredRun) -> dict[str, Any]:
        """Return the variables that the user gave. The manifest's values are not masked."""
        return {name: self.vars[name] for name in run.manifest.given if name in self.vars}

    def add(self, record: Record) -> Spawn | None:
        spawn = super().add(record)
        self._note_snapshot(record)
        self._note_time(record)
        match record:
            case Configured():
                self.configured.append(record)
            case SpawnStarted() if spawn:
                self.entries.append(spawn)
            case Decided():
                self.decisions.append((self._scope(record.lane), record))
                if not spawn and (record.warnings or record.route == "on_exhausted"):
                    self.entries.append(record)
            case records.Tried(stage="passed" | "waived"):
                self.entries.append(record)
            case _ if isinstance(record, _ASIDES):
                self.entries.append(record)
        return spawn

    def _note_snapshot(self, record: Record) -> None:
        tree = getattr(record, "snapshot", None)
        if tree and not (self.snapshots and self.snapshots[-1].tree == tree):
            spawn = getattr(record, "spawn", 0)
            self.snapshots.append(_NotedSnapshot(spawn, _MOMENTS[type(record)], tree))

    def _note_time(self, record: Record) -> None:
        if isinstance(record, records.Resumed) or not self.periods:
            self.periods.append((record.at, record.at))
        if not isinstance(record, records.Undone):  # no runner has the play when it is undone
            start, end = self.periods[-1]
            self.periods[-1] = (start, max(record.at, end))


def _gist_of(value: Any) -> str:
    return gist(value) if isinstance(value, str) else ""


def trimmed(
    record: Record,
    clip: Callable[[Any], str] = _gist_of,
    clip_calls: Callable[[tuple[ToolCall, ...]], tuple[ToolCall, ...]] = lambda calls: (),
) -> Record:
    """Shorten a record's texts, data and tool calls, so that a long run fits in memory."""
    match record:
        case SpawnStarted():
            return replace(record, prompt=clip(record.prompt))
        case SpawnFinished(result=result):
            calls = clip_calls(result.tool_history)
            result = replace(result, output=clip(result.output), tool_history=calls, data=None)
            return replace(record, result=result)
        case Decided():
            step = replace(record.step, message=None) if record.step else None
            data = None if record.data is None else clip(record.data)
            return replace(record, content=clip(record.content), data=data, step=step)
    return record


def playbook_of(run: StoredRun, histories: Sequence[FullHistory]) -> Playbook:
    """Build the run's latest playbook. A journal's copy is preferred, since it is masked."""
    configured = (record for history in histories for record in history.configured)
    latest = max(configured, key=lambda record: record.at, default=run.manifest)
    return build(latest.source, Extensions(), [])
