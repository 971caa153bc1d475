"""What `show` takes from a play's history, for people and as JSON."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from looppool.store import layout
from looppool.store.stored_run import StoredRun
from looppool.types import records
from looppool.types.records import Decided, Record, SpawnFinished, SpawnStarted
from looppool.views import format as wording
from looppool.views.history import History, Spawn
from looppool.views.terminal.advice import in_folder
from looppool.views.terminal.lines import gist


def read(run: StoredRun, play_id: str, in_full: int = 0) -> History:
    """Only spawn number `in_full` keeps its texts, so that a long night fits in memory."""

    def trim(record: Record) -> Record:
        match record:
            case SpawnStarted() if record.spawn != in_full:
                return replace(record, prompt="")
            case SpawnFinished() if record.spawn != in_full:
                result = replace(record.result, output="", tool_history=(), data=None)
                return replace(record, result=result)
            case Decided() if record.spawn != in_full:
                step = record.step and records.Step(record.step.role)
                return replace(record, content=gist(record.content), data=None, step=step)
        return record

    return History.read(run, play_id, trim)


def task(history: History) -> str:
    return str(history.vars.get("task") or "")


def role(spawn: Spawn) -> str:
    return wording.role_path(spawn.started.lane, spawn.started.role)


def transcript(history: History, spawn: Spawn) -> str | None:
    path = layout.transcript(history.folder, spawn.number)
    return str(path) if path.exists() else None


def takeovers(history: History, project: Path) -> dict[str, str]:
    """For each role that claude played, the command that opens its latest conversation."""
    latest = {role(s): s for s in history.spawns if s.started.agent == "claude" and s.session_id}
    commands = {}
    for name, spawn in latest.items():
        folder = Path(spawn.started.cwd or project)
        there = folder if folder.is_dir() else project
        commands[name] = in_folder(there, "claude", "--resume", spawn.session_id or "")
    return commands


def play_json(history: History, project: Path) -> dict[str, object]:
    warnings = [w for _, decided in history.decisions for w in decided.warnings]
    return {
        "spawns": [spawn_json(spawn) for spawn in history.spawns],
        "waits": [
            {"at": e.at, "until": e.until, "usage_limit": e.limit, "reason": e.reason}
            for e in history.entries
            if isinstance(e, records.Waiting)
        ],
        "notes": [e.text for e in history.entries if isinstance(e, records.Told)],
        "warnings": warnings + [e.text for e in history.entries if isinstance(e, records.Warned)],
        "take_over": takeovers(history, project),
    }


def spawn_json(spawn: Spawn) -> dict[str, object]:
    started, finished, decided = spawn.started, spawn.finished, spawn.decided
    return {
        **{name: getattr(started, name) for name in ("spawn", "role", "lane", "kind", "iteration")},
        "at": started.at,
        "seconds": finished and round(finished.seconds, 3),
        "cost_usd": finished and finished.result.cost_usd,
        "tokens": finished and finished.result.tokens,
        **{name: decided and getattr(decided, name) for name in ("verdict", "marker", "reason")},
    }


def whole_spawn_json(history: History, spawn: Spawn) -> dict[str, object]:
    result = spawn.finished.result if spawn.finished else None
    return spawn_json(spawn) | {
        "prompt": spawn.started.prompt,
        "reply": result and result.output,
        "data": spawn.decided and spawn.decided.data,
        "exit_code": result and result.exit_code,
        "tool_history": msgspec.to_builtins(result.tool_history if result else ()),
        "transcript": transcript(history, spawn),
    }
