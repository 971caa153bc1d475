"""The panel at the foot of the terminal, which shows what is going on now."""

from collections.abc import Iterator
from itertools import islice

from looppool.types.outcomes import Outcome, Spent
from looppool.types.units import format_duration, format_money
from looppool.views import format
from looppool.views.format import clock, dotted, gist
from looppool.views.terminal.lines import NOTHING, OUTCOME_STYLES, Line, Span, cells, table
from looppool.views.terminal.progress import PlayProgress, RunProgress

_TODOS = 8
_WAITING = 6


def panel(
    progress: RunProgress, now: float, columns: int, rows: int, widths: list[int]
) -> list[Line]:
    """`widths` holds the widths of a pool's table, which are kept from frame to frame."""
    if progress.is_pool:
        totals = [_bar(progress, columns), _pool_totals(progress, now)]
        workers = _workers(progress, now, columns, widths)
        workers = _within(workers, rows - len(totals), "plays")
        room = min(rows - len(totals) - len(workers), _WAITING)
        return [*workers, *_waiting(progress, room), *totals]
    if (play := next(iter(progress.going.values()), None)) is None:
        return []
    footer = [*_best(play), _budgets(progress, play, now)]
    doings = [Line(row) for row in table([*_doings(play, now)], "<<>")]
    at_work = _within(doings, rows - len(footer), "roles")
    todos = [Line([("  ○ ", "dim"), (gist(todo), "")]) for todo in play.todos]
    todos = _within(todos, min(rows - len(at_work) - len(footer), _TODOS), "to do")
    return [*at_work, *todos, *footer]


def _best(play: PlayProgress) -> list[Line]:
    tries = play.tries
    kept = f"{sum(each.kept for each in tries.past):,} of {len(tries.past):,} kept"
    spans = [(text, "green") for text in [format.best_so_far(tries.standing)] if text]
    return [_joined([*spans, *[(kept, "dim")] * bool(tries.past)])] if spans or tries.past else []


def _within(lines: list[Line], rows: int, what: str, total: int = 0) -> list[Line]:
    """`total` is how many lines there are, if only the first of them were made."""
    if (total := total or len(lines)) <= rows:
        return lines
    more = Line([(f"  … {total - rows + 1:,} more {what}", "dim")])
    return [*lines[: rows - 1], more] if rows > 0 else []


def _doings(play: PlayProgress, now: float) -> Iterator[list[Span]]:
    """Yield a row for each spawn and wait, with its role, iteration, time and activity."""
    for lane, activity in play.activities.items():
        started = activity.started
        yield [
            (f"● {format.role_path(lane, started.role)}", "bold cyan"),
            (format.turn(started), "cyan"),
            (clock(now - started.at), ""),
            (f"$ {gist(started.prompt)}" if started.kind == "run" else activity.doing, "dim"),
        ]
    for lane, wait in play.waits.items():
        what = "usage limit" if wait.limit else "outage" if wait.outage else "back-off"
        until = format.until(wait.until, now) if wait.limit else "until the next try"
        until = "another spawn is trying" if wait.outage and wait.until < now else until
        yield [
            (f"○ {format.role_path(lane, what)}", "bold yellow"),
            NOTHING,
            (clock(wait.until - now + 1), "yellow"),
            (dotted(until, gist(wait.reason)), "dim"),
        ]
    if not (play.activities or play.waits):
        yield [(f"○ {play.phase}", "dim"), NOTHING, NOTHING, NOTHING]


def _budgets(progress: RunProgress, play: PlayProgress, now: float) -> Line:
    budget, options, spent = progress.run.budget, progress.run.options, play.spent
    worked, ceilings = play.worked(now), [budget.cost, options.max_cost_usd]
    gauges = [
        _gauge(clock(worked), worked, budget.time, format_duration(budget.time or 0)),
        _wall_clock(progress, now) if options.max_seconds else None,
        _cost(spent, min(filter(None, ceilings), default=None)),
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
    return f"{text} of {limit_text}", "red" if used >= limit else "yellow" * (used >= 0.8 * limit)


def _cost(spent: Spent, ceiling: float | None) -> Span | None:
    if not (spent.cost or spent.unpriced or ceiling):  # nothing has reported yet, which is not $0
        return None
    return _gauge(spent.describe_cost(), spent.cost, ceiling, format_money(ceiling or 0))


def _wall_clock(progress: RunProgress, now: float) -> Span:
    seconds, limit = now - progress.began, progress.run.options.max_seconds
    by_the_clock = f"{format_duration(limit or 0)}{'' if progress.is_pool else ' by the clock'}"
    return _gauge(clock(seconds), seconds, limit, by_the_clock)


def _joined(gauges: list[Span | None]) -> Line:
    spans = [span for gauge in gauges if gauge for span in ((" · ", "dim"), gauge)]
    return Line([("  ", ""), *spans[1:]])


def _workers(progress: RunProgress, now: float, columns: int, widths: list[int]) -> list[Line]:
    rows, widest = [], max(columns // 3, 10)
    for play in progress.going.values():
        (who, style), *rest = next(doings := _doings(play, now))
        others = sum(1 for _ in doings)
        name = _short_name(progress, play.id)
        name = name if cells(name) <= widest else _end_of(name, widest)
        role = (who[2:] + (f" +{others}" if others else ""), style.removeprefix("bold "))
        cost = format_money(play.spent.cost) if play.spent.cost else ""
        best = (format.best_so_far(play.tries.standing), "green")
        rows.append([(f"{who[0]} {name}", "bold"), role, *rest[:2], (cost, "dim"), best, rest[2]])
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
    ends = (name[start:] for start in range(max(len(name) - columns, 0), len(name) + 1))
    return "…" + next(end for end in ends if cells(end) < columns)


def _bar(progress: RunProgress, columns: int) -> Line:
    width, filled, counted = min(max(columns // 3, 10), 50), 0, 0
    bar, counts = [("  ", "")], []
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
