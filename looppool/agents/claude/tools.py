"""The tool calls of one spawn, kept to a bounded size."""

from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from looppool.types.events import Event, ToolCall, ToolFinished, ToolStarted
from looppool.types.limits import TOOL_CALLS, TOOL_TEXT_CHARS
from looppool.types.text import shorten

_MAX_ITEMS = 100


class ToolLog:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit
        self._open: dict[str, ToolCall] = {}
        self._done: deque[ToolCall] = deque(maxlen=TOOL_CALLS)

    def started(self, call_id: str, name: str, input: Any) -> None:
        if len(self._open) >= TOOL_CALLS:
            oldest = next(iter(self._open))
            self._done.append(self._open.pop(oldest))
        self._open[call_id] = call = ToolCall(name, _shortened(input))
        self._emit(ToolStarted(call))

    def is_open(self, call_id: str) -> bool:
        return call_id in self._open

    def finished(self, call_id: str, text: str, *, failed: bool) -> None:
        if call := self._open.pop(call_id, None):
            text = shorten(text, TOOL_TEXT_CHARS)
            call = replace(call, error=text) if failed else replace(call, output=text)
            self._done.append(call)
            self._emit(ToolFinished(call))

    @property
    def history(self) -> tuple[ToolCall, ...]:
        return (*self._done, *self._open.values())[-TOOL_CALLS:]


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in list(value.items())[:_MAX_ITEMS]}
    if isinstance(value, list):
        return [_shortened(item) for item in value[:_MAX_ITEMS]]
    return shorten(value, TOOL_TEXT_CHARS) if isinstance(value, str) else value


def text_of(content: Any) -> str:
    """A tool's result is a text, or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(part.get("text") or f"[{part['type']}]" for part in content)
    return str(content or "")
