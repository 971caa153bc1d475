"""A play's history, and one spawn of it, as lines."""

import time
from collections.abc import Iterator
from pathlib import Path

from looppool.types import records
from looppool.types.units import format_duration
from looppool.views import format as wording
from looppool.views import show_json as facts
from looppool.views.history import History, Spawn
from looppool.views.terminal.lines import (
    BLANK,
    OUTCOME_STYLES,
    Line,
    Span,
    dotted,
    field,
    gist,
    notice,
    quote,
    rule,
    table,
    tokens,
)


def date(epoch_seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(epoch_seconds))


def play(history: History, project: Path, *, titled: bool) -> Iterator[Line]:
    if titled:
        yield rule(history.id, "cyan", "─")
    rows = iter(table([_row(spawn) for spawn in history.spawns], "><<><"))
    indent = [(" " * (len(str(len(history.spawns))) + 2), "")]
    for entry in history.entries:
        if isinstance(entry, Spawn):
            yield Line(next(rows))
        record = entry.decided if isinstance(entry, Spawn) else entry
        is_the_end = record is history.entries[-1] and isinstance(record, records.Ended)
        if record and not is_the_end:
            yield from _aside(record, [*indent, (f"{_time(record.at)}  ", "dim")])
    if takeovers := facts.takeovers(history, project):
        yield BLANK
        yield Line([("To take a conversation over by hand, once the run stands still:", "dim")])
        cells = [[(f"  {role}", "cyan"), (command, "")] for role, command in takeovers.items()]
        yield from (Line(row, "whole") for row in table(cells, "<"))


def _time(epoch_seconds: float) -> str:
    return date(epoch_seconds).partition(" ")[2]


def _row(spawn: Spawn) -> list[Span]:
    started, finished, decided = spawn.started, spawn.finished, spawn.decided
    was_timed = finished and started.kind in ("agent", "run", "ask")
    cost = finished.spent.describe_cost() if finished and started.kind == "agent" else ""
    return [
        (str(started.spawn), "dim"),
        (_time(started.at), "dim"),
        (f"{facts.role(spawn)} {wording.turn(started)}", "cyan"),
        (format_duration(finished.seconds) if finished and was_timed else "", "dim"),
        (cost, "dim"),
        *_verdict(spawn),
        (f"  {gist(decided.reason or decided.content)}" if decided else "", "dim"),
    ]


def _verdict(spawn: Spawn) -> list[Span]:
    if spawn.decided:
        return wording.decision(spawn.decided, spawn.finished)
    return [("not yet decided" if spawn.finished else "unfinished", "yellow")]


def _aside(record: records.Record, lead: list[Span]) -> list[Line]:
    match record:
        case records.Waiting(limit=True):
            length = format_duration(round(record.until - record.at))
            until = wording.moment(record.until, record.at)
            text = f"{length} for the usage limit, until {until} ({gist(record.reason)})"
            return notice("wait", text, "yellow", lead)
        case records.Waiting():
            length = format_duration(max(record.until - record.at, 0))
            return notice("wait", f"{length} before trying again", "dim", lead)
        case records.Told():
            return notice("note", gist(record.text), "blue", lead)
        case records.Answered(answer=answer):
            text = dotted(["approved" if answer.approved else "rejected", gist(answer.text)])
            return notice("answer", text, "blue", lead)
        case records.Warned():
            return notice("warning", record.text, "yellow", lead)
        case records.Decided():
            return [line for w in record.warnings for line in notice("warning", w, "yellow", lead)]
        case records.Merged():
            return notice("merged", f"into {record.into} as {record.commit[:10]}", "green", lead)
        case records.Ended(ending=ending):
            return notice(ending.outcome, gist(ending.reason), OUTCOME_STYLES[ending.outcome], lead)
    return [Line([*lead, ("resumed", "dim")])]


def spawn(history: History, spawn: Spawn, project: Path) -> Iterator[Line]:
    started, finished = spawn.started, spawn.finished
    name = [(f"spawn {started.spawn} of {history.id}: ", ""), (facts.role(spawn), "bold cyan")]
    yield Line([*name, (f" {wording.turn(started)}", "cyan")], "whole")
    yield field("began", date(started.at))
    if finished and (price := wording.price(finished)):
        yield field("took", dotted([price, tokens(finished.spent), finished.result.model]))
    yield Line([*field("then", "").spans, *_verdict(spawn)])
    if transcript := facts.transcript(history, spawn):
        yield field("stream", transcript, fit="whole")
    yield from _section(
        {"run": "command", "ask": "question"}.get(started.kind, "prompt"), started.prompt
    )
    if finished and finished.result.tool_history:
        yield from (BLANK, rule("tool calls", "dim", "─"))
        for call in finished.result.tool_history:
            subject = wording.tool_subject(call, started.cwd or str(project))
            yield Line([(gist(call.name), "bold"), (f" {subject}", "")])
            yield from quote(
                call.error or call.output or "", [("  ", "")], 5, "red" if call.error else "dim"
            )
    if finished:
        yield from _section("reply", finished.result.output)
    if spawn.decided:
        yield from _section("not accepted", spawn.decided.reason or "")


def _section(title: str, text: str) -> Iterator[Line]:
    if text.strip():
        yield from (BLANK, rule(title, "dim", "─"))
        for line in quote(text, [], None):
            yield Line(line.spans[-1:], "whole")
