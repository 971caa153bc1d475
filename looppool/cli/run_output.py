"""What `play` and `resume` print themselves. The rest is the live view's, which is a plugin."""

import json
import sys
from collections.abc import Mapping, Sequence

from looppool.system.terminal import Outlet, printable
from looppool.types.outcomes import RunResult
from looppool.types.tasks import ON_BRANCH, Backlog


def show_collected(
    play_ids: Sequence[str], waiting: Mapping[str, str], backlog: Backlog | None, as_json: bool
) -> None:
    """Print the answer to `--collect-only`. Only the plays go to stdout, a line each."""
    if as_json:
        plays = [{"id": play_id} for play_id in play_ids]
        for play in plays:
            if play["id"] in waiting:
                play["waiting"] = waiting[play["id"]]
        tasks = {"finished": backlog.finished, "left_out": backlog.held} if backlog else {}
        print(json.dumps({"plays": plays, **tasks}))
        return
    for play_id in play_ids:
        print(printable(f"{play_id}  {waiting[play_id]}" if play_id in waiting else play_id))
    if backlog:
        held = (f"  {line}" for line in held_tasks(backlog))
        say(f"{len(play_ids):,} to play; {backlog.left_out()}", *held)


def held_tasks(backlog: Backlog | None) -> list[str]:
    """Return a line for each task that is left out though it is not finished."""
    held = backlog.held if backlog else {}
    lines = [f"{name}: {why}" for name, why in held.items()]
    if any(why.startswith(ON_BRANCH) for why in held.values()):
        lines.append("(merge such a branch, resume its run, or delete it to begin afresh)")
    return lines


def say(*lines: str) -> None:
    """Write lines to stderr, after all that has been printed on stdout."""
    sys.stdout.flush()
    Outlet(sys.stderr).write("".join(f"{printable(line)}\n" for line in lines))


def finish(result: RunResult, as_json: bool) -> int:
    """Print the result if `--json` was given, and return the exit code."""
    if as_json:
        Outlet(sys.stdout).write(json.dumps(result.to_json()) + "\n")
    return result.exit_code
