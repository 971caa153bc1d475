"""The timeline and the costs, as positions from 0 to 100."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from looppool import Spent
from looppool.types.units import format_duration
from looppool.views.format import moment, status
from looppool.views.history import FullHistory, Spawn
from looppool.views.html.play_view import PlayView

_LULL_SECONDS = 30.0
_LULL_SHARE = 0.1
"""A time with no work is a lull if it exceeds both those seconds and this share of the work."""
_FOLDED_SHARE = 0.04
"""Each lull is drawn as long as this share of the time outside the lulls."""
_TICKS = 5


class Bar(NamedTuple):
    left: float
    width: float
    title: str
    anchor: str = ""
    style: str = ""


class TimeAxis:
    """Gives each moment of a run a position.

    Lulls are shortened, since a night's wait would squeeze all the work into a line. So the axis
    is in stretches, of work and of lull in turn, and is to scale only within each.
    """

    def __init__(self, histories: Sequence[FullHistory]) -> None:
        moments = [at for history in histories for period in history.periods for at in period]
        first, last = min(moments, default=0.0), max(moments, default=0.0)
        lulls = _lulls(histories, first, last)
        self._times = [first, *(at for lull in lulls for at in lull), last]
        """The moments at which the stretches begin and end. `_places` has their positions."""
        lengths = [end - start for start, end in pairwise(self._times)]
        lull_length = max(sum(lengths[::2]), 1e-3) * _FOLDED_SHARE
        lengths[1::2] = [lull_length] * len(lulls)
        self._places = [100 * at / (sum(lengths) or 1) for at in accumulate(lengths, initial=0.0)]
        self.lulls = [self.bar(a, b, f"{format_duration(b - a)} with no work") for a, b in lulls]

    def place(self, at: float) -> float:
        return round(_interpolate(at, self._times, self._places), 3)

    def bar(self, start: float, end: float, title: str, anchor: str = "", style: str = "") -> Bar:
        left = self.place(start)
        return Bar(left, round(self.place(end) - left, 3), title, anchor, style)

    @property
    def ticks(self) -> list[str]:
        span = self._times[-1] - self._times[0]
        places = (100 * number / (_TICKS - 1) for number in range(_TICKS))
        moments = [_interpolate(place, self._places, self._times) for place in places]
        if span < 2 * _TICKS:
            return [f"{at - moments[0]:.2g}s" for at in moments]
        if span < 600:
            return [moment(at, "%H:%M:%S") for at in moments]
        return [moment(at, "%H:%M" if span < 20 * 3600 else "%a %H:%M") for at in moments]


def _lulls(
    histories: Sequence[FullHistory], first: float, last: float
) -> list[tuple[float, float]]:
    busy = _merged((spawn.started.at, spawn.ended_at) for spawn in _working(histories))
    worked = sum(end - start for start, end in busy)
    shortest = max(_LULL_SECONDS, worked * _LULL_SHARE)
    gaps = [(a[1], b[0]) for a, b in pairwise([(first, first), *busy, (last, last)])]
    return [(start, end) for start, end in gaps if end - start > shortest]


def _interpolate(x: float, xs: list[float], ys: list[float]) -> float:
    """Return the y at `x`, on the straight lines that join the points of `xs` and `ys`."""
    index = min(max(bisect_right(xs, x), 1), len(xs) - 1)
    (x0, x1), (y0, y1) = xs[index - 1 : index + 1], ys[index - 1 : index + 1]
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0) if x1 > x0 else y1


def _merged(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """Join the spans of time that overlap."""
    merged: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, earlier_end = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end))
    return merged


def by_role(plays: Sequence[PlayView], clock: TimeAxis) -> dict[str, list[Bar]]:
    tracks: dict[str, list[Bar]] = {}
    for play in plays:
        for spawn in play.history.spawns:
            start, end, decided = spawn.started.at, spawn.ended_at, spawn.decided
            verdict = decided.verdict.replace("_", " ") if decided else "no verdict"
            title = f"{spawn.number}. {spawn.name}, {format_duration(end - start)}, {verdict}"
            style = "trouble" if verdict in ("failed", "refused") else ""
            bar = clock.bar(start, end, title, f"{play.anchor}-{spawn.number}", style)
            tracks.setdefault(spawn.name, []).append(bar)
    return tracks


def by_worker(plays: Sequence[PlayView], clock: TimeAxis) -> dict[str, list[Bar]]:
    """A journal does not say which worker had a play, so each takes the first free track."""
    periods = [(*period, play) for play in plays for period in play.history.periods]
    tracks: list[list[Bar]] = []
    free_at: list[float] = []
    for start, end, play in sorted(periods, key=lambda period: period[0]):
        track = next((n for n, at in enumerate(free_at) if at <= start), len(tracks))
        if track == len(tracks):
            tracks.append([])
            free_at.append(end)
        free_at[track] = end
        state = status(play.result)
        title = f"{play.result.id}, {format_duration(end - start)}, {state}"
        tracks[track].append(clock.bar(start, end, title, play.anchor, state))
    return {str(number): bars for number, bars in enumerate(tracks, 1)}


class RoleCost(NamedTuple):
    name: str
    spawns: int
    spent: Spent
    is_billed: bool
    share: float


def costs(histories: Sequence[FullHistory]) -> list[RoleCost]:
    by_name: dict[str, list[Spawn]] = {}
    for spawn in _working(histories):
        by_name.setdefault(spawn.name, []).append(spawn)
    spent = {name: sum((s.spent for s in spawns), Spent()) for name, spawns in by_name.items()}
    most = max((each.cost for each in spent.values()), default=0) or 1
    rows = (
        RoleCost(
            name,
            len(spawns),
            spent[name],
            spawns[0].started.kind == "agent" or bool(spent[name].cost),
            round(100 * spent[name].cost / most, 2),
        )
        for name, spawns in by_name.items()
    )
    return sorted(rows, key=lambda row: (-row.spent.cost, not row.is_billed))


class Curve(NamedTuple):
    path: str
    """What was known to be spent, as SVG path data in a box of 100 by 100."""
    total: float
    unknown: list[float]
    """The positions at which spawns that reported no cost ended."""


def curve(histories: Sequence[FullHistory], clock: TimeAxis) -> Curve:
    spawns = sorted(_working(histories), key=lambda spawn: spawn.ended_at)
    priced = [spawn for spawn in spawns if spawn.spent.cost]
    sums = list(accumulate(spawn.spent.cost for spawn in priced))
    steps = "".join(
        f"H{clock.place(spawn.ended_at)}V{100 - 100 * so_far / sums[-1]:.2f}"
        for spawn, so_far in zip(priced, sums, strict=True)
    )
    unknown = {round(clock.place(spawn.ended_at), 1) for spawn in spawns if spawn.spent.unpriced}
    return Curve(f"M0 100{steps}H100", sums[-1] if sums else 0.0, sorted(unknown))


def _working(histories: Sequence[FullHistory]) -> list[Spawn]:
    """Return the spawns that work, and not those that wait for a person or for other spawns."""
    spawns = (spawn for history in histories for spawn in history.spawns)
    return [spawn for spawn in spawns if spawn.started.kind in ("agent", "run")]
