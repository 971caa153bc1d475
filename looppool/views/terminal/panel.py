"""The panel at the foot of the terminal, which shows what is going on now."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from looppool.types.outcomes import Outcome, Spent
from looppool.types.records import Waiting
from looppool.types.units import format_duration, format_money
from looppool.views import format
from looppool.views.format import clock, dotted, gist
from looppool.views.terminal.lines import NOTHING, OUTCOME_STYLES, Line, Span, cells, table
from looppool.views.terminal.progress import PlayProgress, RunProgress

_TODO_ROWS = 8
_WAITING_ROWS = 6
_LONG_PHASE_SECONDS = 1
"""A phase that lasts this long, as a slow `verify` does, is shown with a clock."""
_NEARLY_SPENT = 0.8
"""A gauge turns yellow at this share of its limit."""


class _LaneStatus(NamedTuple):
    """What one lane of a play is doing: a spawn, a wait, or the runner's own work."""

    mark: str
    name: str
    colour: str
    turn: Span = NOTHING
    time: Span = NOTHING
    detail: Span = NOTHING


def panel(
    progress: RunProgress, now: float, columns: int, rows: int, widths: list[int]
) -> list[Line]:
    """Make one frame. `widths` is that of a pool's `table`, and is kept from frame to frame."""
    if progress.is_pool:
        return _pool_panel(progress, now, columns, rows, widths)
    play = next(iter(progress.going.values()), None)
    return _play_panel(progress, play, now, rows) if play else []


def _pool_panel(
    progress: RunProgress, now: float, columns: int, rows: int, widths: list[int]
) -> list[Line]:
    totals = [_bar(progress, columns), _pool_totals(progress, now)]
    room = rows - len(totals)
    workers = _within(_workers(progress, now, columns, widths), room, "plays")
    waiting = _waiting(progress, min(room - len(workers), _WAITING_ROWS))
    return [*workers, *waiting, *totals]


def _play_panel(progress: RunProgress, play: PlayProgress, now: float, rows: int) -> list[Line]:
    footer = [*_best(play), _budgets(progress, play, now)]
    room = rows - len(footer)
    lane_rows = [_lane_row(status) for status in _statuses(play, now)]
    lanes = _within([Line(row) for row in table(lane_rows, "<<>")], room, "roles")
    todos = [Line([("  ○ ", "dim"), (gist(todo), "")]) for todo in play.todos]
    todos = _within(todos, min(room - len(lanes), _TODO_ROWS), "to do")
    return [*lanes, *todos, *footer]


def _lane_row(status: _LaneStatus) -> list[Span]:
    style = "dim" if status.colour == "dim" else f"bold {status.colour}"
    return [(f"{status.mark} {status.name}", style), status.turn, status.time, status.detail]


def _best(play: PlayProgress) -> list[Line]:
    """Give the best number so far and count the kept tries, if the play has either."""
    spans: list[Span | None] = []
    if best := format.best_so_far(play.tries.standing):
        spans.append((best, "green"))
    if past := play.tries.past:
        spans.append((f"{sum(each.kept for each in past):,} of {len(past):,} kept", "dim"))
    return [_joined(spans)] if spans else []


def _within(lines: list[Line], rows: int, what: str, total: int = 0) -> list[Line]:
    """Fit lines into a number of rows, the last of which then counts those that are left out.

    `total` is how many lines there are, if only the first of them were made.
    """
    total = total or len(lines)
    if total <= rows:
        return lines
    more = Line([(f"  … {total - rows + 1:,} more {what}", "dim")])
    return [*lines[: rows - 1], more] if rows > 0 else []


def _statuses(play: PlayProgress, now: float) -> Iterator[_LaneStatus]:
    """Yield the status of each spawn and each wait. With neither, yield the play's phase."""
    for lane, activity in play.activities.items():
        started = activity.started
        doing = f"$ {gist(started.prompt)}" if started.kind == "run" else activity.doing
        yield _LaneStatus(
            "●",
            format.role_path(lane, started.role),
            "cyan",
            turn=(format.turn(started), "cyan"),
            time=(clock(now - started.at), ""),
            detail=(doing, "dim"),
        )
    for lane, wait in play.waits.items():
        what, until = _describe_wait(wait, now)
        yield _LaneStatus(
            "○",
            format.role_path(lane, what),
            "yellow",
            time=(clock(wait.until - now + 1), "yellow"),
            detail=(dotted(until, gist(wait.reason)), "dim"),
        )
    if not (play.activities or play.waits):
        seconds = now - (play.phase_began or now)
        time = (clock(seconds), "dim") if seconds >= _LONG_PHASE_SECONDS else NOTHING
        yield _LaneStatus("○", play.phase, "dim", time=time)


def _describe_wait(wait: Waiting, now: float) -> tuple[str, str]:
    """Say what is being waited out, and until when."""
    if wait.limit:
        what, until = "usage limit", format.until(wait.until, now)
    else:
        what, until = "outage" if wait.outage else "back-off", "until the next try"
    if wait.outage and wait.until < now:
        until = "another spawn is trying"
    return what, until


def _budgets(progress: RunProgress, play: PlayProgress, now: float) -> Line:
    budget, options, spent = progress.run.budget, progress.run.options, play.spent
    worked = play.worked(now)
    ceilings = [usd for usd in (budget.cost, options.max_cost_usd) if usd]
    gauges = [
        _gauge(clock(worked), worked, budget.time, format_duration(budget.time or 0)),
        _wall_clock(progress, now) if options.max_seconds else None,
        _cost(spent, min(ceilings, default=None)),
    ]
    if budget.tokens:
        limit = f"{budget.tokens:,} tokens"
        gauges.append(_gauge(f"{spent.tokens:,}", spent.tokens, budget.tokens, limit))
    elif counted := format.tokens(spent):
        gauges.append((counted, "dim"))
    return _joined(gauges)


def _gauge(text: str, used: float, limit: float | None, limit_text: str) -> Span:
    if not limit:
        return text, "dim"
    text = f"{text} of {limit_text}"
    if used >= limit:
        return text, "red"
    return text, "yellow" if used >= _NEARLY_SPENT * limit else ""


def _cost(spent: Spent, ceiling: float | None) -> Span | None:
    if not (spent.cost or spent.unpriced or ceiling):  # nothing has reported yet, which is not $0
        return None
    return _gauge(spent.describe_cost(), spent.cost, ceiling, format_money(ceiling or 0))


def _wall_clock(progress: RunProgress, now: float) -> Span:
    seconds = now - progress.began
    limit = progress.run.options.max_seconds
    limit_text = format_duration(limit or 0)
    if not progress.is_pool:  # a lone play's gauge of its work stands beside this one
        limit_text += " by the clock"
    return _gauge(clock(seconds), seconds, limit, limit_text)


def _joined(gauges: list[Span | None]) -> Line:
    """Put gauges on one line, with a dot between them."""
    spans = [span for gauge in gauges if gauge for span in ((" · ", "dim"), gauge)]
    return Line([("  ", ""), *spans[1:]])


def _workers(progress: RunProgress, now: float, columns: int, widths: list[int]) -> list[Line]:
    """Make a row for each play that is going. It shows one lane, and counts the others."""
    name_columns = max(columns // 3, 10)
    rows = []
    for play in progress.going.values():
        first, *others = _statuses(play, now)
        name = _end_of(_short_name(progress, play.id), name_columns)
        rows.append(
            [
                (f"{first.mark} {name}", "bold"),
                (f"{first.name} +{len(others)}" if others else first.name, first.colour),
                first.turn,
                first.time,
                (format_money(play.spent.cost) if play.spent.cost else "", "dim"),
                (format.best_so_far(play.tries.standing), "green"),
                first.detail,
            ]
        )
    return [Line(row) for row in table(rows, "<<<><<", widths)]


def _waiting(progress: RunProgress, rows: int) -> list[Line]:
    waiting = progress.outlook.waiting
    lines = [
        Line([(f"  ○ {gist(_short_name(progress, play_id))}", ""), (f" {gist(needs)}", "dim")])
        for play_id, needs in islice(waiting.items(), max(rows, 0))
    ]
    return _within(lines, rows, "waiting", len(waiting))


def _short_name(progress: RunProgress, play_id: str) -> str:
    return play_id.removeprefix(f"{progress.run.playbook}[").removesuffix("]")


def _end_of(name: str, columns: int) -> str:
    """Keep the end of a long name, since that is where similar paths differ."""
    if cells(name) <= columns:
        return name
    ends = (name[start:] for start in range(max(len(name) - columns, 0), len(name) + 1))
    return "…" + next(end for end in ends if cells(end) < columns)


def _bar(progress: RunProgress, columns: int) -> Line:
    """Draw the plays that have ended, by outcome. However few have one, it gets a column."""
    width = min(max(columns // 3, 10), 50)
    filled = counted = 0
    bar: list[Span] = [("  ", "")]
    counts: list[Span] = []
    outcomes = progress.outcomes
    for outcome in Outcome:
        if number := outcomes[outcome]:
            counted += number
            reach = min(max(width * counted // progress.total, filled + 1), width)
            bar.append(("━" * (reach - filled), OUTCOME_STYLES[outcome]))
            counts += [(" · ", "dim"), (f"{number} {outcome}", OUTCOME_STYLES[outcome])]
            filled = reach
    done = (f"  {counted}/{progress.total}", "bold")
    return Line([*bar, ("╌" * (width - filled), "dim"), done, *counts])


def _pool_totals(progress: RunProgress, now: float) -> Line:
    ceiling = progress.run.options.max_cost_usd
    gauges = [_wall_clock(progress, now), _cost(progress.spent, ceiling)]
    if to_go := progress.to_go(now):
        seconds, cost = to_go
        money = "" if cost is None else f" and {format.rough_money(cost)}"
        gauges.append((f"about {format.rough_time(seconds)}{money} to go", ""))
    return _joined(gauges)
