"""The lines of the live view that stay on the screen, one or more for each record and event."""

import enum
from collections.abc import Iterator
from pathlib import Path

from looppool.types import events, records
from looppool.types.outcomes import Outcome, PlayResult
from looppool.types.playbook import CONTAINER_KINDS
from looppool.types.records import Decided, Record, Settled, SpawnFinished, SpawnStarted
from looppool.types.tries import Try
from looppool.types.units import format_duration
from looppool.views import format, grades
from looppool.views.format import dotted, gist
from looppool.views.terminal import lines
from looppool.views.terminal.lines import BLANK, OUTCOME_STYLES, Line, Span, notice, quote
from looppool.views.terminal.progress import PlayProgress

_EXCERPT_ROWS = 3
_REMEMBERED_WARNINGS = 1000
_MARKS: dict[Outcome | None, str] = {
    Outcome.COMPLETED: "✓",
    Outcome.EXHAUSTED: "○",
    Outcome.INTERRUPTED: "○",
    Outcome.PAUSED: "○",
}


class Detail(enum.IntEnum):
    """How much is shown. Each level includes those before it."""

    WARNINGS = enum.auto()
    SETBACKS = enum.auto()
    SPAWNS = enum.auto()
    TOOLS = enum.auto()
    EVERYTHING = enum.auto()


class Narrator:
    """Turns records and events into lines.

    It must be given each record before the play's progress takes that record in.
    """

    def __init__(self, project: Path, verbosity: int, *, is_pool: bool, has_panel: bool) -> None:
        if verbosity:
            detail = Detail.EVERYTHING if verbosity > 0 else Detail.WARNINGS
        elif is_pool:
            detail = Detail.SETBACKS if has_panel else Detail.SPAWNS
        else:
            detail = Detail.TOOLS
        self._project, self._detail = project, detail
        self._is_pool, self._has_panel = is_pool, has_panel
        self._rows = None if detail is Detail.EVERYTHING else _EXCERPT_ROWS
        """The number of rows that are shown of a reply, or None for all of them."""
        self._told: set[object] = set()

    def record(self, play: PlayProgress, record: Record) -> Iterator[Line]:
        spawns_are_told = self._detail >= Detail.SPAWNS
        match record:
            case SpawnStarted() if spawns_are_told:
                yield from self._started(play, record)
            case SpawnFinished() if record.result.tool_history:
                yield from self._unseen_tools(play, record)
            case Decided():
                if spawns_are_told:
                    yield from self._decided(play, record)
                for warning in record.warnings:
                    yield from self._warning(play, record.lane, warning)
            case records.Settled(attempt=Try() as attempt):
                yield from self._try_ended(play, record, attempt)
            case records.Measuring() if spawns_are_told:
                yield Line([*self._name(play), ("measuring the result against the start", "dim")])
            case records.Warned():
                yield from self._warning(play, record.lane, record.text)
            case records.Waiting() if record.limit or record.outage:
                if self._is_news(record.until):
                    yield from notice("waiting", format.long_wait(record), "yellow")
            case records.Told() if self._detail >= Detail.SETBACKS:
                if self._is_news((record.text, int(record.at))):
                    yield from notice("note for the next agent", record.text, "blue")
            case records.Resumed() if spawns_are_told:
                yield Line([*self._name(play), ("resumed", "dim")])
            case records.Tried(stage="begun" | "waived") if self._detail >= Detail.SETBACKS:
                yield from notice("trial", grades.trial(record), "dim")
            case records.Branched() if spawns_are_told:
                yield Line([*self._name(play), (f"on branch {record.branch}", "dim")], "whole")
            case records.Merged() if spawns_are_told:
                merged = f"merged into {record.into} as {record.commit[:10]}"
                yield Line([*self._name(play), (merged, "green")])
            case records.HandedBack() if self._detail >= Detail.SETBACKS:
                yield from notice("handed back", record.reason, "yellow", self._name(play))

    def event(self, play: PlayProgress, spawn: SpawnStarted, event: events.Event) -> Iterator[Line]:
        if self._detail < Detail.TOOLS:
            return
        lead = self._lead(play, spawn.lane)
        match event:
            case events.ToolStarted():
                subject = format.tool_subject(event.call, spawn.cwd or self._project)
                yield Line([*lead, (gist(event.call.name), ""), (f" {subject}", "dim")])
            case events.ToolFinished() if self._detail is Detail.EVERYTHING:
                yield from lines.tool_result(event.call, lead)
            case events.ToolFinished() if event.call.error:
                yield Line([*lead, ("  ✗ ", "red"), (gist(event.call.error), "dim")])
            case events.Status():
                yield Line([*lead, (gist(event.text), "yellow")])
            case events.Said() if self._detail is Detail.EVERYTHING:
                yield from quote(event.text, lead, None)

    def ended(self, result: PlayResult) -> Iterator[Line]:
        """Yield a line for a play of a pool. A lone play's ending is left to the summary."""
        is_completed = result.outcome is Outcome.COMPLETED
        least = Detail.SPAWNS if is_completed else Detail.SETBACKS
        if not self._is_pool or self._detail < least:
            return
        style = OUTCOME_STYLES[result.outcome]
        mark = _MARKS.get(result.outcome, "✗")
        facts = dotted(format_duration(result.spent.time), result.spent.describe_cost())
        why = "" if is_completed else gist(result.reason)
        how = dotted(result.outcome or "is elsewhere", result.proof.grade if result.proof else None)
        name = [(f"{mark} ", style), (result.id, ""), (f" {how}", style)]
        yield Line([*name, (f"  {facts}  ", "dim"), (why, "")])

    def _started(self, play: PlayProgress, record: SpawnStarted) -> Iterator[Line]:
        has_new_todos = record.todos and record.todos != play.todos
        if has_new_todos and (not self._has_panel or self._detail is Detail.EVERYTHING):
            todos = gist(", ".join(record.todos or ()), 1000)
            yield Line([*self._name(play), ("to do: ", "dim"), (todos, "")], "whole")
        if self._has_panel and not self._is_pool and not record.lane:
            yield BLANK
        role = format.role_path(record.lane, record.role)
        command = f"  $ {gist(record.prompt)}" if record.kind == "run" else ""
        turn = (f" {format.turn(record)}", "cyan")
        yield Line([*self._name(play), (role, "bold cyan"), turn, (command, "dim")])
        if self._detail is Detail.EVERYTHING and record.kind == "agent":
            yield from quote(record.prompt, self._lead(play, record.lane), None, "dim")

    def _unseen_tools(self, play: PlayProgress, record: SpawnFinished) -> Iterator[Line]:
        """Show a spawn's tool calls afterwards if no events came, as from another machine."""
        if (activity := play.activities.get(record.lane)) and not activity.has_used_tools:
            for call in record.result.tool_history:
                yield from self.event(play, activity.started, events.ToolStarted(call))
                yield from self.event(play, activity.started, events.ToolFinished(call))

    def _decided(self, play: PlayProgress, record: Decided) -> Iterator[Line]:
        lead = self._lead(play, record.lane)
        finished = play.last_finished(record.lane)
        spans = lines.decision(record, finished)
        if record.verdict == "routed":
            if record.role:
                used_up = f"{format.role_path(record.lane, record.role)} has used its iterations "
                yield Line([*self._name(play), (used_up, "yellow"), *spans])
            return
        retry = None
        if record.verdict in ("failed", "refused") and not (record.ending or record.route):
            delay = f" in {format_duration(record.delay_seconds)}" if record.delay_seconds else ""
            retry = f"trying again{delay}"
        facts = dotted(format.price(finished) if finished else None, retry)
        is_in_the_summary = record.ending and not record.lane and not self._is_pool
        if not is_in_the_summary or self._detail is Detail.EVERYTHING:
            yield from quote(self._words(record, finished), lead, self._rows)
        yield Line([*lead, *spans, (f"  {facts}", "dim")])

    def _try_ended(self, play: PlayProgress, record: Settled, attempt: Try) -> Iterator[Line]:
        """Say what became of a try. If it passed and is still reverted, say why."""
        if self._detail >= (Detail.SETBACKS if attempt.kept else Detail.SPAWNS):
            last = play.last_finished(())
            style = "green" if attempt.kept else "dim"
            why = gist(attempt.result) if last and last.result.ok and not attempt.kept else ""
            yield Line([*self._lead(play, ()), (dotted(format.try_ending(record), why), style)])

    def _words(self, record: Decided, finished: SpawnFinished | None) -> str:
        """Choose what to show of a reply. Of a command's output, the last rows say the most."""
        if record.verdict in ("postponed", "cut_off"):
            return ""
        if record.verdict != "accepted":
            return record.reason or ""
        if self._detail < Detail.TOOLS or (finished and finished.kind in CONTAINER_KINDS):
            return ""
        if not finished or finished.kind != "run" or self._detail is Detail.EVERYTHING:
            return record.content
        result = finished.result
        if result.metric or (result.proof and result.proof.objections):
            return record.content  # these begin with looppool's verdict
        rows = [row for row in record.content[-2000:].split("\n") if row.strip()]
        last_rows = rows[-1:] if result.ok else rows[-_EXCERPT_ROWS:]
        return "\n".join(gist(row, 100) for row in last_rows)

    def _warning(self, play: PlayProgress, lane: tuple[str, ...], text: str) -> Iterator[Line]:
        if self._is_news(text):
            indented = self._detail >= Detail.SPAWNS
            lead = self._lead(play, lane) if indented else self._name(play)
            yield from notice("warning", text, "yellow", lead)

    def _is_news(self, what: object) -> bool:
        """Remember something, and return False if it was told before.

        That applies only to a pool, where every play may get the same warning or note.
        """
        if not self._is_pool:
            return True
        if len(self._told) > _REMEMBERED_WARNINGS:
            self._told.clear()
        is_new = what not in self._told
        self._told.add(what)
        return is_new

    def _name(self, play: PlayProgress) -> list[Span]:
        return [(f"{play.id} ", "dim")] if self._is_pool else []

    def _lead(self, play: PlayProgress, lane: tuple[str, ...]) -> list[Span]:
        """Begin one of a spawn's further lines. Lanes may interleave, so they are named."""
        return [*self._name(play), (f"  {lane[-1]}: " if lane else "  ", "dim")]
