"""`looppool runs`."""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from looppool.cli.arguments import Parser, positive
from looppool.cli.looking import readable
from looppool.errors import LooppoolError
from looppool.run import prune as pruning
from looppool.store.stored_run import StoredRun, stored_runs
from looppool.types.outcomes import Outcome
from looppool.types.records import Configured
from looppool.types.units import parse_duration
from looppool.views.terminal.displays import show
from looppool.views.terminal.lines import OUTCOME_STYLES, Line, Span, count, gist, table

_KEPT_RUNS = 10


def parser() -> Parser:
    parser = Parser("runs")
    add = parser.add_argument
    add("--json", action="store_true", help="print one object on stdout")
    add("--prune", action="store_true", help="delete old runs that have ended for good")
    add(
        "--keep",
        metavar="N",
        type=_count,
        help=f"spare the latest N (default: {_KEPT_RUNS}, or none with --older-than)",
    )
    add(
        "--older-than",
        metavar="DURATION",
        type=positive(parse_duration),
        help="prune only runs that have been idle this long, such as 30d",
    )
    add("--resumable", action="store_true", help="also prune runs that `resume` could take up")
    add("--dry-run", action="store_true", help="say what would be pruned, and delete nothing")
    return parser


def main(argv: Sequence[str]) -> int:
    args, runs = parser().parse(argv), stored_runs(Path.cwd())
    if args.prune:
        return _prune(runs, args)
    if args.keep is not None or args.older_than or args.resumable or args.dry_run:
        parser().error("--keep, --older-than, --resumable and --dry-run go with --prune")
    if args.json:
        print(json.dumps({"runs": [_as_json(run) for run in runs]}))
    elif runs:
        show(map(Line, table([_row(run) for run in runs], "<<<<<")), sys.stdout)
    else:
        print("There are no runs in this folder (`looppool play` starts one).", file=sys.stderr)
    return 0


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _task(run: StoredRun) -> str:
    """From a journal, where it is masked, and not from the manifest, where it is exact."""
    first = next(readable(run, next(iter(run.manifest.plays))), None)
    return str(first.vars.get("task") or "") if isinstance(first, Configured) else ""


def _as_json(run: StoredRun) -> dict[str, object]:
    try:
        is_live, result = run.is_going, run.result()
    except LooppoolError as error:
        return {"run": run.id, "path": str(run.folder), "error": str(error)}
    return {
        "run": run.id,
        "path": str(run.folder),
        "playbook": run.manifest.source.name,
        "task": _task(run),
        "created": run.manifest.created,
        "live": is_live,
        "outcome": None if is_live else result.outcome,
        "resumable": not is_live and result.resumable,
        "plays": len(run.manifest.plays),
        "completed": sum(play.outcome is Outcome.COMPLETED for play in result.plays),
        "cost_usd": result.spent.cost if result.spent.cost or not result.spent.unpriced else None,
        "unpriced_spawns": result.spent.unpriced,
        "seconds": round(result.seconds, 3),
    }


def _row(run: StoredRun) -> list[Span]:
    try:
        is_live, result = run.is_going, run.result()
    except LooppoolError as error:
        return [
            (run.id, ""),
            ("", ""),
            ("unreadable", "red"),
            ("", ""),
            ("", ""),
            (str(error), "dim"),
        ]
    outcome, total = None if is_live else result.outcome, len(run.manifest.plays)
    done = sum(play.outcome is Outcome.COMPLETED for play in result.plays)
    return [
        (run.id, ""),
        (_age(time.time() - run.manifest.created), "dim"),
        (outcome or "running", OUTCOME_STYLES[outcome]),
        (run.manifest.source.name + (f" {done}/{total}" if total > 1 else ""), "cyan"),
        (result.spent.describe_cost(), "dim"),
        (gist(_task(run)), ""),
    ]


def _age(seconds: float) -> str:
    units = ((86400, "d"), (3600, "h"), (60, "m"))
    return next((f"{int(seconds // n)}{unit} ago" for n, unit in units if seconds >= n), "now")


def _prune(runs: list[StoredRun], args: argparse.Namespace) -> int:
    keep = args.keep if args.keep is not None else 0 if args.older_than else _KEPT_RUNS
    idle_since = time.time() - (args.older_than or 0)
    old = [
        run
        for run in runs[: max(len(runs) - keep, 0)]
        if not args.older_than or pruning.last_used(run) <= idle_since
    ]
    fates = [pruning.prune(run, resumable=args.resumable, dry_run=args.dry_run) for run in old]
    pruned = [fate for fate in fates if not fate.kept_because]
    if args.json:
        print(json.dumps({"dry_run": args.dry_run, "runs": [fate.to_json() for fate in fates]}))
        return 0
    verb = "would prune" if args.dry_run else "pruned"
    lines = [line for fate in fates for line in fate.lines(verb)]
    total = f"{verb} {len(pruned)} of {count(len(runs), 'run')}"
    if len(old) < len(runs):
        total += f"; {len(runs) - len(old)} too recent (see --keep and --older-than)"
    show([*lines, Line([(total, "bold")], "whole")], sys.stdout)
    return 0
