"""How much of each text the page has room for, so that a long run still gives a small file."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from looppool import RunResult, ToolCall
from looppool.types.records import Record
from looppool.types.text import shorten
from looppool.views.format import subject_key
from looppool.views.history import trimmed

_SHARE_CHARS = 4_000_000
"""All prompts share this much room. So do all replies, all tool calls and all diffs."""
_PLAY_DIFFS_CHARS = 1_000_000
"""The diffs of whole plays share this much."""
_MOST_CHARS = 200_000
_LEAST_CHARS = 400
_CALL_CHARS = 160


@dataclass(frozen=True)
class Allowance:
    chars: int
    """The room for one spawn's prompt. Its reply, tool calls and diff each get as much."""
    play_chars: int
    """The room for one play's diff."""
    mask: Callable[[str], str]

    @classmethod
    def shared_by(cls, result: RunResult, mask: Callable[[str], str]) -> "Allowance":
        """Share the room equally among a run's spawns, and among its plays."""
        spawns = sum(len(play.path) + 1 for play in result.plays)
        chars = min(max(_SHARE_CHARS // max(spawns, 1), _LEAST_CHARS), _MOST_CHARS)
        play_chars = _PLAY_DIFFS_CHARS // max(len(result.plays), 1)
        return cls(chars, max(play_chars, chars), mask)

    def clip(self, value: Any, chars: int | None = None) -> str:
        """Shorten a value. It is masked first, since half of a secret would not be found."""
        text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
        chars = chars or self.chars
        return text if len(text) <= chars else shorten(self.mask(text), chars)

    def trim(self, record: Record) -> Record:
        return trimmed(record, self.clip, self._calls)

    def _calls(self, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
        """Keep the latest calls that fit, with their inputs as text, and the others' names."""
        kept = calls[-max(self.chars // _CALL_CHARS, 1) :]
        chars = max(self.chars // max(len(kept), 1), _CALL_CHARS) // 2
        earlier = [ToolCall(call.name) for call in calls[: len(calls) - len(kept)]]
        return (*earlier, *(self._clip_call(call, chars) for call in kept))

    def _clip_call(self, call: ToolCall, chars: int) -> ToolCall:
        return ToolCall(
            call.name,
            self.clip(_as_text(call.input), chars),
            self.clip(call.output, chars) if call.output else call.output,
            self.clip(call.error, chars) if call.error else call.error,
        )


def _as_text(input: Any) -> str:
    """Put what a call is about on the first line, and its other arguments below."""
    if not isinstance(input, dict):
        return "" if input is None else _plain(input)
    main = subject_key(input)
    lines = [_plain(input[main])] if main else []
    lines += (f"{key}: {_plain(value)}" for key, value in input.items() if key != main)
    return "\n".join(lines)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
