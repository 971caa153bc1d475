"""Budgets. A budget only refuses the next spawn, so a reply that was paid for is still routed."""

import time

from looppool.types.outcomes import Ending, Outcome, Spent
from looppool.types.playbook import Budget, Role
from looppool.types.spawns import UsageLimit
from looppool.types.units import format_duration, format_money

_MAX_BACKOFF_SECONDS = 60.0
_RESET_SLACK_SECONDS = 30.0
"""A wait goes on for up to this long after a limit's reset, so that plays do not all go at once."""
_UNKNOWN_RESET_SECONDS = (300.0, 1800.0)
"""The first and the longest wait for a usage limit that names no time."""
_OUTAGE_WAIT_SECONDS = (4.0, 180.0)
"""The first and the longest wait between the probes of an outage."""
_MOST_PAID_OUTAGES = 10


def max_iterations(budget: Budget, role: Role) -> int:
    """A `run` role gets one more than the budget, so that the last edit is still checked."""
    ceiling = budget.iterations + 1 if role.kind == "run" else budget.iterations
    return min(role.iterations or ceiling, ceiling)


def out_of_iterations(budget: Budget, role: Role) -> Ending:
    cap = max_iterations(budget, role)
    key = f"roles.{role.name}.iterations" if cap == role.iterations else "budget.iterations"
    return _exhausted(f"{role.name} has used all {cap} of its iterations", key, cap)


def out_of_failures(budget: Budget, failures: int) -> bool:
    return failures >= budget.failures


def overspent(budget: Budget, spent: Spent, *, for_agent: bool) -> Ending | None:
    if budget.time is not None and spent.time >= budget.time:
        used, limit = format_duration(spent.time), format_duration(budget.time)
        return _exhausted(f"worked for {used} of {limit}", "budget.time")
    if for_agent and budget.cost is not None and spent.cost >= budget.cost:
        used, limit = format_money(spent.cost), format_money(budget.cost)
        return _exhausted(f"spent {used} of {limit}", "budget.cost")
    if for_agent and budget.tokens is not None and spent.tokens >= budget.tokens:
        return _exhausted(f"used {spent.tokens:,} of {budget.tokens:,} tokens", "budget.tokens")
    return None


def stalled(budget: Budget, spawns: int) -> Ending | None:
    if budget.stall is not None and spawns >= budget.stall:
        return _exhausted(f"stalled: {spawns} spawns in a row changed nothing", "budget.stall")
    return None


def on_a_plateau(budget: Budget, misses: int) -> Ending | None:
    if budget.plateau is not None and misses >= budget.plateau:
        tries = "the last try was" if misses == 1 else f"{misses} tries in a row were"
        return _exhausted(f"{tries} reverted", "budget.plateau")
    return None


def out_of_spawns(budget: Budget, spawns: int) -> Ending | None:
    if budget.spawns is not None and spawns >= budget.spawns:
        return _exhausted(f"made {spawns} of {budget.spawns} agent spawns", "budget.spawns")
    return None


def limit_too_long(reason: str, resets_at: float | None, allowed_seconds: float) -> Ending:
    """The pause for a usage limit that outlasts `budget.wait`."""
    when = "later"
    if resets_at:
        when = time.strftime("after %Y-%m-%d %H:%M %Z", time.localtime(resets_at))
    allowed = format_duration(allowed_seconds)
    why = f"usage limit, beyond budget.wait of {allowed}: {reason} (resume {when})"
    return Ending(Outcome.PAUSED, why)


def outage_too_long(reason: str, allowed_seconds: float) -> Ending:
    why = f"outage, beyond budget.wait of {format_duration(allowed_seconds)}: {reason}"
    return Ending.caused_by("outage", Outcome.PAUSED, why)


def cut_off_too_often(role: Role, paid_outages: int, reason: str) -> Ending | None:
    """Waiting is free, but a try that works before its service fails is not."""
    if paid_outages < _MOST_PAID_OUTAGES:
        return None
    why = f"{role.name} was paid for and then cut off, {paid_outages} times in a row: {reason}"
    return Ending.caused_by("outage", Outcome.PAUSED, why)


def _exhausted(problem: str, key: str, cap: int = 0) -> Ending:
    return Ending.caused_by(key, Outcome.EXHAUSTED, problem, cap)


def backoff_seconds(failures: int, chance: float) -> float:
    """The wait after a failure. It starts at half a second to a second, and then doubles.

    `chance` is a random number from 0 to 1, which keeps plays from all retrying at once.
    """
    return min(2.0 ** min(failures - 1, 10), _MAX_BACKOFF_SECONDS) * (1 + chance) / 2


def outage_seconds(lasted: float, chance: float) -> float:
    """How long to sleep before the next probe: up to half as long as the outage has lasted."""
    first, longest = _OUTAGE_WAIT_SECONDS
    return min(max(lasted / 2, first), longest) * (3 + chance) / 4


def limit_seconds(limit: UsageLimit, now: float, waited: float, chance: float) -> float:
    """How long to sleep for a usage limit, after `waited` seconds of waits in a row."""
    first, longest = _UNKNOWN_RESET_SECONDS
    if limit.resets_at is None:
        return min(max(waited, first), longest)
    if limit.resets_at > now:
        return limit.resets_at - now + 1 + chance * (_RESET_SLACK_SECONDS - 1)
    # A limit can outlast the time that it names: try again soon, then less and less often.
    return min(max(waited / 4, _RESET_SLACK_SECONDS * (1 + chance) / 2), first)
