"""What `looppool runs` prints, as lines and as JSON."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from looppool.errors import LooppoolError
from looppool.store.stored_run import StoredRun
from looppool.types.outcomes import Outcome, RunResult
from looppool.types.records import Configured
from looppool.views.format import count, gist, status
from looppool.views.terminal.lines import NOTHING, OUTCOME_STYLES, Line, Span, table

if TYPE_CHECKING:
    from looppool.run.prune import PruneResult


def listing(runs: Iterable[StoredRun]) -> list[Line]:
    rows = [[(run.id, ""), *_row(run)] for run in runs]
    return [Line(row) for row in table(rows, "<<<<<")]


def to_json(run: StoredRun) -> dict[str, object]:
    place: dict[str, object] = {"run": run.id, "path": str(run.folder)}
    try:
        is_live, result = run.is_going, run.result()
    except LooppoolError as error:
        return place | {"error": str(error)}
    return place | {
        "playbook": run.manifest.source.name,
        "task": _task(run),
        "created": run.manifest.created,
        "live": is_live,
        "outcome": None if is_live else result.outcome,
        "resumable": not is_live and result.resumable,
        "plays": len(run.manifest.plays),
        "completed": _completed(result),
        "cost_usd": result.spent.cost if result.spent.cost or not result.spent.unpriced else None,
        "unpriced_spawns": result.spent.unpriced,
        "seconds": round(result.seconds, 3),
    }


def pruning(results: "list[PruneResult]", total: int, *, dry_run: bool) -> Iterator[Line]:
    """Say what was pruned. `total` also counts the runs that were too recent to be considered."""
    verb = "would prune" if dry_run else "pruned"
    for result in results:
        if result.pruned:
            yield Line([(f"{verb} ", "green"), (result.run, "")])
        else:
            yield Line([("kept ", "yellow"), (f"{result.run}: {result.reason}", "")], "whole")
        for branch in result.branches:
            yield Line([("  its branch stays: ", "dim"), (branch, "")], "whole")
        for branch, commit in result.deleted_branches.items():
            deleted = "  would delete" if dry_run else "  deleted"
            yield Line([(f"{deleted} its branch ", "dim"), (f"{branch} at {commit}", "")], "whole")
    last = f"{verb} {sum(result.pruned for result in results)} of {count(total, 'run')}"
    if recent := total - len(results):
        last += f"; {recent} too recent (see --keep and --older-than)"
    yield Line([(last, "bold")], "whole")


def _row(run: StoredRun) -> list[Span]:
    try:
        is_live, result = run.is_going, run.result()
    except LooppoolError as error:
        return [NOTHING, ("unreadable", "red"), NOTHING, NOTHING, (str(error), "dim")]
    outcome = None if is_live else result.outcome
    total = len(run.manifest.plays)
    progress = f" {_completed(result)}/{total}" if total > 1 else ""
    return [
        (_age(time.time() - run.manifest.created), "dim"),
        (status(result) if outcome else "running", OUTCOME_STYLES[outcome]),
        (run.manifest.source.name + progress, "cyan"),
        (result.spent.describe_cost(), "dim"),
        (gist(_task(run)), ""),
    ]


def _completed(result: RunResult) -> int:
    return sum(play.outcome is Outcome.COMPLETED for play in result.plays)


def _task(run: StoredRun) -> str:
    """Take the task from a journal, since it is not masked in the manifest."""
    with suppress(LooppoolError):
        first_play = next(iter(run.manifest.plays))
        first_record = next(run.records(first_play), None)
        if isinstance(first_record, Configured):
            return str(first_record.vars.get("task") or "")
    return ""


def _age(seconds: float) -> str:
    for unit, unit_seconds in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= unit_seconds:
            return f"{int(seconds // unit_seconds)}{unit} ago"
    return "now"
