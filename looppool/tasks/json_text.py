"""JSON values one after another, as in JSON Lines, and replacing one part of them in place."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from looppool.tasks.entry import Unreadable

_decoder = json.JSONDecoder()
_SPACE = re.compile(r"\s*")
_BETWEEN = re.compile(r"[\s,:]*")


def values_in(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Yield each value with its offset."""
    at = _after(_SPACE, text, 0)
    while at < len(text):
        try:
            value, end = _decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            where = f"{source}:{error.lineno}"
            raise Unreadable(
                f"{where}: not valid JSON: {error.msg.removesuffix(' at')} "
                f"at column {error.colno} (mend it)"
            ) from None
        except (RecursionError, ValueError) as error:
            raise Unreadable(f"{source}: its JSON cannot be read: {error} (mend it)") from None
        yield at, value
        at = _after(_SPACE, text, end)


def replaced(text: str, at: int, path: Sequence[str | int], value: Any) -> str:
    """Replace what `path` leads to from the value at an offset, and leave all else as it is."""
    for step in path:
        at = dict(_members(text, at))[step]
    _, end = _decoder.raw_decode(text, at)
    return text[:at] + json.dumps(value) + text[end:]


def _members(text: str, at: int) -> Iterator[tuple[str | int, int]]:
    """Yield the key or the index of each member of an object or a list, and its value's offset."""
    is_object = text[at] == "{"
    at = _after(_SPACE, text, at + 1)
    index = 0
    while text[at] not in "]}":
        key = index
        if is_object:
            key, end = _decoder.raw_decode(text, at)
            at = _after(_BETWEEN, text, end)
        yield key, at
        _, end = _decoder.raw_decode(text, at)
        at = _after(_BETWEEN, text, end)
        index += 1


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
