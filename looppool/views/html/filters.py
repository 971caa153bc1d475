"""Values as the page words them."""

import time
from collections.abc import Callable
from typing import Any

from looppool import PlayResult, RunResult, Spent
from looppool.types.units import format_duration, format_money

STATES = (
    *("failed", "interrupted", "exhausted", "aborted", "paused"),
    *("playing", "completed", "pending"),
)
"""In the order in which plays are listed: what needs the reader first."""
_GIST_CHARS = 160


def state(result: PlayResult | RunResult) -> str:
    return str(result.outcome or "playing")


def gist(text: str) -> str:
    """The first line that says anything."""
    line = text.lstrip()[: _GIST_CHARS + 1].partition("\n")[0]
    return line if len(line) <= _GIST_CHARS else f"{line[: _GIST_CHARS - 1]}…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def cost(spent: Spent) -> str:
    """Where some of it is unknown, what is known is a floor."""
    return _floor(format_money(spent.cost), spent.cost, spent.unpriced)


def tokens(spent: Spent) -> str:
    number = spent.tokens
    unit, size = ("M", 1e6) if number >= 999_500 else ("k", 1e3) if number >= 1000 else ("", 1)
    return _floor(f"{number / size:.3g}{unit}", number, spent.uncounted)


def _floor(text: str, known: float, unknown: int) -> str:
    return text if not unknown else f"≥ {text}" if known else "unknown"


def size(count: int) -> str:
    if count < 1024:
        return f"{count} B"
    return f"{count / 1024:.1f} KiB" if count < 2**20 else f"{count / 2**20:.1f} MiB"


def moment(at: float, form: str = "%H:%M:%S") -> str:
    return time.strftime(form, time.localtime(at))


FILTERS: dict[str, Callable[..., Any]] = {
    "state": state,
    "counted": count,
    "cost": cost,
    "tokens": tokens,
    "size": size,
    "moment": moment,
    "duration": format_duration,
    "money": format_money,
    "kind": lambda step: type(step).__name__,
}
