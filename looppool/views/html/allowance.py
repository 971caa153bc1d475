"""How much text the page has room for. The more spawns share it, the less each gets."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from looppool import RunResult, ToolCall
from looppool.types.records import Decided, Record, SpawnFinished, SpawnStarted
from looppool.types.text import shorten

_SHARE_CHARS = 4_000_000
"""For each of: all prompts, all replies, all tool calls, the spawns' diffs and the plays'."""
_MOST_CHARS = 200_000
_LEAST_CHARS = 400
_CALL_CHARS = 160
_GIST_KEYS = ("command", "file_path", "path", "pattern", "url", "query", "description")


@dataclass(frozen=True)
class Allowance:
    chars: int
    """For one spawn's prompt, and as many for its reply, its tool calls and its diff."""
    play_chars: int
    """For one play's diff."""
    mask: Callable[[str], str]

    @classmethod
    def shared_by(cls, result: RunResult, mask: Callable[[str], str]) -> "Allowance":
        spawns = sum(len(play.path) + 1 for play in result.plays)
        each = min(max(_SHARE_CHARS // max(spawns, 1), _LEAST_CHARS), _MOST_CHARS)
        return cls(each, max(_SHARE_CHARS // 4 // max(len(result.plays), 1), each), mask)

    def clip(self, value: Any, chars: int | None = None) -> str:
        """Masked first, since a secret that is cut in two is no longer found."""
        text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
        chars = chars or self.chars
        return text if len(text) <= chars else shorten(self.mask(text), chars)

    def trim(self, record: Record) -> Record:
        """A record as the page shows it, so that a long night need not fit in memory."""
        if isinstance(record, SpawnStarted):
            return replace(record, prompt=self.clip(record.prompt))
        if isinstance(record, SpawnFinished):
            result = record.result
            output, calls = self.clip(result.output), self._calls(result.tool_history)
            return replace(record, result=replace(result, output=output, tool_history=calls))
        if isinstance(record, Decided):
            step = record.step and replace(record.step, message=None)
            return replace(record, content=self.clip(record.content), step=step)
        return record

    def _calls(self, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
        """The latest that fit, with inputs as text. Each of the others leaves only its name."""
        kept = calls[-max(self.chars // _CALL_CHARS, 1) :]
        chars = max(self.chars // max(len(kept), 1), _CALL_CHARS) // 2
        return (
            *(ToolCall(call.name) for call in calls[: len(calls) - len(kept)]),
            *(
                ToolCall(
                    call.name,
                    self.clip(_as_text(call.input), chars),
                    call.output and self.clip(call.output, chars),
                    call.error and self.clip(call.error, chars),
                )
                for call in kept
            ),
        )


def _as_text(input: Any) -> str:
    """What a call is about on the first line, and then its other arguments."""
    if not isinstance(input, dict):
        return "" if input is None else _plain(input)
    main = next((key for key in _GIST_KEYS if key in input), None)
    others = (f"{key}: {_plain(value)}" for key, value in input.items() if key != main)
    return "\n".join([*([_plain(input[main])] if main else []), *others])


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
