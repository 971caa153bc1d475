"""The summary after a run, with the commands that take it on."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from looppool.store.layout import Layout, kept_files, set_aside
from looppool.types.outcomes import ChangeSize, Outcome, PlayResult, RunResult, Spent
from looppool.types.proof import Findings
from looppool.types.runs import RunInfo
from looppool.types.text import shorten
from looppool.types.tries import overall
from looppool.types.units import format_duration
from looppool.views import format, grades
from looppool.views.format import count, dotted, gist, rough_money, rough_time
from looppool.views.next_steps import answer_commands, in_folder, resume_commands
from looppool.views.terminal.heading import waiting
from looppool.views.terminal.lines import (
    NOTHING,
    OUTCOME_STYLES,
    Fit,
    Line,
    Span,
    field,
    notice,
    quote,
    rule,
    table,
)
from looppool.views.terminal.progress import is_played_out

_REASON_CHARS = 4000
_NAMED_BRANCHES = 10
_NAMED_FOLDERS = 5
_NAMED_FILES = 5
_REASON_ROWS = 30
_POOL_REASON_ROWS = 6
_QUESTION_CHARS = 12_000
_QUESTION_ROWS = 150
_GRADE_STYLES: dict[str | None, str] = {"proved": "green", "checked": "cyan", "unproved": "yellow"}
_INDENT: Span = ("  ", "")
_ORDER = [
    Outcome.COMPLETED,
    None,
    Outcome.INTERRUPTED,
    Outcome.PAUSED,
    Outcome.EXHAUSTED,
    Outcome.ABORTED,
    Outcome.FAILED,
]
"""The plays that need the user come last, nearest to the shell's prompt."""


def summary(
    run: RunInfo, result: RunResult, *, brief: bool = False, live: bool = False
) -> Iterator[Line]:
    """Say how each play ended, what is left, and what the user can do next.

    `brief` leaves out what needs no attention. A `live` run gets no command to resume it.
    """
    is_pool = len(result.plays) + len(result.pending) > 1
    plays = sorted(result.plays, key=lambda play: _ORDER.index(play.outcome))
    kept = [play for play in plays if _is_on_its_branch(play)]
    if brief:
        plays = [play for play in plays if play.outcome is not Outcome.COMPLETED]
    else:
        yield rule("so far" if live else "summary", "dim", "─")
    if is_pool and (graded := grades.by_grade(result.plays)):
        yield field("grades", dotted(*(f"{n:,} {grade}" for grade, n in graded.items())), "bold")
    elif result.plays and (proof := result.plays[0].proof):
        yield from _grade(proof)
    names_every_branch = len(kept) <= _NAMED_BRANCHES and not brief
    answers = {} if live else answer_commands(run, result)
    yield from _rows(plays, is_pool, names_every_branch, answers)
    if kept and not names_every_branch:
        yield _branches(kept)
    # A guard cannot tell the user's edits from an agent's, so these may be the only copies.
    yield from _saved(
        run, result, set_aside, "set aside", "that a guard refused, which may hold your own edits"
    )
    yield from _saved(
        run, result, kept_files, "kept", "that no commit holds, such as those that git ignores"
    )
    if result.halt and not any(play.ending == result.halt for play in result.plays):
        yield from notice("stopped", result.halt.reason, "yellow")
    yield from waiting(result.waiting)
    if result.pending:
        yield field("left", _projection(result, run.options.workers))
    if not live:
        yield from _next_steps(run, result)
    if not (live or brief):
        yield from _change(run, result, is_pool)
    yield _last_line(result, live)


def _branches(plays: Sequence[PlayResult]) -> Line:
    """Count the branches of these plays, and give the command that lists them."""
    command = ["git", "branch", "--list"]
    if folder := os.path.commonpath([os.path.dirname(play.branch or "") for play in plays]):
        command.append(f"{folder}/*")
    return field("branches", f"{len(plays):,} kept: {shlex.join(command)}", fit="whole")


def _next_steps(run: RunInfo, result: RunResult) -> Iterator[Line]:
    for purpose, command in resume_commands(run, result):
        yield field(purpose, command, "bold", "whole")
    if run.tasks and any(play.outcome is Outcome.ABORTED for play in result.plays):
        yield field("again", "a new run plays the aborted tasks, and those that need them")


def _change(run: RunInfo, result: RunResult, is_pool: bool) -> Iterator[Line]:
    """Give the size of all that was changed, and the commands that show it and take it out."""
    sizes = [play.size for play in result.plays if play.size and play.size.files]
    if not sizes:
        return
    total = ChangeSize(
        files=sum(size.files for size in sizes),
        added=sum(size.added for size in sizes),
        removed=sum(size.removed for size in sizes),
    )
    plays = f" in {count(len(sizes), 'play')} (-k chooses among them)" if is_pool else ""
    yield field("changed", format.change_size(total) + plays)
    for command in ("diff", "undo"):
        yield field(command, in_folder(run.project, "looppool", command, run.id), "bold", "whole")


def _grade(proof: Findings) -> Iterator[Line]:
    grade = (f"{proof.grade}  ".upper(), f"bold {_GRADE_STYLES[proof.grade]}")
    texts = [grades.counts(proof), grades.meaning(proof), *grades.remarks(proof)]
    first, *others = (text for text in texts if text)
    yield Line([grade, (first, "")], "fold")
    for text in others:
        yield Line([_INDENT, (text, "")], "fold")


def _rows(
    plays: Sequence[PlayResult], is_pool: bool, names_every_branch: bool, answers: Mapping[str, str]
) -> Iterator[Line]:
    """Yield a row for each play, with its reason and its other facts below it."""
    rows = table([_cells(play, is_pool) for play in plays], "<<<>><<")
    reason_above = None
    for play, row in zip(plays, rows, strict=True):
        is_completed = play.outcome is Outcome.COMPLETED
        reason = play.ending.problem if play.ending and _awaits_an_answer(play) else play.reason
        if is_pool and is_completed:
            yield from _short_row(play, row)
        else:
            yield Line(row, "whole")
            if reason != reason_above:
                yield from _reason(play, reason, is_pool)
            elif reason:
                yield from quote("(as above)", [_INDENT], 1, "dim")
        reason_above = reason
        if play.metric:
            style = "green" if play.metric.is_gain else "yellow"
            yield _fact("measured", overall(play.metric), style, "fold")
        if is_pool and play.proof and play.proof.changed:
            yield Line([_INDENT, (grades.changed_tests(play.proof), "dim")], "fold")
        if play.branch and _is_on_its_branch(play) and (names_every_branch or not is_completed):
            yield _fact("on branch", play.branch)
        if play.id in answers:
            yield _fact("answer", answers[play.id], "bold")
        if play.published:
            yield _fact("published", format.flat(play.published))


def _cells(play: PlayResult, is_pool: bool) -> list[Span]:
    spawns = count(len(play.path), "spawn")
    if len(play.path) == 1:
        spawns += " "  # this stands for the plural's letter, so that the numbers line up
    return [
        (format.status(play).upper(), f"bold {OUTCOME_STYLES[play.outcome]}"),
        _grade_cell(play.proof if is_pool else None),
        (play.id, ""),
        (spawns, "dim"),
        (format_duration(play.spent.time), "dim"),
        (play.spent.describe_cost(), "dim"),
        (format.landing(play), "dim"),
    ]


def _short_row(play: PlayResult, row: list[Span]) -> Iterator[Line]:
    """A completed play of a pool gives its reason only if there is no change to tell of."""
    if not play.size:
        yield Line([*row, (gist(play.reason), "dim")])
        return
    yield Line(row, "whole")  # a narrow terminal must not cut off the commit
    if play.changed_nothing:
        yield from quote(gist(play.reason), [_INDENT], 1, "dim")


def _fact(name: str, text: str, style: str = "", fit: Fit = "whole") -> Line:
    return Line([_INDENT, (f"{name} ", "dim"), (text, style)], fit)


def _grade_cell(proof: Findings | None) -> Span:
    return (proof.grade or "", _GRADE_STYLES[proof.grade]) if proof else NOTHING


def _awaits_an_answer(play: PlayResult) -> bool:
    return bool(play.ending and play.ending.cause in ("question", "trial"))


def _is_on_its_branch(play: PlayResult) -> bool:
    return bool(play.branch) and not (play.merged or play.changed_nothing or play.undone)


def _reason(play: PlayResult, reason: str, is_pool: bool) -> list[Line]:
    if _awaits_an_answer(play):  # it must be read to be answered
        return _excerpt(reason, _QUESTION_ROWS, _QUESTION_ROWS // 2, _QUESTION_CHARS)
    rows = _POOL_REASON_ROWS if is_pool else _REASON_ROWS
    # A command's output begins with its banner, and ends with what went wrong.
    is_output = play.ending and play.ending.cause.startswith("workspace.")
    return _excerpt(reason, rows, 1 if is_output else rows // 2, _REASON_CHARS)


def _excerpt(reason: str, rows: int, first_rows: int, chars: int) -> list[Line]:
    """Quote a reason. A long one loses its middle, since its end says how to go on."""
    if not reason.strip():
        return []
    texts = shorten(reason, chars).strip().split("\n")
    if len(texts) > rows:
        left_out = len(texts) - rows + 1
        texts[first_rows : first_rows + left_out] = [f"[… {left_out} lines left out …]"]
    return [Line([("  │ ", "dim"), (text.rstrip(), "")], "fold") for text in texts]


def _saved(
    run: RunInfo,
    result: RunResult,
    files_of: Callable[[Path], dict[Path, list[str]]],
    title: str,
    what: str,
) -> Iterator[Line]:
    """Name the files that were saved in the plays' folders. `files_of` lists one play's."""
    layout = Layout(run.project, run.id)
    folders = [each for play in result.plays for each in files_of(layout.play(play.id)).items()]
    if total := sum(len(names) for _, names in folders):
        yield from notice(title, f"{count(total, 'file')} {what}", "yellow")
    for folder, names in folders[:_NAMED_FOLDERS]:
        named = ", ".join(gist(run.mask(name)) for name in names[:_NAMED_FILES])
        more = f" and {len(names) - _NAMED_FILES:,} more" if len(names) > _NAMED_FILES else ""
        yield Line([(f"  {named}{more} in {format.path_in_run(layout, folder)}", "")], "whole")
    if others := folders[_NAMED_FOLDERS:]:
        text = f"  and {count(len(others), 'more folder')}: looppool show {run.id} --json"
        yield Line([(text, "dim")], "whole")


def _projection(result: RunResult, workers: int) -> str:
    """Project what the pending plays will take, from the plays that were played out."""
    left = len(result.pending)
    sample = [play for play in result.plays if is_played_out(play)]
    if not sample:
        return count(left, "play")
    spent = sum((play.spent for play in sample), Spent())
    scale = left / len(sample)
    seconds = rough_time(spent.time * scale / min(workers, left))
    if not spent.unpriced:
        cost = f"about {rough_money(spent.cost * scale)}"
    elif spent.cost:
        cost = f"over {rough_money(spent.cost * scale)}"
    else:
        cost = "cost unknown"
    return f"{count(left, 'play')}: {cost} and {seconds}, projected from {len(sample):,} played"


def _last_line(result: RunResult, live: bool) -> Line:
    states = Counter(map(format.status, result.plays))
    counts = [f"{states[s]:,} {s}" for s in (*Outcome, "undone", "playing") if states[s]]
    if result.pending:
        counts.append(f"{len(result.pending):,} not started")
    spent = result.spent
    took = f"{', '.join(counts)} in {format_duration(result.seconds)}"
    has_room = len(took) < 40
    title = dotted(took, spent.describe_cost(), format.tokens(spent) if has_room else None)
    return rule(title, OUTCOME_STYLES[None if live else result.outcome])
