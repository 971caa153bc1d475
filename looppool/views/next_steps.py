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
    commands = _approvals(resume, paused) if paused and not run.tasks else []
    others = (play.outcome for play in result.plays if play.id not in paused)
    can_start = len(result.pending) > len(result.waiting)
    if can_start or any(outcome is None or outcome.resumable for outcome in others):
        commands.append(("resume", " ".join([resume, *_higher_budgets(run, result)])))
    if any(play.ending and play.ending.cause == "trial" for play in result.plays):
        commands.append(("anyway", f"{resume} --approve"))
    return commands


def _approvals(resume: str, play_ids: list[str]) -> list[tuple[str, str]]:
    """Return the commands that approve or reject what these plays ask."""
    reject = "--reject --message 'why'"
    if len(play_ids) == 1:
        return [("approve", f"{resume} --approve"), ("reject", f"{resume} {reject}")]
    each = [f"{resume} -k {shlex.quote(play_id)}" for play_id in play_ids[:_NAMED_QUESTIONS]]
    return [
        *(("approve", f"{command} --approve") for command in each),
        ("or all", f"{resume} --approve"),
        ("reject", f"{each[0]} {reject}"),
    ]


def answer_commands(run: RunInfo, result: RunResult) -> dict[str, str]:
    """For each task that is paused with a question, return the command that answers it."""
    if not run.tasks:
        return {}
    resume = in_folder(run.project, "looppool", "resume", run.id)
    return {play_id: answer_command(resume, play_id) for play_id in asking(result)}


def answer_command(resume: str, play_id: str) -> str:
    return f"{resume} -k {shlex.quote(play_id)} --approve --message 'your answer'"


def asking(result: RunResult) -> list[str]:
    """Return the ids of the plays that wait for an answer."""
    return [play.id for play in result.plays if play.ending and play.ending.cause == "question"]


def in_folder(folder: Path, *argv: str) -> str:
    """Write a command to copy, which first goes to the folder unless the user is there."""
    command = shlex.join(argv)
    return command if is_cwd(folder) else f"cd {shlex.quote(str(folder))} && {command}"


def _higher_budgets(run: RunInfo, result: RunResult) -> list[str]:
    """Return flags that double each budget that ran out. Without them, a resume ends at once.

    `budget.stall` needs none, since a resume counts from 0 again.
    """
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
        "budget.spawns": 2 * (budget.spawns or 0),
        "budget.cost": _twice_the_money(cost),
        "budget.tokens": 2 * tokens,
        "budget.time": _twice_the_time(seconds),
        "--max-cost": _twice_the_money(max(options.max_cost_usd or 0, result.spent.cost)),
        "--max-time": _twice_the_time(max(options.max_seconds or 0, result.seconds)),
    } | {cause: 2 * cap for cause, cap in caps.items() if cause.startswith("roles.")}
    return [_flag(cause, value) for cause, value in doubled.items() if cause in caps]


def _flag(cause: str, value: object) -> str:
    """A budget's cause is either its flag, or its key in the playbook."""
    if cause.startswith("--"):
        return f"{cause} {value}"
    return "--set " + shlex.quote(f"{cause}={value}")


def _twice_the_money(usd: float) -> str:
    """Double an amount, and round it up to a cent."""
    cents = math.ceil(round(usd * 200, 6))  # a float's own error must not add a cent
    return f"{cents / 100:.2f}".removesuffix(".00")


def _twice_the_time(seconds: float) -> str:
    """Double a time, and round it to whole minutes."""
    minutes = max(round(2 * seconds / 60), 1)
    return format_duration(minutes * 60)
