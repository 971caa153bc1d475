"""A play's tries: the diff of each, and their numbers as positions from 0 to 100."""

import math
from collections.abc import Iterator
from statistics import quantiles
from typing import NamedTuple

from looppool.types.records import Settled
from looppool.types.tries import Measurement, Try
from looppool.views.history import FullHistory
from looppool.views.html import diffs
from looppool.workspace.change_log import ChangeLog, net

_MARGIN = 0.08
"""The share of the numbers' range that is left free above and below them."""
_LEVELS = (0, 50, 100)
_MOST_LABELS = 12
_FAR_OUT = 3
"""A number is off the scale if it is worse than the start by this many interquartile ranges."""
_LEAST_FOR_QUARTILES = 4


class Mark(NamedTuple):
    attempt: Try
    diff: diffs.DiffSummary
    x: float
    y: float | None
    """None for a try that has no number."""
    is_off_scale: bool


class Chart(NamedTuple):
    marks: list[Mark]
    standing: Measurement | None
    """None if there is no number to draw."""
    best: str = ""
    """The best so far, as SVG path data in a box of 100 by 100."""
    start: float | None = None
    levels: tuple[tuple[int, str], ...] = ()
    labelled: tuple[Mark, ...] = ()


def chart(history: FullHistory, log: ChangeLog, chars: int) -> Chart | None:
    past, standing = history.state.tries.past, history.state.tries.standing
    if not past:
        return None
    start = standing.start if standing else None
    scale = _Scale(past, start, is_lower=not standing or standing.better == "lower")
    marks = [
        Mark(
            attempt,
            _diff(attempt, log, chars),
            round(100 * (index + 0.5) / len(past), 3),
            None if attempt.value is None else scale.place(attempt.value),
            attempt.value is not None and not scale.low <= attempt.value <= scale.high,
        )
        for index, attempt in enumerate(past)
    ]
    if not (standing and scale.has_numbers):
        return Chart(marks, None)
    steps = [(marks[number - 1].x, scale.place(best)) for number, best in _bests(history)]
    start_y = None if start is None else scale.place(start)
    if start_y is not None:
        steps.insert(0, (0, start_y))
    label_every = math.ceil(len(marks) / _MOST_LABELS)
    return Chart(
        marks,
        standing,
        best=_staircase(steps),
        start=start_y,
        levels=tuple((level, standing.shown(scale.number(level))) for level in _LEVELS),
        labelled=tuple(marks[::label_every]),
    )


def _staircase(points: list[tuple[float, float]]) -> str:
    """Return an SVG path that stays level from each point to the next, and then to the edge."""
    if not points:
        return ""
    (first_x, first_y), *later = points
    return f"M{first_x} {first_y}" + "".join(f"H{x}V{y}" for x, y in later) + "H100"


def _bests(history: FullHistory) -> Iterator[tuple[int, float]]:
    """Yield each try's number, with that of the kept files after it, where they have one."""
    for record in history.asides(Settled):
        if record.attempt and record.standing and record.standing.best is not None:
            yield record.attempt.number, record.standing.best


def _diff(attempt: Try, log: ChangeLog, chars: int) -> diffs.DiffSummary:
    spawns = range(attempt.first_spawn, attempt.last_spawn + 1)
    own = (each for each in log.changes if each.spawn in spawns and each.moment != "reverted")
    return diffs.of(net(own), log, chars)


class _Scale:
    """Turns numbers into heights, from 0 at the top to 100, and back.

    A try that is far worse than the rest is drawn at the edge, or it would flatten them all.
    """

    def __init__(self, tries: tuple[Try, ...], start: float | None, *, is_lower: bool) -> None:
        numbers = [n for n in (start, *(each.value for each in tries)) if n is not None]
        self.has_numbers = bool(numbers)
        if len(numbers) >= _LEAST_FOR_QUARTILES and start is not None:
            first, _, third = quantiles([start, *numbers], method="inclusive")
            reach = _FAR_OUT * max(third - first, abs(start) * _MARGIN)
            sign = 1 if is_lower else -1
            kept = {each.value for each in tries if each.kept}
            numbers = [n for n in numbers if sign * (n - start) <= reach or n in kept]
        low, high = min(numbers, default=0), max(numbers, default=0)
        margin = _MARGIN * (high - low or abs(high) or 1)
        self.low = max(low - margin, 0) if low >= 0 else low - margin  # no margin goes below 0
        self.high = high + margin

    def place(self, number: float) -> float:
        return round(min(max(100 * (self.high - number) / (self.high - self.low), 0), 100), 2)

    def number(self, place: float) -> float:
        return float(f"{self.high - place / 100 * (self.high - self.low):.4g}")
