"""The heading before a run, which says what it may spend and what it may do."""

import time
from collections.abc import Iterator, Mapping
from itertools import islice

from looppool.types.playbook import Budget
from looppool.types.runs import RunInfo
from looppool.types.units import format_duration, format_money
from looppool.views import format
from looppool.views.format import count, dotted
from looppool.views.terminal.lines import (
    Line,
    field,
    fields,
    notice,
)

_NAMED_BUDGETS = 5
_NAMED_WAITING = 10


def heading(run: RunInfo, *, is_pool: bool) -> Iterator[Line]:
    size = dotted(count(len(run.plays), "play"), count(run.options.workers, "worker"))
    about = dotted(f" · run {run.id}", size if is_pool else None)
    yield Line([("looppool ", "bold"), (run.playbook, "bold cyan"), (about, "dim")], "whole")
    yield from _budgets(run, is_pool)
    yield from fields("paid by", [run.mask(line) for line in run.payers])
    yield from fields("may run", [run.mask(line) for line in run.may_run])
    if run.confined:
        yield field("sandbox", run.confined)
    if run.uncommitted:
        files = count(run.uncommitted, "file")
        yield field("start", f"on your uncommitted work in {files}, which diff and undo leave out")
    if run.tasks:
        yield field("tasks", run.tasks)
    yield from waiting(run.waiting)


def waiting(reasons: Mapping[str, str]) -> Iterator[Line]:
    """List the plays that cannot start yet, each with what it needs.

    A need that is held up has the cause in brackets. Those plays come first, since they say why.
    """
    ordered = sorted(reasons, key=lambda play_id: not reasons[play_id].endswith(")"))
    named = [format.flat(f"{play_id} {reasons[play_id]}") for play_id in ordered[:_NAMED_WAITING]]
    yield from fields("waiting", named)
    if others := ordered[_NAMED_WAITING:]:
        yield field("", f"and {len(others):,} more (--json has them all)", "dim")


def _budgets(run: RunInfo, is_pool: bool) -> Iterator[Line]:
    """Yield the limits of each play, then of its inner playbooks, and then of the whole run."""
    budget, inner, options = run.budget, run.inner_budgets, run.options
    has_cost_limit = options.max_cost_usd or any(each.cost for each in (budget, *inner.values()))
    iterations = count(budget.iterations, "iteration")
    play_limits = dotted(
        f"{iterations} for its own roles" if inner else iterations,
        f"{count(budget.failures, 'failure')} in a row",
        None if has_cost_limit else "no cost limit",
        _ceilings(budget),
        f"wait {format_duration(budget.wait)}",
    )
    yield field("budget", f"each play: {play_limits}" if is_pool else play_limits)
    for name, own in islice(inner.items(), _NAMED_BUDGETS):
        limits = dotted(count(own.iterations, "iteration"), _ceilings(own))
        yield field("", f"inside {name}, each time that it is entered: {limits}")
    if len(inner) > _NAMED_BUDGETS:
        yield field("", f"and {count(len(inner) - _NAMED_BUDGETS, 'more inner playbook')}")
    run_limits = dotted(
        format_money(options.max_cost_usd) if options.max_cost_usd else None,
        f"{format_duration(options.max_seconds)} by the clock" if options.max_seconds else None,
        format.until(run.until, time.time()) if run.until else None,
        count(options.maxfail, "unsuccessful play") if options.maxfail else None,
    )
    if run_limits:
        yield field("", f"the whole run: {run_limits}")


def _ceilings(budget: Budget) -> str:
    return dotted(
        format_money(budget.cost) if budget.cost else None,
        count(budget.spawns, "agent spawn") if budget.spawns else None,
        count(budget.tokens, "token") if budget.tokens else None,
        f"{format_duration(budget.time)} of work" if budget.time else None,
        f"stall after {budget.stall}" if budget.stall else None,
        f"plateau after {budget.plateau}" if budget.plateau else None,
    )


def warnings(run: RunInfo) -> Iterator[Line]:
    """A playbook's problem has the word "warning" after its place. That is not said twice."""
    for warning in run.warnings:
        yield from notice("warning", run.mask(warning).replace(": warning: ", ": ", 1), "yellow")
