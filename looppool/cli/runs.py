"""`looppool runs`."""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from looppool.cli.arguments import Parser, positive
from looppool.run.prune import last_used, prune
from looppool.store.stored_run import StoredRun, stored_runs
from looppool.types.units import parse_duration
from looppool.views.runs import listing, pruning, to_json
from looppool.views.terminal.displays import show

_KEPT_RUNS = 10


def parser() -> Parser:
    parser = Parser("runs")
    parser.add_json()
    add = parser.add_argument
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
    add("--branches", action="store_true", help="also delete the branches that their plays kept")
    add("--dry-run", action="store_true", help="say what would be pruned, and delete nothing")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    runs = stored_runs(Path.cwd())
    if args.prune:
        return _prune(runs, args)
    if args.keep is not None or args.older_than or args.resumable or args.branches or args.dry_run:
        parser().error(
            "--keep, --older-than, --resumable, --branches and --dry-run go with --prune"
        )
    if args.json:
        print(json.dumps({"runs": [to_json(run) for run in runs]}))
    elif runs:
        show(listing(runs), sys.stdout)
    else:
        print("There are no runs in this folder (`looppool play` starts one).", file=sys.stderr)
    return 0


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _prune(runs: list[StoredRun], args: argparse.Namespace) -> int:
    keep = args.keep
    if keep is None:
        keep = 0 if args.older_than else _KEPT_RUNS
    idle_since = time.time() - (args.older_than or 0)
    older = runs[: max(len(runs) - keep, 0)]
    idle = [run for run in older if not args.older_than or last_used(run) <= idle_since]
    results = [
        prune(run, resumable=args.resumable, branches=args.branches, dry_run=args.dry_run)
        for run in idle
    ]
    if args.json:
        print(json.dumps({"dry_run": args.dry_run, "runs": msgspec.to_builtins(results)}))
    else:
        show(pruning(results, len(runs), dry_run=args.dry_run), sys.stdout)
    return 0
