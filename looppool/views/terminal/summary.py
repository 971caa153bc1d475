"""What is said before a run and after it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from looppool.types.outcomes import Outcome, PlayResult, RunResult
from looppool.types.runs import RunInfo
from looppool.types.text import shorten
from looppool.types.units import format_duration
from looppool.views import format as wording
from looppool.views.terminal.advice import resume_commands
from looppool.views.terminal.lines import (
    OUTCOME_STYLES,
    Line,
    count,
    dotted,
    field,
    gist,
    notice,
    quote,
    rule,
    table,
    tokens,
)
from looppool.views.terminal.progress import is_played_out

_REASON_CHARS = 4000
_NAMED_BRANCHES = 10
_REASON_ROWS = 30
_POOL_REASON_ROWS = 6
_ORDER = [
    *(Outcome.COMPLETED, None, Outcome.INTERRUPTED, Outcome.PAUSED),
    *(Outcome.EXHAUSTED, Outcome.ABORTED, Outcome.FAILED),
]
"""What needs the user comes last, nearest to their prompt."""


def heading(run: RunInfo, *, is_pool: bool) -> Iterator[Line]:
    size = f"{count(len(run.plays), 'play')} · {count(run.options.workers, 'worker')}"
    about = dotted([f"run {run.id}", size if is_pool else None])
    yield Line(
        [("looppool ", "bold"), (run.playbook, "bold cyan"), (f" · {about}", "dim")], "whole"
    )
    yield field("budget", "each play: " * is_pool + wording.budget_in_force(run.budget))
    if limits := wording.run_limits(run.options):
        yield field("", f"the whole run: {limits}")


def warnings(run: RunInfo) -> Iterator[Line]:
    for warning in run.warnings:
        yield from notice("warning", run.mask(warning).replace(": warning: ", ": ", 1), "yellow")


def summary(
    run: RunInfo, result: RunResult, *, brief: bool = False, live: bool = False
) -> Iterator[Line]:
    """`brief` leaves out what needs no attention. A run that is `live` has no way on to offer."""
    is_pool = len(result.plays) + len(result.pending) > 1
    plays = sorted(result.plays, key=lambda play: _ORDER.index(play.outcome))
    kept = [play for play in plays if play.branch and not play.merged]
    if brief:
        plays = [play for play in plays if play.outcome is not Outcome.COMPLETED]
    else:
        yield rule("so far" if live else "summary", "dim", "─")
    names_every_branch = len(kept) <= _NAMED_BRANCHES and not brief
    yield from _rows(plays, is_pool, names_every_branch)
    if kept and not names_every_branch:
        listing = f"git branch --list 'looppool/{run.id}/*'"
        yield field("branches", f"{len(kept):,} kept: {listing}", fit="whole")
    if result.halt and not any(play.ending == result.halt for play in result.plays):
        yield from notice("stopped", result.halt.reason, "yellow")
    if result.pending:
        yield field("left", _projection(result, run.options.workers))
    for purpose, command in [] if live else resume_commands(run, result):
        yield field(purpose, command, "bold", "whole")
    yield _last_line(result, live)


def _rows(plays: Sequence[PlayResult], is_pool: bool, names_every_branch: bool) -> Iterator[Line]:
    cells = [
        [
            ((play.outcome or "playing").upper(), f"bold {OUTCOME_STYLES[play.outcome]}"),
            (play.id, ""),
            (count(len(play.path), "spawn").ljust(len(f"{len(play.path):,} spawns")), "dim"),
            (format_duration(play.spent.time), "dim"),
            (play.spent.describe_cost(), "dim"),
            ("merged" if play.merged else "", "dim"),
        ]
        for play in plays
    ]
    above = None
    for play, row in zip(plays, table(cells, "<<>><<"), strict=True):
        ending, indent = play.ending, [("  ", "")]
        reason = ending.problem if ending and ending.cause == "question" else play.reason
        if is_pool and play.outcome is Outcome.COMPLETED:
            yield Line([*row, (gist(reason), "dim")])
        else:
            yield Line(row, "whole")
            if reason != above:
                yield from _reason(reason, _POOL_REASON_ROWS if is_pool else _REASON_ROWS)
            elif reason:
                yield from quote("(as above)", indent, 1, "dim")
        above = reason
        is_named = names_every_branch or play.outcome is not Outcome.COMPLETED
        if play.branch and not play.merged and is_named:
            yield Line([*indent, ("on branch ", "dim"), (play.branch, "")], "whole")


def _reason(reason: str, rows: int) -> Iterator[Line]:
    """A long one keeps its end too, where the way out is."""
    lines = shorten(reason, _REASON_CHARS).strip().split("\n")
    if len(lines) > rows:
        gap = f"[… {len(lines) - rows + 1} lines left out …]"
        lines[rows // 2 : len(lines) - (rows - 1) // 2] = [gap]
    for text in lines if reason.strip() else ():
        yield Line([("  │ ", "dim"), (text.rstrip(), "")], "fold")


def _projection(result: RunResult, workers: int) -> str:
    """What the plays that are left would take, if they go like those that were played out."""
    left, sample = len(result.pending), [play for play in result.plays if is_played_out(play)]
    if not sample:
        return count(left, "play")
    spent, scale = RunResult(id="", plays=tuple(sample)).spent, left / len(sample)
    seconds = wording.rough_time(spent.time * scale / min(workers, left))
    if not spent.unpriced:
        cost = f"about {wording.rough_money(spent.cost * scale)}"
    else:
        cost = f"over {wording.rough_money(spent.cost * scale)}" if spent.cost else "cost unknown"
    return f"{count(left, 'play')}: {cost} and {seconds}, projected from {len(sample):,} played"


def _last_line(result: RunResult, live: bool) -> Line:
    outcomes = Counter(play.outcome for play in result.plays)
    counts = [f"{outcomes[o]:,} {o or 'playing'}" for o in (*Outcome, None) if outcomes[o]]
    counts += [f"{len(result.pending):,} not started"] if result.pending else []
    spent = result.spent
    took = f"{', '.join(counts)} in {format_duration(result.seconds)}"
    title = dotted([took, spent.describe_cost(), tokens(spent) if len(took) < 40 else None])
    return rule(title, OUTCOME_STYLES[None if live else result.outcome])
