"""Texts, numbers, times and records in a few words, for every view."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from looppool.store.layout import Layout
from looppool.system.terminal import printable
from looppool.types.events import ToolCall
from looppool.types.outcomes import ChangeSize, Outcome, PlayResult, RunResult, Spent
from looppool.types.records import Decided, Settled, SpawnFinished, SpawnStarted, Waiting
from looppool.types.spawns import SpawnResult
from looppool.types.tries import Measurement
from looppool.types.units import format_duration, format_money

TARGETS = {Outcome.COMPLETED: "complete", Outcome.ABORTED: "abort", Outcome.PAUSED: "pause"}
"""The word with which a playbook routes to each outcome."""

_SUBJECT_KEYS = (
    "command",
    "file_path",
    "notebook_path",
    "pattern",
    "url",
    "query",
    "description",
    "path",
)


def flat(text: str) -> str:
    """Make a text printable, and put it on one line."""
    return text if text.isprintable() else printable(text).expandtabs(4).replace("\n", " ")


def gist(text: str, chars: int = 200) -> str:
    """Return how a text begins, on one line."""
    beginning = text[: chars * 4]  # this is enough, even if much of it is white space
    words = " ".join(flat(beginning).split())
    is_whole = len(beginning) == len(text) and len(words) <= chars
    return words if is_whole else words[: chars - 1] + "…"


def masked(text: str, mask: Callable[[str], str]) -> str:
    """Make a text printable, and mask it before and after, since escaping changes what matches."""
    return mask(printable(mask(text)))


def dotted(*parts: str | None) -> str:
    """Join the parts that are not empty, with a dot between them."""
    return " · ".join(part for part in parts if part)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def change_size(size: ChangeSize) -> str:
    return f"{count(size.files, 'file')} +{size.added:,} -{size.removed:,}"


def landing(play: PlayResult) -> str:
    """Say what became of a play's work. Runs of older formats have no size."""
    if play.changed_nothing:
        return "changed nothing"
    if not play.size:
        return "merged" if play.merged else ""
    merged = f"merged as {play.commit[:10]}" if play.commit else None
    return dotted(merged, change_size(play.size))


def tokens(spent: Spent) -> str | None:
    if not spent.tokens:
        return None
    return f"{spent.tokens:,}{' + unknown' if spent.uncounted else ''} tokens"


def rough_time(seconds: float) -> str:
    return format_duration(round(seconds / 60) * 60 if seconds > 90 else max(round(seconds), 1))


def rough_money(usd: float) -> str:
    return format_money(round(usd, 2) if usd >= 0.1 else usd)


def clock(seconds: float) -> str:
    """Format a duration as a stopwatch shows it, such as `1:02:03`."""
    minutes, rest = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def moment(epoch_seconds: float, form: str = "%H:%M:%S") -> str:
    return time.strftime(form, time.localtime(epoch_seconds))


def until(end: float, now: float) -> str:
    """Say when something ends, with the day if that is not today."""
    is_today = moment(end, "%F") == moment(now, "%F")
    return f"until {moment(end, '%H:%M' if is_today else '%a %H:%M')}"


def long_wait(wait: Waiting) -> str:
    """Describe a wait for a usage limit or an outage."""
    length = format_duration(max(round(wait.until - wait.at), 0))
    if wait.outage:
        return f"an outage; the next try is in {length} ({gist(wait.reason)})"
    return f"{length} for the usage limit, {until(wait.until, wait.at)} ({gist(wait.reason)})"


def postponement(result: SpawnResult | None) -> str:
    """Name what a postponed spawn had to wait for."""
    return "outage" if result and result.outage and not result.limit else "usage limit"


def is_cwd(folder: Path) -> bool:
    try:
        return folder.samefile(".")
    except OSError:
        return False


def path_in_run(layout: Layout, path: Path) -> Path:
    """Give a path in a run's folder as the user knows it, under `.looppool/runs/`."""
    if not layout.link.exists():
        return path
    linked = layout.link / path.relative_to(layout.folder)
    return linked.relative_to(layout.project) if is_cwd(layout.project) else linked


def status(result: PlayResult | RunResult) -> str:
    """Return the outcome, or else `playing`, `undone` or, for a run, `partly undone`."""
    if not result.ending or result.ending.cause != "undo":
        return str(result.outcome or "playing")
    plays = result.plays if isinstance(result, RunResult) else ()
    has_work_left = any(play.size and play.size.files for play in plays)
    return "partly undone" if has_work_left else "undone"


def best_so_far(standing: Measurement | None) -> str:
    """Give the best number, and its change from the start. It is empty until there is one."""
    if not standing or standing.best is None:
        return ""
    if standing.start in (None, standing.best):
        return f"best {standing.shown(standing.best)}"
    return f"best {standing.change(standing.start, standing.best)}"


def try_ending(record: Settled) -> str:
    """Say what became of a try, and where that leaves the play."""
    attempt = record.attempt
    assert attempt, "the record ends a try"
    verdict = f"try {attempt.number} {'kept' if attempt.kept else 'reverted'}"
    return dotted(verdict, best_so_far(record.standing))


def role_path(lane: tuple[str, ...], role: str) -> str:
    """Name a role after its lanes. A `parallel` member's lane already has the member's name."""
    is_member = bool(lane) and lane[-1] == role
    return " › ".join(lane if is_member else (*lane, role))


def turn(started: SpawnStarted) -> str:
    return f"{started.iteration}/{started.max_iterations}"


def subject_key(arguments: dict[str, Any]) -> str | None:
    """Name the argument of a tool call that says best what the call is about."""
    return next((key for key in _SUBJECT_KEYS if arguments.get(key)), None)


def tool_subject(call: ToolCall, cwd: str | Path) -> str:
    """Say what a tool was used on, with paths relative to the folder that the agent works in."""
    subject: Any = call.input
    if isinstance(subject, dict) and (key := subject_key(subject)):
        subject = subject[key]
    if not isinstance(subject, str):
        subject = json.dumps(subject, ensure_ascii=False, default=str) if subject else ""
    return gist(subject.replace(f"{cwd}/", ""))


def price(finished: SpawnFinished) -> str:
    """Say how long an agent or a command took, and what an agent cost."""
    if finished.kind == "agent":
        return dotted(format_duration(finished.seconds), finished.spent.describe_cost())
    return format_duration(finished.seconds) if finished.kind == "run" else ""


def target_of(decided: Decided) -> str | None:
    """Say where the route that was taken led: to a role, or to complete, abort, pause or retry."""
    if decided.route is None:
        return None
    if decided.verdict == "refused" and decided.route != "on_failed":
        return "retry"
    if decided.ending:
        return TARGETS.get(decided.ending.outcome, "abort")
    return decided.step.role if decided.step else None
