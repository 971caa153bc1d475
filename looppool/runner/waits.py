"""Waiting before a spawn.

A back-off is a lane's own. A usage limit or an outage holds for every play that uses the agent,
except that a lane which fails while others are answered waits by itself.
"""

import math
import random
import time

from looppool.rules import budgets
from looppool.runner.lane import Lane
from looppool.types.outcomes import Outcome
from looppool.types.playbook import Role
from looppool.types.records import Decided, Waiting
from looppool.types.spawns import EXTRA_USAGE, SpawnResult, UsageLimit

_LOOK_SECONDS = 0.1


def wait_if_due(lane: Lane, role: Role) -> bool:
    """True if it waited. During an outage one lane is let through, to see if it is over."""
    own, control = lane.state.wait, lane.play.run.control
    if lane.play.run.config.is_test:
        if own and own.until > time.time():
            lane.write(own)
        return False
    shared = control.limit_waits.get(role.agent_name) if role.kind == "agent" else None
    waits = [wait for wait in (own, shared) if wait and (lane.fails_alone or not wait.outage)]
    wait = max(waits, key=lambda wait: wait.until, default=None)
    if wait is None or wait.until <= time.time():
        return role.kind == "agent" and _wait_for_outage(lane, role.agent_name)
    if wait.reason == EXTRA_USAGE and wait.until - time.time() > lane.wait_seconds:
        reset = wait.until if wait.until < math.inf else None
        control.halt(budgets.limit_too_long(wait.reason, reset, lane.wait_seconds))
    else:
        lane.write(wait)
        control.sleep_until(wait.until)
    return True


def _wait_for_outage(lane: Lane, agent: str) -> bool:
    control = lane.play.run.control
    if (wait := control.outages.wait_of(agent, lane)) is None:
        return False
    lane.write(wait)
    while control.outages.wait_of(agent, lane) is wait and not control.refusal(for_agent=False):
        control.sleep_until(time.time() + _LOOK_SECONDS)
    return True


def share_waits(lane: Lane, role: Role, decided: Decided, result: SpawnResult) -> None:
    """A usage limit, an outage or a failed login is the account's, so it holds for every play."""
    control, wait, agent = lane.play.run.control, lane.state.wait, role.agent_name
    is_paused = decided.ending and decided.ending.outcome is Outcome.PAUSED
    is_outage = result.outage and not result.limit
    lane.fails_alone = is_outage and control.outages.answered_at.get(agent, 0) > lane.outage_at
    lane.outage_at = time.monotonic() if is_outage else math.inf
    if lane.fails_alone:
        pass  # neither its wait nor its pause holds up the others
    elif decided.ending and is_paused and (decided.verdict == "postponed" or result.fatal):
        control.halt(decided.ending)
    elif wait and wait.outage:
        control.outages.report(agent, lane, wait)
    elif wait and wait.limit:
        control.limit_waits[agent] = wait
    elif result.limit and result.limit.extra:  # the reply was whole, and the next one would cost
        control.limit_waits[agent] = _wait_for_reset(result.limit)
    if not (is_outage or result.timed_out or result.interrupted):
        control.outages.got_through(lane)
    control.outages.leave(lane)


def _wait_for_reset(limit: UsageLimit) -> Waiting:
    """With no known reset it is endless, and so pauses the run: every try would be paid for."""
    now = time.time()
    until = now + budgets.limit_seconds(limit, now, 0.0, random.random())
    until = until if limit.resets_at else math.inf
    return Waiting(until=until, reason=EXTRA_USAGE, limit=True)
