"""The commands that take a run on from where it stands, exactly as they can be typed."""

import math
import shlex
from pathlib import Path

from looppool.types.outcomes import RunResult
from looppool.types.runs import RunInfo
from looppool.types.units import format_duration

_QUESTIONS = 5


def resume_commands(run: RunInfo, result: RunResult) -> list[tuple[str, str]]:
    """Each with a word for what it does."""
    if not result.resumable:
        return []
    resume = in_folder(run.project, "looppool", "resume", run.id)
    asking = [play.id for play in result.plays if play.ending and play.ending.cause == "question"]
    others = [
        p for p in result.plays if p.id not in asking and (p.outcome is None or p.outcome.resumable)
    ]
    commands = []
    if len(asking) > 1:
        commands += [
            ("approve", f"{resume} -k {shlex.quote(i)} --approve") for i in asking[:_QUESTIONS]
        ]
        commands.append(("or all", f"{resume} --approve"))
    elif asking:
        commands.append(("approve", f"{resume} --approve"))
    if asking:
        which = f" -k {shlex.quote(asking[0])}" if len(asking) > 1 else ""
        commands.append(("reject", f"{resume}{which} --reject --message 'why'"))
    if others or result.pending:
        commands.append(("resume", " ".join([resume, *_higher_budgets(run, result)])))
    return commands


def in_folder(folder: Path, *argv: str) -> str:
    try:
        is_here = folder.samefile(".")
    except OSError:
        is_here = False
    return ("" if is_here else f"cd {shlex.quote(str(folder))} && ") + shlex.join(argv)


def _higher_budgets(run: RunInfo, result: RunResult) -> list[str]:
    """Flags that double each budget that ran out, without which a resume would end at once."""
    endings = [*(play.ending for play in result.plays), result.halt]
    caps = {ending.cause: ending.cap for ending in endings if ending}
    budget, options = run.budget, run.options
    spent = [play.spent for play in result.plays]
    cost = max([budget.cost or 0, *(s.cost for s in spent)])
    tokens = max([budget.tokens or 0, *(s.tokens for s in spent)])
    seconds = max([budget.time or 0, *(s.time for s in spent)])
    doubled = {
        "budget.iterations": 2 * budget.iterations,
        "budget.cost": _twice_the_money(cost),
        "budget.tokens": 2 * tokens,
        "budget.time": _twice_the_time(seconds),
        "--max-cost": _twice_the_money(max(options.max_cost_usd or 0, result.spent.cost)),
        "--max-time": _twice_the_time(max(options.max_seconds or 0, result.seconds)),
    } | {cause: 2 * cap for cause, cap in caps.items() if cause.startswith("roles.")}
    return [
        f"{cause} {value}" if cause.startswith("--") else f"--set {shlex.quote(f'{cause}={value}')}"
        for cause, value in doubled.items()
        if cause in caps
    ]


def _twice_the_money(usd: float) -> str:
    return f"{math.ceil(round(usd * 200, 6)) / 100:.2f}".removesuffix(".00")


def _twice_the_time(seconds: float) -> str:
    return format_duration(max(round(seconds / 30), 1) * 60)
