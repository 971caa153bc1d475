"""A play's journal, put together spawn by spawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from looppool import LooppoolError, Spent, StoredRun
from looppool.playbook.builder import build
from looppool.types import records
from looppool.types.extensions import Extensions
from looppool.types.playbook import Playbook
from looppool.types.records import Configured, Decided, Record, SpawnFinished, SpawnStarted
from looppool.workspace.change_log import ChangeLog

_MOMENTS: dict[type[Record], str] = {
    SpawnStarted: "before",
    SpawnFinished: "during",
    Decided: "after",
}
_ASIDES = (
    *(records.Waiting, records.Told, records.Answered, records.Warned),
    *(records.Resumed, records.Merged, records.Ended),
)


@dataclass
class Spawn:
    started: SpawnStarted
    name: str
    """Its role, after the `playbook` roles that it is inside: `review/security`."""
    finished: SpawnFinished | None = None
    """None while it is going, and for ever if the runner died during it."""
    decided: Decided | None = None
    session_id: str | None = None

    @property
    def number(self) -> int:
        return self.started.spawn

    @property
    def is_container(self) -> bool:
        return self.started.kind in ("playbook", "parallel")

    @property
    def ended_at(self) -> float:
        return (self.finished or self.started).at

    @property
    def spent(self) -> Spent:
        unknown = int(self.started.kind == "agent")
        return self.finished.spent if self.finished else Spent(unpriced=unknown, uncounted=unknown)


@dataclass
class History:
    id: str
    folder: Path
    configured: list[Configured] = field(default_factory=list)
    entries: list[Spawn | Record] = field(default_factory=list)
    """The spawns, and what else is worth telling, in order."""
    decisions: list[tuple[tuple[str, ...], Decided]] = field(default_factory=list)
    """Each with the `playbook` roles that it was made inside."""
    sittings: list[tuple[float, float]] = field(default_factory=list)
    """From when to when it was being played."""
    snapshots: list[tuple[int, str, str]] = field(default_factory=list)
    """Each new snapshot of the play's files, after its spawn's number and its moment."""
    damage: str | None = None
    _scopes: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=lambda: {(): ()})
    _latest: dict[tuple[str, ...], Spawn] = field(default_factory=dict)
    _open: dict[int | None, Spawn] = field(default_factory=dict)

    @classmethod
    def read(
        cls, run: StoredRun, play_id: str, trim: Callable[[Record], Record] = lambda record: record
    ) -> "History":
        """As far as the journal can be read. `trim` may shorten each record before it is held."""
        history = cls(play_id, run.layout.play(play_id))
        try:
            for record in run.records(play_id):
                history._add(trim(record))
        except LooppoolError as error:
            history.damage = str(error)
        return history

    @cached_property
    def spawns(self) -> list[Spawn]:
        return [entry for entry in self.entries if isinstance(entry, Spawn)]

    @property
    def steps(self) -> list[Spawn | Record]:
        """Without back-offs and answers, which the spawns around them already tell of."""
        return [
            entry
            for entry in self.entries
            if not isinstance(entry, records.Answered) and getattr(entry, "limit", True)
        ]

    @property
    def vars(self) -> dict[str, Any]:
        return {name: value for record in self.configured for name, value in record.vars.items()}

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.sittings)

    def changes(self) -> ChangeLog:
        return ChangeLog.of_play(self.folder, self.snapshots)

    def _add(self, record: Record) -> None:
        if isinstance(record, records.Resumed) or not self.sittings:
            self.sittings.append((record.at, record.at))
        self.sittings[-1] = (self.sittings[-1][0], max(record.at, self.sittings[-1][1]))
        scope = self._scopes.get(record.lane, ())
        snapshot = getattr(record, "snapshot", None)
        if snapshot and not (self.snapshots and self.snapshots[-1][2] == snapshot):
            self.snapshots.append((getattr(record, "spawn", 0), _MOMENTS[type(record)], snapshot))
        match record:
            case Configured():
                self.configured.append(record)
            case records.Opened():
                outer = self._scopes.get(record.lane[:-1], ())
                self._scopes[record.lane] = outer if record.member else (*outer, record.lane[-1])
            case SpawnStarted():
                new = Spawn(record, "/".join([*scope, record.role]))
                self._open[record.spawn] = self._latest[record.lane] = new
                self.entries.append(new)
            case records.Connected() if spawn := self._latest.get(record.lane):
                spawn.session_id = record.session_id
            case SpawnFinished() if spawn := self._open.get(record.spawn):
                spawn.finished = record
                spawn.session_id = record.result.session_id or spawn.session_id
            case Decided():
                self.decisions.append((scope, record))
                if spawn := self._open.pop(record.spawn, None):
                    spawn.decided = record
                elif record.warnings or record.route == "on_exhausted":
                    self.entries.append(record)
            case _ if isinstance(record, _ASIDES):
                self.entries.append(record)


def playbook_of(run: StoredRun, histories: Sequence[History]) -> Playbook:
    """By its latest rules. A journal has them masked, and the manifest has not."""
    rules = (record for history in histories for record in history.configured)
    latest = max(rules, key=lambda record: record.at, default=run.manifest)
    return build(latest.source, Extensions(), [])


def target_of(decided: Decided) -> str | None:
    """Where the route that was taken led: a role, or complete, abort, pause or retry."""
    if decided.route is None:
        return None
    if decided.verdict == "refused" and decided.route != "on_failed":
        return "retry"
    if decided.ending:
        return {"completed": "complete", "paused": "pause"}.get(decided.ending.outcome, "abort")
    return decided.step.role if decided.step else None
