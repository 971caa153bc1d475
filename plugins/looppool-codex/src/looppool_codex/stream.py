"""One turn of `codex exec --json`.

Invariants:
- Only `turn.completed` is success. An `error` event may be a retry that then works.
- The reply is the last messages that have no tool call between them, and never a tool's output.
- A line that is not an event, or an event that is not known, is passed over.
"""

import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from looppool import ToolCall, events

Json = dict[str, Any]

UNKNOWN_SHAPE = (ValueError, TypeError, KeyError, AttributeError)
_TOOL_CALLS = 200
_TEXT_CHARS = 4000
_RETRY_SECONDS = 60.0
"""codex does not say how long it pauses before a retry. Its next event ends the pause early."""


class Usage(NamedTuple):
    tokens: int
    output_tokens: int
    cached_tokens: int = 0

    @classmethod
    def of(cls, usage: Json) -> "Usage":
        """codex counts what was read from the cache as input, and looppool does not."""
        cached, output = int(usage.get("cached_input_tokens", 0)), int(usage["output_tokens"])
        return cls(int(usage["input_tokens"]) - cached + output, output, cached)


class Turn:
    def __init__(self, emit: Callable[[events.Event], None]) -> None:
        self._emit = emit
        self._unread = bytearray()
        self._running: set[str] = set()
        self._error: str | None = None
        self._is_complete = False
        self._parts: list[str] = []
        self._is_answering = False
        self.is_over = False
        self.has_just_used_a_tool = False
        self.thread: str | None = None
        self.usage: Usage | None = None
        self.tools: deque[ToolCall] = deque(maxlen=_TOOL_CALLS)

    @property
    def reply(self) -> str:
        return "\n\n".join(self._parts)

    @property
    def was_turned_away(self) -> bool:
        """True if the turn failed before the model had said or done anything."""
        return self.is_over and not (self._is_complete or self._parts or self.tools)

    def feed(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line = (self._unread + end).decode(errors="replace")
            self._unread.clear()
            with suppress(*UNKNOWN_SHAPE):
                self._read(json.loads(line))
        self._unread += rest

    def failure(self, exit_code: int | None, stderr: str) -> str | None:
        if self._is_complete:
            return None
        said = self._error or stderr.strip()[-_TEXT_CHARS:]
        if self.is_over and said:
            return said
        return f"{said}\ncodex ended with no result (exit code {exit_code})".lstrip()

    def _read(self, event: Json) -> None:
        self.has_just_used_a_tool = False
        match event["type"]:
            case "thread.started":
                self.thread = str(event["thread_id"])
                self._emit(events.SessionOpened(self.thread))
            case "item.started":
                self._start(event["item"])
            case "item.completed":
                self._complete(event["item"])
            case "error":
                self._error = str(event["message"])
                pause = _RETRY_SECONDS if self._error.startswith("Reconnecting") else None
                self._emit(events.Status(_shortened(self._error), pause))
            case "turn.failed":
                self.is_over = True
                self._error = str(event["error"]["message"])
            case "turn.completed":
                self.is_over = self._is_complete = True
                self.usage = Usage.of(event["usage"])

    def _start(self, item: Json) -> None:
        if (call := _call(item)) and item["id"] not in self._running:
            self._running.add(item["id"])
            self._emit(events.ToolStarted(call))

    def _complete(self, item: Json) -> None:
        if item["type"] == "agent_message":
            self._hear(str(item["text"]), is_aside=item.get("phase") == "commentary")
        elif item["type"] == "error":
            self._emit(events.Status(_shortened(item["message"])))
        elif call := _call(item):
            self._start(item)
            self._running.remove(item["id"])
            self.tools.append(_finished(call, item))
            self._emit(events.ToolFinished(self.tools[-1]))
            self._is_answering = False
            self.has_just_used_a_tool = True

    def _hear(self, text: str, *, is_aside: bool) -> None:
        if not text.strip():
            return
        if is_aside or not self._is_answering:
            self._parts.clear()
        if text not in self._parts:  # a request that is retried may give a part again
            self._parts.append(text)
        self._is_answering = not is_aside
        self._emit(events.Said(_shortened(text)))


def _call(item: Json) -> ToolCall | None:
    match item["type"]:
        case "command_execution":
            return ToolCall("shell", {"command": _shortened(item["command"])})
        case "file_change":
            return ToolCall("apply_patch", {"changes": item["changes"]})
        case "mcp_tool_call":
            return ToolCall(f"mcp__{item['server']}__{item['tool']}", item.get("arguments"))
        case "web_search":
            return ToolCall("web_search", {"query": item.get("query")})
    return None


def _finished(call: ToolCall, item: Json) -> ToolCall:
    said = item.get("aggregated_output") or item.get("error") or item.get("result") or ""
    text = _shortened(said if isinstance(said, str) else json.dumps(said, ensure_ascii=False))
    if item.get("status", "completed") == "completed":
        return ToolCall(call.name, call.input, output=text)
    how = f"exit code {item['exit_code']}" if item.get("exit_code") else item["status"]
    return ToolCall(call.name, call.input, error=f"{how}: {text}" if text else how)


def _shortened(text: str) -> str:
    return text if len(text) <= _TEXT_CHARS else text[: _TEXT_CHARS - 1] + "…"
