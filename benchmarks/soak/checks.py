"""What must hold of the spawns of any night."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from benchmarks.soak.faults import BREAKAGES, OUTAGES
from benchmarks.soak.findings import Findings, Problem
from benchmarks.soak.spawns import Spawn

Limits = Mapping[str, float]
"""The values of `budget.cost`, `budget.spawns` and `--max-cost`, by those names."""


def check_replies(spawns: Sequence[Spawn], findings: Findings) -> None:
    """Each reply is journaled as it was given, and is acted on, unless a kill cut it off."""
    for spawn in spawns:
        if len(spawn.prompts) > 1:
            findings.add(Problem.REPLY, f"{spawn} stands for {len(spawn.prompts)} prompts")
        if not (spawn.finished and spawn.decided):
            problem = "was stored, and never routed" if spawn.finished else "has no result"
            findings.require(spawn.ends_a_runner, Problem.REPLY, f"{spawn} {problem}")
            continue
        result = spawn.finished.result
        if reply := spawn.heard:
            stored = result.output[:200], result.cost_usd
            given = reply["text"], reply["cost"]
            findings.require(stored == given, Problem.REPLY, f"{spawn} has {stored}, not {given}")
        else:
            findings.require(not result.ok, Problem.REPLY, f"{spawn} has a reply that nobody gave")


def check_budgets(
    spawns: Sequence[Spawn], limits_at: Callable[[float], Limits], findings: Findings
) -> None:
    """A cost counts from when it was routed, since another worker cannot know of it much sooner."""
    costs = [(s.decided.at, s.play, s.heard["cost"]) for s in spawns if s.heard and s.decided]
    counted = Counter[str]()
    for spawn in (spawn for spawn in spawns if spawn.prompts):
        known = [(play, cost) for at, play, cost in costs if at <= spawn.allowed_after]
        used = {
            "--max-cost": sum(cost for _, cost in known),
            "budget.cost": sum(cost for play, cost in known if play == spawn.play),
            "budget.spawns": counted[spawn.play],
        }
        for name, limit in limits_at(spawn.started.at).items():
            problem = f"{spawn} began at {used[name]:g} of {name}={limit:g}"
            findings.require(round(used[name], 6) < limit, Problem.BUDGET, problem)
        reply = spawn.reply
        was_turned_away = reply and not reply["cost"] and reply["text"] not in BREAKAGES
        counted[spawn.play] += not was_turned_away


def check_outages(spawns: Sequence[Spawn], findings: Findings) -> None:
    for spawn in spawns:
        if not (spawn.heard and spawn.heard["text"] in OUTAGES and (decided := spawn.decided)):
            continue
        findings.counts["Outages"] += 1
        if decided.verdict != "postponed" or decided.failures > spawn.failures_before:
            findings.add(Problem.OUTAGE, f"{spawn} counted as a failure")
        now, then = spawn.started, (spawn.following or spawn).started
        if (now.role, now.iteration) != (then.role, then.iteration):
            findings.add(Problem.OUTAGE, f"{spawn} used up an iteration")


def check_conversations(spawns: Sequence[Spawn], findings: Findings) -> None:
    broken: dict[str, Spawn] = {}
    for spawn in spawns:
        for prompt in spawn.prompts:
            if earlier := broken.get(prompt["session"]):
                findings.add(Problem.CONVERSATION, f"{spawn} went on from {earlier}")
        if spawn.heard and spawn.heard["text"] in BREAKAGES:
            broken.setdefault(spawn.heard["session"], spawn)
    findings.counts["Broken conversations"] += len(broken)
