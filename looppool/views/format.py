"""Records and tool calls in a few words, for the live view and for `show` alike."""

import json
import time
from typing import Any

from looppool.types.events import ToolCall
from looppool.types.outcomes import Outcome
from looppool.types.playbook import Budget
from looppool.types.records import Decided, SpawnFinished, SpawnStarted
from looppool.types.runs import Options
from looppool.types.units import format_duration, format_money
from looppool.views.terminal.lines import OUTCOME_STYLES, Span, count, dotted, gist

_TELLING_KEYS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
_TARGETS = {Outcome.COMPLETED: "complete", Outcome.ABORTED: "abort", Outcome.PAUSED: "pause"}
_SETBACKS = {
    "refused": ("✗ refused", "yellow"),
    "failed": ("✗ failed", "red"),
    "postponed": ("usage limit", "yellow"),
    "cut_off": ("cut off", "yellow"),
}


def role_path(lane: tuple[str, ...], role: str) -> str:
    """A `parallel` member's lane has the member's own name."""
    return " › ".join(lane if lane[-1:] == (role,) else (*lane, role))


def turn(started: SpawnStarted) -> str:
    return f"{started.iteration}/{started.max_iterations}"


def tool_subject(call: ToolCall, cwd: str) -> str:
    """What a tool was used on, with paths from the folder that the agent works in."""
    subject: Any = call.input
    if isinstance(subject, dict):
        subject = next((subject[key] for key in _TELLING_KEYS if subject.get(key)), subject)
    if not isinstance(subject, str):
        subject = json.dumps(subject, ensure_ascii=False, default=str) if subject else ""
    return gist(subject.replace(f"{cwd}/", ""))


def price(finished: SpawnFinished) -> str:
    if finished.kind not in ("agent", "run"):
        return ""
    cost = finished.spent.describe_cost() if finished.kind == "agent" else None
    return dotted([format_duration(finished.seconds), cost])


def decision(decided: Decided, finished: SpawnFinished | None) -> list[Span]:
    """Such as `[CONTINUE] → worker`, `fail → fixer` or `✗ refused`."""
    if decided.verdict == "cut_off" and finished and finished.kind == "ask":
        return [("no answer", "yellow")]
    spans = [_SETBACKS[decided.verdict]] if decided.verdict in _SETBACKS else []
    if spans and decided.route != "on_failed":
        return spans
    if decided.route in ("pass", "fail"):
        words = (
            ("approved", "rejected") if finished and finished.kind == "ask" else ("pass", "fail")
        )
        passed = decided.route == "pass"
        spans.append((f"✓ {words[0]}", "green") if passed else (f"✗ {words[1]}", "red"))
    elif decided.marker:
        spans.append((decided.marker, "magenta"))
    spans.append((" → " if spans else "→ ", "dim"))
    if ending := decided.ending:
        target = _TARGETS.get(ending.outcome, ending.outcome.value)
        return [*spans, (target, OUTCOME_STYLES[ending.outcome])]
    return [*spans, (decided.step.role if decided.step else "", "cyan")]


def budget_in_force(budget: Budget) -> str:
    return dotted(
        [
            count(budget.iterations, "iteration"),
            f"{count(budget.failures, 'failure')} in a row",
            format_money(budget.cost) if budget.cost else "no cost limit",
            count(budget.tokens, "token") if budget.tokens else None,
            f"{format_duration(budget.time)} of work" if budget.time else None,
            f"stall after {budget.stall}" if budget.stall else None,
            f"wait {format_duration(budget.wait)}",
        ]
    )


def run_limits(options: Options) -> str:
    return dotted(
        [
            format_money(options.max_cost_usd) if options.max_cost_usd else None,
            f"{format_duration(options.max_seconds)} by the clock" if options.max_seconds else None,
            f"{count(options.maxfail, 'unsuccessful play')}" if options.maxfail else None,
        ]
    )


def rough_time(seconds: float) -> str:
    return format_duration(round(seconds / 60) * 60 if seconds > 90 else max(round(seconds), 1))


def rough_money(usd: float) -> str:
    return format_money(round(usd, 2) if usd >= 0.1 else usd)


def clock(seconds: float) -> str:
    """A duration that ticks, in whole seconds."""
    minutes, rest = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def moment(epoch_seconds: float, seen_from: float) -> str:
    """A local time, with its day if that is another."""
    then = time.localtime(epoch_seconds)
    same_day = then[:3] == time.localtime(seen_from)[:3]
    return time.strftime("%H:%M" if same_day else "%a %H:%M", then)
