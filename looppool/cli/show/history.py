"""A play's journal, gathered by spawn."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from looppool.builtin.console import wording
from looppool.builtin.console.advice import in_folder
from looppool.builtin.console.lines import gist
from looppool.model import records
from looppool.model.records import Configured, Decided, Record, SpawnFinished, SpawnStarted
from looppool.store import layout
from looppool.store.reading import StoredRun

_ASIDES = (
    *(records.Waiting, records.Told, records.Answered, records.Warned),
    *(records.Resumed, records.Merged, records.Ended),
)


@dataclass
class Spawn:
    started: SpawnStarted
    transcript: Path
    finished: SpawnFinished | None = None
    decided: Decided | None = None

    @property
    def role(self) -> str:
        return wording.role_path(self.started.lane, self.started.role)

    def to_json(self, *, in_full: bool = False) -> dict[str, object]:
        started, decided = self.started, self.decided
        result = self.finished.result if self.finished else None
        fields: dict[str, object] = {
            "spawn": started.spawn,
            "role": started.role,
            "lane": started.lane,
            "kind": started.kind,
            "iteration": started.iteration,
            "at": started.at,
            "seconds": self.finished and round(self.finished.seconds, 3),
            "cost_usd": result and result.cost_usd,
            "tokens": result and result.tokens,
            "verdict": decided and decided.verdict,
            "marker": decided and decided.marker,
            "reason": decided and decided.reason,
        }
        if in_full:
            fields |= {
                "prompt": started.prompt,
                "reply": result and result.output,
                "data": decided and decided.data,
                "exit_code": result and result.exit_code,
                "tool_history": msgspec.to_builtins(result.tool_history if result else ()),
                "transcript": str(self.transcript) if self.transcript.exists() else None,
            }
        return fields


class History:
    """Only spawn number `in_full` keeps its texts, so that a long night fits in memory."""

    def __init__(
        self, run: StoredRun, play_id: str, journal: Iterable[Record], in_full: int = 0
    ) -> None:
        self.id, self._folder, self._in_full = play_id, run.layout.play(play_id), in_full
        self.project = run.layout.project
        self.rules: Configured | None = None
        self.task = ""
        self.spawns: dict[int, Spawn] = {}
        self.entries: list[Spawn | Record] = []
        """The spawns, and what came between them."""
        self._latest: dict[tuple[str, ...], Spawn] = {}
        self._sessions: dict[str, tuple[str, SpawnStarted]] = {}
        for record in journal:
            self._add(record)

    def _add(self, record: Record) -> None:
        if isinstance(record, Configured):
            self.rules, self.task = record, str(record.vars.get("task") or self.task)
        elif isinstance(record, SpawnStarted):
            kept = record if record.spawn == self._in_full else replace(record, prompt="")
            new = Spawn(kept, layout.transcript(self._folder, record.spawn))
            self.spawns[record.spawn] = self._latest[record.lane] = new
            self.entries.append(new)
        elif isinstance(record, records.Connected) and (spawn := self._latest.get(record.lane)):
            self._sessions[spawn.role] = record.session_id, spawn.started
        elif isinstance(record, SpawnFinished) and (spawn := self.spawns.get(record.spawn)):
            result = replace(record.result, output="", tool_history=(), data=None)
            spawn.finished = (
                record if record.spawn == self._in_full else replace(record, result=result)
            )
            if result.session_id:
                self._sessions[spawn.role] = result.session_id, spawn.started
        elif isinstance(record, Decided):
            if spawn := self.spawns.get(record.spawn or 0):
                step = record.step and records.Step(record.step.role)
                brief = replace(record, content=gist(record.content), data=None, step=step)
                spawn.decided = record if record.spawn == self._in_full else brief
            self.entries += (records.Warned(at=record.at, text=text) for text in record.warnings)
        elif isinstance(record, _ASIDES):
            self.entries.append(record)

    def takeovers(self) -> dict[str, str]:
        """For each role that claude played, the command that opens its latest conversation."""
        commands = {}
        for role, (session_id, started) in self._sessions.items():
            if started.agent == "claude":
                is_there = started.cwd and Path(started.cwd).is_dir()
                folder = Path(started.cwd or "") if is_there else self.project
                commands[role] = in_folder(folder, "claude", "--resume", session_id)
        return commands

    def to_json(self) -> dict[str, object]:
        return {
            "spawns": [spawn.to_json() for spawn in self.spawns.values()],
            "waits": [
                {"at": e.at, "until": e.until, "usage_limit": e.limit, "reason": e.reason}
                for e in self.entries
                if isinstance(e, records.Waiting)
            ],
            "notes": [e.text for e in self.entries if isinstance(e, records.Told)],
            "warnings": [e.text for e in self.entries if isinstance(e, records.Warned)],
            "take_over": self.takeovers(),
        }
