"""The commands that take a run on from where it stands."""

import math
import shlex
from pathlib import Path

from looppool.types.outcomes import RunResult
from looppool.types.runs import RunInfo
from looppool.types.units import format_duration
from looppool.views.format import is_cwd

_NAMED_QUESTIONS = 5


def resume_commands(run: RunInfo, result: RunResult) -> list[tuple[str, str]]:
    """Return the commands that take the run on, each after a word for what it does.

    A task's question is left to `answer_commands`.
    """
    resume = in_folder(run.project, "looppool", "resume", run.id)
    paused = asking(result)
    commands = []
    if paused and not run.tasks:
        each = [f"{resume} -k {shlex.quote(play_id)}" for play_id in paused[:_NAMED_QUESTIONS]]
        each = each if len(paused) > 1 else [resume]
        commands += [("approve", f"{command} --approve") for command in each]
        commands += [("or all", f"{resume} --approve")] if len(paused) > 1 else []
        commands += [("reject", f"{each[0]} --reject --message 'why'")]
    others = (play.outcome for play in result.plays if play.id not in paused)
    can_start = len(result.pending) > len(result.waiting)
    if can_start or any(outcome is None or outcome.resumable for outcome in others):
        commands.append(("resume", " ".join([resume, *_higher_budgets(run, result)])))
    if any(play.ending and play.ending.cause == "trial" for play in result.plays):
        commands.append(("anyway", f"{resume} --approve"))
    return commands


def answer_commands(run: RunInfo, result: RunResult) -> dict[str, str]:
    """For each task that is parked with a question, the command that answers it."""
    resume = in_folder(run.project, "looppool", "resume", run.id)
    return {i: answer_command(resume, i) for i in asking(result)} if run.tasks else {}


def answer_command(resume: str, play_id: str) -> str:
    return f"{resume} -k {shlex.quote(play_id)} --approve --message 'your answer'"


def asking(result: RunResult) -> list[str]:
    return [play.id for play in result.plays if play.ending and play.ending.cause == "question"]


def in_folder(folder: Path, *argv: str) -> str:
    return ("" if is_cwd(folder) else f"cd {shlex.quote(str(folder))} && ") + shlex.join(argv)


def _higher_budgets(run: RunInfo, result: RunResult) -> list[str]:
    """Return flags that double each budget that ran out. Without them, a resume ends at once."""
    endings = [*(play.ending for play in result.plays), result.halt]
    caps = {ending.cause: ending.cap for ending in endings if ending}
    budget, options = run.budget, run.options
    spent = [play.spent for play in result.plays]
    cost = max([budget.cost or 0, *(s.cost for s in spent)])
    tokens = max([budget.tokens or 0, *(s.tokens for s in spent)])
    seconds = max([budget.time or 0, *(s.time for s in spent)])
    doubled = {
        "budget.iterations": 2 * budget.iterations,
        "budget.plateau": 2 * (budget.plateau or 0),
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
