"""One long play in the user's checkout: a live worker with a guard, and a fresh judge."""

import random
from itertools import islice

from benchmarks.soak.faults import FAULTS, dealt, saying
from benchmarks.soak.findings import Findings, Problem
from benchmarks.soak.killer import STARTING
from benchmarks.soak.run import EXHAUSTED, SoakedRun, evidence_kept
from looppool.types.records import Connected, Decided, Resumed, SpawnFinished, SpawnStarted

PLAYBOOK = """
budget: {iterations: 100000, failures: 20}
defaults: {permissions: edit, idle_timeout: 1}
roles:
  worker:
    prompt: "Work. {{ message }}"
    env: {STANDIN_SCRIPT: worker}
    session: live
    protect: [kept]
    next: judge
  judge:
    prompt: "Judge. {{ markers }}"
    env: {STANDIN_SCRIPT: judge}
    markers: {"[MORE]": worker, "[DONE]": complete}
"""
_FAULTS = [*FAULTS, {"shell": "git clean -xffdq"}, {"shell": "echo spoilt > loop.yml"}]
_FAULT_RATE = 0.05
_STEPS = {"budget.cost": 0.37, "--max-cost": 0.53, "budget.spawns": 47}
_AIMS = [STARTING, Resumed, *[SpawnStarted, Connected, SpawnFinished, Decided] * 2]
_RESPITE_RECORDS = 40


def long_play(kills: int, chance: random.Random, findings: Findings) -> None:
    """The first budget that is reached after the last kill ends the play."""
    with evidence_kept(findings) as (project, standin):
        project.write("loop.yml", PLAYBOOK)
        project.write("kept", "As it was")
        project.commit()
        turns = 100 + 8 * kills
        faults = {
            "worker": [
                *islice(dealt([*_FAULTS, {"shell": "rm kept"}], _FAULT_RATE, chance), turns)
            ],
            "judge": [*islice(dealt(_FAULTS, _FAULT_RATE, chance), turns)],
        }
        standin.script(
            worker=[saying("Step {turn}", fault) for fault in [*faults["worker"], {}]],
            judge=[saying("[MORE] Go on from {turn}", fault) for fault in [*faults["judge"], {}]],
        )
        run = SoakedRun(
            *(project, standin, chance, findings),
            arguments=["loop.yml", "Count"],
            steps=_STEPS,
            aims=_AIMS,
            respite_records=_RESPITE_RECORDS,
        )
        while not findings.problems:
            if run.play_once(kills=kills) == EXHAUSTED and findings.counts["Kills"] >= kills:
                is_kept = (project.path / "kept").exists() and project.read("kept") == "As it was"
                findings.require(is_kept, Problem.CHECKOUT, "a protected file was not put back")
                break
        run.audit()
        for name, script in faults.items():
            taken = [entry["turn"] for entry in standin.log("began") if entry["key"] == name]
            findings.counts["Faults"] += sum(map(bool, script[: max(taken, default=0)]))
