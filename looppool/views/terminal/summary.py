"""The heading before a run, and the summary after it, with the commands that take it on."""

import os
import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import astuple, replace

from looppool.playbook.builder import build
from looppool.store.layout import Layout, kept_files, set_aside
from looppool.store.stored_run import StoredRun
from looppool.types.extensions import Extensions
from looppool.types.outcomes import ChangeSize, Outcome, PlayResult, RunResult, Spent
from looppool.types.playbook import Budget
from looppool.types.proof import Findings
from looppool.types.records import Configured, Record
from looppool.types.runs import RunInfo
from looppool.types.text import shorten
from looppool.types.tries import overall
from looppool.types.units import format_duration, format_money
from looppool.views import format, grades
from looppool.views.format import count, dotted, gist, rough_money, rough_time
from looppool.views.next_steps import answer_commands, in_folder, resume_commands
from looppool.views.terminal.lines import (
    NOTHING,
    OUTCOME_STYLES,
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
_NAMED_BUDGETS = 5
_NAMED_FOLDERS = 5
_NAMED_FILES = 5
_NAMED_WAITING = 10
_REASON_ROWS = 30
_POOL_REASON_ROWS = 6
_QUESTION_CHARS = 12_000
_QUESTION_ROWS = 150
_GRADE_STYLES: dict[str | None, str] = {"proved": "green", "checked": "cyan", "unproved": "yellow"}
_ORDER = [
    *(Outcome.COMPLETED, None, Outcome.INTERRUPTED, Outcome.PAUSED),
    *(Outcome.EXHAUSTED, Outcome.ABORTED, Outcome.FAILED),
]
"""The plays that need the user come last, nearest to the shell's prompt."""


def stored_info(run: StoredRun, play_ids: Iterable[str], records: Iterable[Record]) -> RunInfo:
    """Describe a stored run as hooks see a live one, under the latest budget among `records`."""
    rules = [record for record in records if isinstance(record, Configured)]
    latest = max(rules, key=lambda record: record.at, default=None)
    return RunInfo(
        id=run.id,
        playbook=run.manifest.source.name,
        project=run.layout.project,
        folder=run.folder,
        plays=tuple(play_ids),
        earlier=(),
        budget=latest.budget if latest else Budget(),
        inner_budgets=build(latest.source, Extensions(), []).inner_budgets if latest else {},
        options=run.manifest.options,
        config={},
        warnings=(),
        mask=str,
        tasks=backlog.left_out() if (backlog := run.manifest.backlog) else "",
    )


def stored_result(run: StoredRun, play_ids: Iterable[str]) -> RunResult:
    """Return where a stored run stands, counting only some of its plays."""
    result, chosen = run.result(), set(play_ids)
    plays = tuple(play for play in result.plays if play.id in chosen)
    pending = tuple(i for i in result.pending if i in chosen)
    waiting = {i: needs for i, needs in result.waiting.items() if i in chosen}
    return replace(result, plays=plays, pending=pending, waiting=waiting)


def heading(run: RunInfo, *, is_pool: bool) -> Iterator[Line]:
    budget, options = run.budget, run.options
    size = dotted(count(len(run.plays), "play"), count(options.workers, "worker"))
    about = dotted(f" · run {run.id}", size if is_pool else None)
    yield Line([("looppool ", "bold"), (run.playbook, "bold cyan"), (about, "dim")], "whole")
    inner = run.inner_budgets
    has_cost_limit = options.max_cost_usd or any(b.cost for b in (budget, *inner.values()))
    play_limits = dotted(
        count(budget.iterations, "iteration") + " for its own roles" * bool(inner),
        f"{count(budget.failures, 'failure')} in a row",
        None if has_cost_limit else "no cost limit",
        _ceilings(budget),
        f"wait {format_duration(budget.wait)}",
    )
    yield field("budget", "each play: " * is_pool + play_limits)
    for name, own in islice(inner.items(), _NAMED_BUDGETS):
        limits = dotted(count(own.iterations, "iteration"), _ceilings(own))
        yield field("", f"inside {name}, each time that it is entered: {limits}")
    if len(inner) > _NAMED_BUDGETS:
        yield field("", f"and {count(len(inner) - _NAMED_BUDGETS, 'more inner playbook')}")
    if run_limits := dotted(
        format_money(options.max_cost_usd) if options.max_cost_usd else None,
        f"{format_duration(options.max_seconds)} by the clock" if options.max_seconds else None,
        format.until(run.until, time.time()) if run.until else None,
        count(options.maxfail, "unsuccessful play") if options.maxfail else None,
    ):
        yield field("", f"the whole run: {run_limits}")
    for index, line in enumerate(run.payers):
        yield field("" if index else "paid by", run.mask(line))
    for index, line in enumerate(run.may_run):
        yield field("" if index else "may run", run.mask(line))
    if run.confined:
        yield field("sandbox", run.confined)
    if run.uncommitted:
        files = count(run.uncommitted, "file")
        yield field("start", f"on your uncommitted work in {files}, which diff and undo leave out")
    if run.tasks:
        yield field("tasks", run.tasks)
    yield from _waiting(run.waiting)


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
    for warning in run.warnings:
        yield from notice("warning", run.mask(warning).replace(": warning: ", ": ", 1), "yellow")


def summary(
    run: RunInfo, result: RunResult, *, brief: bool = False, live: bool = False
) -> Iterator[Line]:
    """`brief` leaves out what needs no attention. A `live` run gets no command to resume it."""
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
        folder = os.path.commonpath([os.path.dirname(play.branch or "") for play in kept])
        listing = shlex.join(["git", "branch", "--list", *[f"{folder}/*"] * bool(folder)])
        yield field("branches", f"{len(kept):,} kept: {listing}", fit="whole")
    # A guard cannot tell the user's edits from an agent's, so these may be the only copies.
    yield from _saved(
        run, result, set_aside, "set aside", "that a guard refused, which may hold your own edits"
    )
    yield from _saved(
        run, result, kept_files, "kept", "that no commit holds, such as those that git ignores"
    )
    if result.halt and not any(play.ending == result.halt for play in result.plays):
        yield from notice("stopped", result.halt.reason, "yellow")
    yield from _waiting(result.waiting)
    if result.pending:
        yield field("left", _projection(result, run.options.workers))
    for purpose, command in [] if live else resume_commands(run, result):
        yield field(purpose, command, "bold", "whole")
    if run.tasks and not live and any(p.outcome is Outcome.ABORTED for p in result.plays):
        yield field("again", "a new run plays the aborted tasks, and those that need them")
    yield from () if brief or live else _change(run, result, is_pool)
    yield _last_line(result, live)


def _change(run: RunInfo, result: RunResult, is_pool: bool) -> Iterator[Line]:
    """Give the size of all that was changed, and the commands that show it and take it out."""
    if not (sizes := [astuple(p.size) for p in result.plays if p.size and p.size.files]):
        return
    total = format.change_size(ChangeSize(*map(sum, zip(*sizes, strict=True))))
    plays = f" in {count(len(sizes), 'play')} (-k chooses among them)" * is_pool
    yield field("changed", total + plays)
    for command in ("diff", "undo"):
        yield field(command, in_folder(run.project, "looppool", command, run.id), "bold", "whole")


def _waiting(reasons: Mapping[str, str]) -> Iterator[Line]:
    """Those that wait for a play that has ended, or has none, come first, since they say why."""
    ordered = sorted(reasons.items(), key=lambda item: not item[1].endswith(")"))
    for index, (play_id, needs) in enumerate(ordered[:_NAMED_WAITING]):
        yield field("" if index else "waiting", format.flat(f"{play_id} {needs}"))
    if others := ordered[_NAMED_WAITING:]:
        yield field("", f"and {len(others):,} more (--json has them all)", "dim")


def _grade(proof: Findings) -> Iterator[Line]:
    grade = (f"{proof.grade}  ".upper(), f"bold {_GRADE_STYLES[proof.grade]}")
    first, *others = filter(None, [grades.counts(proof), grades.meaning(proof)])
    yield Line([grade, (first, "")], "fold")
    for text in (*others, *grades.remarks(proof)):
        yield Line([("  ", ""), (text, "")], "fold")


def _rows(
    plays: Sequence[PlayResult], is_pool: bool, names_every_branch: bool, answers: Mapping[str, str]
) -> Iterator[Line]:
    cells = [
        [
            (format.status(play).upper(), f"bold {OUTCOME_STYLES[play.outcome]}"),
            _grade_cell(play.proof if is_pool else None),
            (play.id, ""),
            (count(len(play.path), "spawn") + " " * (len(play.path) == 1), "dim"),
            (format_duration(play.spent.time), "dim"),
            (play.spent.describe_cost(), "dim"),
            (format.landing(play), "dim"),
        ]
        for play in plays
    ]
    above = None
    for play, row in zip(plays, table(cells, "<<<>><<"), strict=True):
        ending, indent = play.ending, [("  ", "")]
        reason = ending.problem if ending and _awaits_an_answer(play) else play.reason
        if is_pool and play.outcome is Outcome.COMPLETED and play.size:
            yield Line(row, "whole")  # a narrow terminal must not cut off the commit
            yield from quote(gist(reason) * play.changed_nothing, indent, 1, "dim")
        elif is_pool and play.outcome is Outcome.COMPLETED:
            yield Line([*row, (gist(reason), "dim")])
        else:
            yield Line(row, "whole")
            if reason != above and _awaits_an_answer(play):  # it must be read to be answered
                yield from _reason(reason, _QUESTION_ROWS, _QUESTION_ROWS // 2, _QUESTION_CHARS)
            elif reason != above:
                rows = _POOL_REASON_ROWS if is_pool else _REASON_ROWS
                # A command's output begins with its banner, and ends with what went wrong.
                is_output = ending and ending.cause.startswith("workspace.")
                yield from _reason(reason, rows, 1 if is_output else rows // 2)
            elif reason:
                yield from quote("(as above)", indent, 1, "dim")
        above = reason
        if play.metric:
            style = "green" if play.metric.is_gain else "yellow"
            yield Line([*indent, ("measured ", "dim"), (overall(play.metric), style)], "fold")
        if is_pool and play.proof and play.proof.changed:
            yield Line([*indent, (grades.remarks(play.proof)[0], "dim")], "fold")
        is_named = names_every_branch or play.outcome is not Outcome.COMPLETED
        if play.branch and _is_on_its_branch(play) and is_named:
            yield Line([*indent, ("on branch ", "dim"), (play.branch, "")], "whole")
        if play.id in answers:
            yield Line([*indent, ("answer ", "dim"), (answers[play.id], "bold")], "whole")
        if play.published:
            yield Line([*indent, ("published ", "dim"), (format.flat(play.published), "")], "whole")


def _grade_cell(proof: Findings | None) -> Span:
    return (proof.grade or "", _GRADE_STYLES[proof.grade]) if proof else NOTHING


def _awaits_an_answer(play: PlayResult) -> bool:
    return bool(play.ending and play.ending.cause in ("question", "trial"))


def _is_on_its_branch(play: PlayResult) -> bool:
    return bool(play.branch) and not (play.merged or play.changed_nothing or play.undone)


def _reason(reason: str, rows: int, first_rows: int, chars: int = _REASON_CHARS) -> Iterator[Line]:
    """A long reason loses its middle, since its end says how to go on."""
    lines = shorten(reason, chars).strip().split("\n")
    if len(lines) > rows:
        gap = f"[… {len(lines) - rows + 1} lines left out …]"
        lines[first_rows : len(lines) - (rows - 1 - first_rows)] = [gap]
    for text in lines if reason.strip() else ():
        yield Line([("  │ ", "dim"), (text.rstrip(), "")], "fold")


def _saved(
    run: RunInfo,
    result: RunResult,
    files_of: Callable[[Path], dict[Path, list[str]]],
    title: str,
    what: str,
) -> Iterator[Line]:
    layout = Layout(run.project, run.id)
    folders = [each for play in result.plays for each in files_of(layout.play(play.id)).items()]
    if total := sum(len(names) for _, names in folders):
        yield from notice(title, f"{count(total, 'file')} {what}", "yellow")
    for folder, names in folders[:_NAMED_FOLDERS]:
        named = ", ".join(gist(run.mask(name)) for name in names[:_NAMED_FILES])
        more = f" and {len(names) - _NAMED_FILES:,} more" if names[_NAMED_FILES:] else ""
        yield Line([(f"  {named}{more} in {format.path_in_run(layout, folder)}", "")], "whole")
    if others := folders[_NAMED_FOLDERS:]:
        text = f"  and {count(len(others), 'more folder')}: looppool show {run.id} --json"
        yield Line([(text, "dim")], "whole")


def _projection(result: RunResult, workers: int) -> str:
    """Project what the pending plays will take, from the plays that were played out."""
    left, sample = len(result.pending), [play for play in result.plays if is_played_out(play)]
    if not sample:
        return count(left, "play")
    spent, scale = sum((play.spent for play in sample), Spent()), left / len(sample)
    seconds = rough_time(spent.time * scale / min(workers, left))
    if not spent.unpriced:
        cost = f"about {rough_money(spent.cost * scale)}"
    else:
        cost = f"over {rough_money(spent.cost * scale)}" if spent.cost else "cost unknown"
    return f"{count(left, 'play')}: {cost} and {seconds}, projected from {len(sample):,} played"


def _last_line(result: RunResult, live: bool) -> Line:
    states = Counter(map(format.status, result.plays))
    counts = [f"{states[s]:,} {s}" for s in (*Outcome, "undone", "playing") if states[s]]
    counts += [f"{len(result.pending):,} not started"] if result.pending else []
    spent = result.spent
    took = f"{', '.join(counts)} in {format_duration(result.seconds)}"
    title = dotted(took, spent.describe_cost(), format.tokens(spent) if len(took) < 40 else None)
    return rule(title, OUTCOME_STYLES[None if live else result.outcome])
