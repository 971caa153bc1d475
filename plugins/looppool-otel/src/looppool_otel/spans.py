"""A play's records and events as spans. Both come with their secrets masked."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from opentelemetry.context import Context
from opentelemetry.trace import Span, StatusCode, set_span_in_context

from looppool import PlayInfo, PlayResult, SpawnResult, ToolCall, events, records
from looppool_otel import attributes
from looppool_otel.attributes import Attributes
from looppool_otel.export import Export

Lane = tuple[str, ...]


class _Tool(NamedTuple):
    call: ToolCall
    span: Span


@dataclass
class _Spawn:
    """A spawn's span stays open until the decision about its reply is recorded."""

    span: Span
    tools: list[_Tool] = field(default_factory=list)
    finished_ns: int | None = None
    result: SpawnResult | None = None


class PlayTrace:
    def __init__(self, export: Export, play: PlayInfo, with_content: bool) -> None:
        self._tracer, self._with_content = export.tracer, with_content
        self._root = export.start_trace(f"invoke_workflow {play.run.playbook}", str(play.folder))
        self._describe(self._root, attributes.of_play(play))
        self._open: dict[Lane, _Spawn] = {}
        self._lock = threading.Lock()

    def add_record(self, record: records.Record) -> None:
        with self._lock:
            spawn = self._open.get(record.lane)
            match record:
                case records.SpawnStarted():
                    self._start_spawn(record)
                case records.SpawnFinished() if spawn:
                    spawn.finished_ns, spawn.result = _ns(record.at), record.result
                    self._describe(spawn.span, attributes.of_result(record))
                case records.Decided(spawn=int()) if spawn:
                    self._describe(spawn.span, attributes.of_decision(record, spawn.result))
                    self._end_spawn(record.lane)
                case records.Waiting():
                    self._root.add_event("looppool.waiting", attributes.of_wait(record))
                case records.Resumed():
                    self._root.set_attribute("looppool.resumed", True)

    def add_event(self, lane: Lane, event: events.Event) -> None:
        with self._lock:
            match self._open.get(lane), event:
                case _Spawn() as spawn, events.ToolStarted(call):
                    span = self._tracer.start_span(f"execute_tool {call.name}", _inside(spawn.span))
                    spawn.tools.append(_Tool(call, span))
                case _Spawn() as spawn, events.ToolFinished(call):
                    self._end_tool(spawn, call)

    def end(self, result: PlayResult) -> None:
        with self._lock:
            for lane in list(self._open):
                self._end_spawn(lane)
            self._describe(self._root, attributes.of_ending(result))
            self._root.end()

    def _start_spawn(self, record: records.SpawnStarted) -> None:
        self._end_spawn(record.lane)
        outer = self._open.get(record.lane[:-1]) if record.lane else None
        name = f"{'invoke_agent' if record.kind == 'agent' else record.kind} {record.role}"
        parent = _inside(outer.span if outer else self._root)
        span = self._tracer.start_span(name, parent, start_time=_ns(record.at))
        self._describe(span, attributes.of_spawn(record))
        self._open[record.lane] = _Spawn(span)

    def _end_spawn(self, lane: Lane) -> None:
        if spawn := self._open.pop(lane, None):
            for call, span in spawn.tools:
                self._describe(span, attributes.of_tool(call) | {"error.type": "unfinished"})
                span.end(spawn.finished_ns)
            spawn.span.end(spawn.finished_ns)

    def _end_tool(self, spawn: _Spawn, call: ToolCall) -> None:
        """Calls have no id, so end the earliest of the same name, preferring the same input."""
        namesakes = [tool for tool in spawn.tools if tool.call.name == call.name]
        if not namesakes:
            return
        tool = next((tool for tool in namesakes if tool.call.input == call.input), namesakes[0])
        spawn.tools.remove(tool)
        self._describe(tool.span, attributes.of_tool(call))
        tool.span.end()

    def _describe(self, span: Span, described: Attributes) -> None:
        for name, value in described.items():
            if value is not None and (self._with_content or name not in attributes.CONTENT):
                span.set_attribute(name, value)
        if described.get("error.type"):
            span.set_status(StatusCode.ERROR)


def _inside(span: Span) -> Context:
    return set_span_in_context(span, Context())


def _ns(epoch_seconds: float) -> int:
    return int(epoch_seconds * 1e9)
