"""Reading a number, and telling a gain from noise.

One number that beats the best so far proves little, since the best is itself the luckiest of many.
So it only earns a comparison, which has fresh numbers of both sides. That goes by their ranks,
which one wild timing cannot sway, and takes more of them for as long as it is unclear.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from statistics import correlation, median
from typing import NamedTuple

from looppool.types.playbook import MetricKeys

_NUMBER = re.compile(
    r"(?<![\w.])(?<!\w-)(?P<number>[-+]?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d++)(?:\.\d++)?+|\.\d++)"
    r"(?:e[-+]?\d++)?+(?!\.\d)|[-+]?(?:nan|inf)\b) ?(?P<unit>%|[^\W\d_][\w/]{0,11}\b)?",
    re.IGNORECASE,
)
_ASIDE = re.compile(
    r"^g?make(\[\d+\])?: .*|(?<!\S)['\"`(]?/\S+|(±|\+/?-) ?[\d.]+ ?(%|[^\W\d_]*)", re.M
)
"""Make's remarks, absolute paths and the spread of a mean have digits that measure nothing."""
_CLOCK = re.compile(
    r"(?<![\w.:])(?:(\d+):(\d\d):(\d\d(?:\.\d+)?)|(\d+):(\d\d\.\d+)"
    r"|(?:(\d+)h ?)?(\d+)m ?(\d+(?:\.\d+)?)s\b)"
)
"""A time as `0:01:05`, `1:05.2` or `1m5s`."""
_SCALES = (
    {"ns": 1e-9, "nsec": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "usec": 1e-6}
    | {"ms": 1e-3, "msec": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0}
    | {"nanosecond": 1e-9, "microsecond": 1e-6, "millisecond": 1e-3, "second": 1.0, "minute": 60.0},
    {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9},
    {"B": 1.0, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9}
    | {"KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30},
)
"""Tools such as `timeit` choose among these units by the size of the number."""
_STEM_CHARS = 3
"""Other units are the same if they begin alike, as `bug` and `bugs` do."""
_SURE_LEAD = 2.6
"""A lead of this many standard errors is a gain."""
_HOPEFUL_LEAD = 0.9
"""A lead of this many earns another round."""
_ROUNDS = 3
_RUNS = 15
"""A comparison that stays unclear is given up after both so many rounds and so many runs a side."""


class Reading(NamedTuple):
    number: float
    unit: str

    def in_unit(self, unit: str) -> float | None:
        """The number in another unit.

        It is None if the units cannot be compared, as when a crash has left another line last.
        """
        own, other = _singular(self.unit), _singular(unit)
        for scale in _SCALES:
            if own != other and own in scale and other in scale:
                return self.number * scale[own] / scale[other]
        return self.number if own[:_STEM_CHARS] == other[:_STEM_CHARS] else None


def _singular(unit: str) -> str:
    """The `s` of a short unit, such as `ms`, is no plural."""
    return unit.removesuffix("s") if len(unit) > _STEM_CHARS else unit


def last_number(text: str) -> Reading | None:
    """The last number in a text, if that is finite. Digits in a name or a version are no number."""
    measurements = _CLOCK.sub(_in_seconds, _ASIDE.sub("", text))
    if not (found := _NUMBER.findall(measurements)):
        return None
    digits, unit = found[-1]
    number = float(digits.replace(",", ""))
    return Reading(number, unit) if math.isfinite(number) else None


def line_of_number(text: str) -> str:
    return next((line.strip() for line in reversed(text.split("\n")) if last_number(line)), "")


def _in_seconds(clock: re.Match[str]) -> str:
    parts = [float(part) for part in reversed(clock.groups()) if part]
    return f"{sum(part * 60**place for place, part in enumerate(parts))} s "


class Comparison(NamedTuple):
    new: list[float]
    kept: list[float]
    is_gain: bool

    @property
    def medians(self) -> tuple[float, float]:
        return median(self.new), median(self.kept)

    def kept_number(self, earlier: float | None) -> float:
        """A round of fresh numbers replaces the earlier one, which may be of a busier machine."""
        return median(self.kept) if earlier is None or len(self.kept) > 1 else earlier


Sampler = Callable[[], float]


def beats(keys: MetricKeys, number: float, other: float) -> bool:
    return number < other if keys.better == "lower" else number > other


def judge(keys: MetricKeys, new: Sampler, kept: Sampler, best: float | None) -> Comparison:
    """Measure each side once, and compare them only if the new one looks better.

    It need only beat `best` or the kept files' fresh number, since a machine's speed drifts.
    """
    first = Comparison([new()], [kept()], False)
    marks = (mark for mark in (best, *first.kept) if mark is not None)
    if not any(beats(keys, first.new[0], mark) for mark in marks):
        return first
    return compare(keys, new, kept, first)


def compare(
    keys: MetricKeys, new: Sampler, kept: Sampler, first: Comparison | None = None
) -> Comparison:
    """Measure both sides in turn, in rounds of `repeats`, until it is clear which is better.

    The numbers of `first` may have been luck, so they only help to show whether there is noise.
    """
    news: list[float] = []
    kepts: list[float] = []
    while len(news) < max(_ROUNDS * keys.repeats, _RUNS):
        for _ in range(keys.repeats):
            # The sides take turns to go first, so that a steady drift favours neither.
            if len(news) % 2:
                news.append(new())
                kepts.append(kept())
            else:
                kepts.append(kept())
                news.append(new())
        seen = ([*news, *first.new], [*kepts, *first.kept]) if first else (news, kepts)
        has_no_noise = all(len(numbers) > 1 and len(set(numbers)) == 1 for numbers in seen)
        if has_no_noise:
            return Comparison(news, kepts, beats(keys, news[0], kepts[0]))
        lead = -_lead(news, kepts) if keys.better == "lower" else _lead(news, kepts)
        if lead >= _SURE_LEAD or lead < _HOPEFUL_LEAD:
            return Comparison(news, kepts, lead >= _SURE_LEAD)
    return Comparison(news, kepts, False)


def _lead(ones: Sequence[float], others: Sequence[float]) -> float:
    """By how many standard errors `ones` rank higher. This is Mann and Whitney's test."""
    ordered = sorted([*ones, *others])
    if ordered[0] == ordered[-1]:
        return 0.0
    ranks = [bisect_left(ordered, n) + bisect_right(ordered, n) for n in (*ones, *others)]
    return correlation(ranks, [1] * len(ones) + [0] * len(others)) * math.sqrt(len(ranks) - 1)
