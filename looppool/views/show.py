"""What `looppool show` prints of a run and of one spawn, as lines and as JSON."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from looppool.errors import UsageError
from looppool.store import layout
from looppool.store.stored_run import StoredRun
from looppool.types import records
from looppool.types.playbook import CONTAINER_KINDS
from looppool.types.records import Record
from looppool.types.tries import overall
from looppool.types.units import format_duration
from looppool.views import format, grades
from looppool.views.format import dotted, gist, moment
from looppool.views.history import FullHistory, Spawn, trimmed
from looppool.views.next_steps import answer_commands, in_folder, resume_commands
from looppool.views.stored import stored_info, stored_result
from looppool.views.terminal import lines
from looppool.views.terminal.heading import heading
from looppool.views.terminal.lines import BLANK, Line, Span, field, notice, rule, table
from looppool.views.terminal.summary import summary

_DATE = "%Y-%m-%d %H:%M:%S"


class RunView:
    """Some of the plays of a stored run. `with_spawns` adds a line for each of their spawns."""

    def __init__(self, run: StoredRun, play_ids: Sequence[str], *, with_spawns: bool) -> None:
        self._run, self._with_spawns = run, with_spawns
        self._is_live = run.is_going
        self._result = stored_result(run, play_ids)
        self._histories = [
            FullHistory.read_through(trimmed, run, play.id) for play in self._result.plays
        ]
        configured = (record for history in self._histories for record in history.configured)
        self._info = stored_info(run, play_ids, configured)
        self._tasks = [str(history.vars.get("task") or "") for history in self._histories]

    def lines(self) -> Iterator[Line]:
        run = self._run
        is_pool = len(run.manifest.plays) > 1
        yield from heading(self._info, is_pool=is_pool)
        yield field("began", moment(run.manifest.created, _DATE))
        if task := next((task for task in self._tasks if task), ""):
            yield field("task", gist(task))
        if self._with_spawns:
            for history in self._histories:
                yield BLANK
                if is_pool:
                    yield rule(history.id, "cyan", "─")
                yield from _timeline(history, run.layout.project)
        yield BLANK
        if self._is_live:
            if not self._with_spawns:  # a timeline has the wait already
                yield from self._wait()
            command = "watch" if run.is_live else "resume"
            yield field("follow", f"looppool {command} {run.id}", fit="whole")
        more = f"looppool show {run.id}"
        if is_pool:
            more += " -k PLAY"
        if self._with_spawns:
            more += " --spawn N"
        yield from (field("more", more, fit="whole"), BLANK)
        yield from summary(self._info, self._result, live=self._is_live)

    def _wait(self) -> list[Line]:
        """Tell of the usage limit or the outage that plays are waiting out now."""
        latest = (history.entries[-1] for history in self._histories if history.entries)
        waits = [w for w in latest if isinstance(w, records.Waiting) and (w.limit or w.outage)]
        return _aside(max(waits, key=lambda wait: wait.at), []) if waits else []

    def to_json(self) -> dict[str, object]:
        info, result = self._info, self._result
        commands = [*answer_commands(info, result).values()]
        commands += (command for _, command in resume_commands(info, result))
        return result.to_json() | {
            "outcome": None if self._is_live else result.outcome,
            "live": self._is_live,
            "playbook": info.playbook,
            "task": next(iter(self._tasks), ""),
            "seconds": round(result.seconds, 3),
            "resume": [] if self._is_live else commands,
            "plays": [
                play.to_json() | _play_json(history, info.project)
                for play, history in zip(result.plays, self._histories, strict=True)
            ],
        }


class SpawnView:
    """One spawn of a stored run, with its whole prompt, tool calls and reply."""

    def __init__(self, run: StoredRun, play_id: str, number: int) -> None:
        def trim_others(record: Record) -> Record:
            return record if getattr(record, "spawn", None) == number else trimmed(record)

        history = FullHistory.read_through(trim_others, run, play_id)
        spawns = {spawn.number: spawn for spawn in history.spawns}
        if number not in spawns:
            known = f"choose from 1 to {max(spawns)}" if spawns else "it has none"
            raise UsageError(f"{play_id} has no spawn {number} ({known})")
        self._play_id = play_id
        self._spawn = spawns[number]
        self._project = run.layout.project
        path = layout.transcript(history.folder, number)
        self._transcript = str(path) if path.exists() else None

    def lines(self) -> Iterator[Line]:
        spawn, started, finished = self._spawn, self._spawn.started, self._spawn.finished
        name = [(f"spawn {spawn.number} of {self._play_id}: ", ""), (_role(spawn), "bold cyan")]
        yield Line([*name, (f" {format.turn(started)}", "cyan")], "whole")
        yield field("began", moment(started.at, _DATE))
        if finished and (price := format.price(finished)):
            yield field("took", dotted(price, format.tokens(finished.spent), finished.result.model))
        yield Line([*field("then", "").spans, *_verdict(spawn)])
        if self._transcript:
            yield field("stream", self._transcript, fit="whole")
        title = {"run": "command", "ask": "question"}.get(started.kind, "prompt")
        yield from _section(title, started.prompt)
        if finished and finished.result.tool_history:
            yield from (BLANK, rule("tool calls", "dim", "─"))
            for call in finished.result.tool_history:
                subject = format.tool_subject(call, started.cwd or self._project)
                yield Line([(gist(call.name), "bold"), (f" {subject}", "")])
                yield from lines.tool_result(call, [])
        if finished:
            yield from _section("reply", finished.result.output)
        if spawn.decided:
            yield from _section("not accepted", spawn.decided.reason or "")

    def to_json(self) -> dict[str, object]:
        spawn = self._spawn
        result = spawn.finished.result if spawn.finished else None
        return _spawn_json(spawn) | {
            "prompt": spawn.started.prompt,
            "reply": result.output if result else None,
            "data": spawn.decided.data if spawn.decided else None,
            "exit_code": result.exit_code if result else None,
            "tool_history": msgspec.to_builtins(result.tool_history if result else ()),
            "transcript": self._transcript,
        }


def _timeline(history: FullHistory, project: Path) -> Iterator[Line]:
    """Yield a row for each spawn, with what happened between them. The summary has the ending."""
    rows = iter(table([_row(spawn) for spawn in history.spawns], "><<><"))
    number_columns = len(str(len(history.spawns)))
    indent = [(" " * (number_columns + 2), "")]
    for entry in history.entries:
        if isinstance(entry, Spawn):
            yield Line(next(rows))
        record = entry.decided if isinstance(entry, Spawn) else entry
        is_the_end = record is history.entries[-1] and isinstance(record, records.Ended)
        if record and not is_the_end:
            yield from _aside(record, [*indent, (f"{moment(record.at)}  ", "dim")])
    if takeovers := _takeovers(history, project):
        yield BLANK
        yield Line([("To take a conversation over by hand, once the run stands still:", "dim")])
        cells = [[(f"  {role}", "cyan"), (command, "")] for role, command in takeovers.items()]
        yield from (Line(row, "whole") for row in table(cells, "<"))


def _role(spawn: Spawn) -> str:
    return format.role_path(spawn.started.lane, spawn.started.role)


def _row(spawn: Spawn) -> list[Span]:
    started, finished, decided = spawn.started, spawn.finished, spawn.decided
    was_timed = started.kind not in CONTAINER_KINDS
    return [
        (str(started.spawn), "dim"),
        (moment(started.at), "dim"),
        (f"{_role(spawn)} {format.turn(started)}", "cyan"),
        (format_duration(finished.seconds) if finished and was_timed else "", "dim"),
        (finished.spent.describe_cost() if finished and started.kind == "agent" else "", "dim"),
        *_verdict(spawn),
        (f"  {gist(decided.reason or decided.content)}" if decided else "", "dim"),
    ]


def _verdict(spawn: Spawn) -> list[Span]:
    if spawn.decided:
        return lines.decision(spawn.decided, spawn.finished)
    return [("not yet decided" if spawn.finished else "unfinished", "yellow")]


def _aside(record: Record, lead: list[Span]) -> list[Line]:
    """Tell of a record that is no spawn's own, or of a decision's warnings."""
    match record:
        case records.Waiting(limit=True) | records.Waiting(outage=True):
            return notice("wait", format.long_wait(record), "yellow", lead)
        case records.Waiting():
            length = format_duration(max(record.until - record.at, 0))
            return notice("wait", f"{length} before trying again", "dim", lead)
        case records.Told():
            return notice("note", gist(record.text), "blue", lead)
        case records.Answered(answer=answer):
            text = dotted("approved" if answer.approved else "rejected", gist(answer.text))
            return notice("answer", text, "blue", lead)
        case records.Warned():
            return notice("warning", record.text, "yellow", lead)
        case records.Decided():
            return [line for w in record.warnings for line in notice("warning", w, "yellow", lead)]
        case records.Merged():
            return notice("merged", f"into {record.into} as {record.commit[:10]}", "green", lead)
        case records.Settled(attempt=attempt) if attempt:
            return [Line([*lead, (format.try_ending(record), "green" if attempt.kept else "dim")])]
        case records.Measured():
            return notice("measured", overall(record.final), "dim", lead)
        case records.Undone():
            return notice("undone", record.how, "yellow", lead)
        case records.Tried():
            return notice("trial", grades.trial(record), "dim", lead)
        case records.HandedBack():
            return notice("handed back", record.reason, "yellow", lead)
        case records.Published():
            return notice("published", record.output, "green", lead)
        case records.Ended(ending=ending):
            style = lines.OUTCOME_STYLES[ending.outcome]
            return notice(ending.outcome, gist(ending.reason), style, lead)
        case records.Resumed():
            return [Line([*lead, ("resumed", "dim")])]
    return []


def _section(title: str, text: str) -> Iterator[Line]:
    if text.strip():
        yield from (BLANK, rule(title, "dim", "─"))
        yield from (Line([(row, "")], "whole") for row in lines.rows_of(text))


def _takeovers(history: FullHistory, project: Path) -> dict[str, str]:
    """For each role that claude played, give the command that opens its latest conversation."""
    commands = {}
    latest = {_role(s): s for s in history.spawns if s.started.agent == "claude" and s.session_id}
    for name, spawn in latest.items():
        folder = Path(spawn.started.cwd or project)
        if not folder.is_dir():  # its worktree has been removed
            folder = project
        commands[name] = in_folder(folder, "claude", "--resume", spawn.session_id or "")
    return commands


def _play_json(history: FullHistory, project: Path) -> dict[str, object]:
    warnings = [warning for _, decided in history.decisions for warning in decided.warnings]
    return {
        "spawns": [_spawn_json(spawn) for spawn in history.spawns],
        "waits": [_wait_json(wait) for wait in history.asides(records.Waiting)],
        "notes": [told.text for told in history.asides(records.Told)],
        "warnings": warnings + [warned.text for warned in history.asides(records.Warned)],
        "take_over": _takeovers(history, project),
        "tries": [msgspec.structs.asdict(each) for each in history.state.tries.past],
        "set_aside": _paths(layout.set_aside(history.folder)),
        "kept": _paths(layout.kept_files(history.folder)),
    }


def _wait_json(wait: records.Waiting) -> dict[str, object]:
    facts = {"at": wait.at, "until": wait.until, "usage_limit": wait.limit, "reason": wait.reason}
    return {**facts, "outage": True} if wait.outage else facts


def _paths(files: dict[Path, list[str]]) -> list[str]:
    return [str(folder / name) for folder, names in files.items() for name in names]


def _spawn_json(spawn: Spawn) -> dict[str, object]:
    started, finished, decided = spawn.started, spawn.finished, spawn.decided
    return {
        "spawn": started.spawn,
        "role": started.role,
        "lane": started.lane,
        "kind": started.kind,
        "iteration": started.iteration,
        "at": started.at,
        "seconds": round(finished.seconds, 3) if finished else None,
        "cost_usd": finished.result.cost_usd if finished else None,
        "tokens": finished.result.tokens if finished else None,
        "verdict": decided.verdict if decided else None,
        "marker": decided.marker if decided else None,
        "reason": decided.reason if decided else None,
    }
