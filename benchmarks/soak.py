"""A night with an agent that misbehaves, and a runner that is killed at random moments.

The stand-in keeps a log of its own, and the journal is held against that.
"""

import random
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import looppool
from benchmarks.measuring import QUIET, Row, scratch
from looppool import records
from tests.support.project import Project
from tests.support.standin import Standin, survivors
from tests.support.standin_program import COST_USD

PLAYBOOK = """
budget: {iterations: 100000, failures: 20}
defaults: {permissions: edit, idle_timeout: 1}
roles:
  worker: {prompt: "worker {{ message }}", session: live, protect: [kept], next: judge}
  judge: {prompt: "judge {{ markers }}", markers: {"[MORE]": worker, "[DONE]": complete}}
"""
FAULTS: list[dict[str, Any]] = [
    {"fail": "API Error: 529"},
    {"exit": -9},
    {"hang": True},
    {"limit": -60},
    {"raw": "\xff not JSON\n"},
    {"shell": "nohup sleep 999 &"},
    {"shell": "git clean -xffdq"},
    {"shell": "echo spoilt > loop.yml"},
]
FAULT_RATE = 0.06


class Night(NamedTuple):
    spawns: int
    kills: int
    faults: int
    repeated: int
    """Spawns that were in flight at a kill."""
    lost: int
    """Replies that are not in the journal, past the one that each kill may cut off."""
    rewritten: int
    """Kills after which an earlier record was gone, or was not the same."""
    over_budget: int
    processes_left: int


def rows() -> Iterator[Row]:
    night = soak(spawns=2000, kills=200, seed=1)
    headings = ["Finished spawns", "Kills", "Faults", "In flight at a kill", "Replies lost"]
    headings += ["Records lost", "Spawns past the budget", "Processes left"]
    yield {heading: f"{count:,}" for heading, count in zip(headings, night, strict=True)}


def soak(spawns: int, kills: int, seed: int) -> Night:
    """The cost budget ends it, after `spawns` paid replies."""
    chance, budget = random.Random(seed), round(spawns * COST_USD, 2)
    with scratch() as (project, standin):
        project.write("loop.yml", PLAYBOOK.replace("{iter", f"{{cost: {budget}, iter"))
        project.write("kept", "As it was")
        project.commit()
        script = write_script(standin, chance, spawns)
        killed = lost = rewritten = left = 0
        known: list[records.Record] = []
        while True:
            paid_before = len(standin.log("paid"))
            runner = project.start(*(["resume"] if known else ["play", "loop.yml"]), **QUIET)
            if killed < kills:
                progress = sum(isinstance(record, records.SpawnFinished) for record in known)
                kill_at_random(runner, standin, chance, (spawns - progress) / (kills - killed + 1))
            code = runner.wait()
            left += len(survivors(project.path))
            journal = read(project)
            rewritten += journal[: len(known)] != known
            new = [r for r in journal[len(known) :] if isinstance(r, records.SpawnFinished)]
            unheard = (
                len(standin.log("paid")) - paid_before - sum(not r.spent.unpriced for r in new)
            )
            lost += max(unheard - (code < 0), 0)
            known, killed = journal, killed + (code < 0)
            if code >= 0:
                break
        assert code == 3 and "budget.cost" in known[-1].ending.reason, known[-1]
        assert project.read("kept") == "As it was"
        began = standin.log("began")
        faults = sum(len(script[entry["key"]][entry["turn"] - 1]) > 1 for entry in began)
    finished = sum(isinstance(record, records.SpawnFinished) for record in known)
    started = sum(isinstance(record, records.SpawnStarted) for record in known)
    assert len(began) <= started and started - finished <= killed
    past = started_past(known, budget)
    return Night(finished, killed, faults, started - finished, lost, rewritten, past, left)


def write_script(standin: Standin, chance: random.Random, spawns: int) -> dict[str, list[Any]]:
    def turn(text: str, *more_faults: dict[str, Any]) -> dict[str, Any]:
        fault = chance.choice([*FAULTS, *more_faults]) if chance.random() < FAULT_RATE else {}
        ends_the_turn = fault.keys() & {"fail", "limit"}
        return fault | ({"sleep": 0} if ends_the_turn else {"say": text})

    script = {
        "worker": [turn("Step {turn}", {"shell": "rm kept"}) for _ in range(spawns * 2)],
        "judge": [turn("[MORE] Go on") for _ in range(spawns * 2)],
    }
    standin.script(**script)
    return script


def kill_at_random(
    runner: subprocess.Popen[str], standin: Standin, chance: random.Random, spawns: float
) -> None:
    """While it starts, or after about so many spawns, or in a wait that holds those up."""
    if chance.random() > 0.1:
        enough = len(standin.log("began")) + chance.uniform(0, 2 * spawns)
        for _ in range(300):
            if runner.poll() is not None or standin.turns >= enough:
                break
            pause(runner, 0.01)
        pause(runner, chance.uniform(0, 0.03))
    else:
        pause(runner, chance.uniform(0, 0.4))
    runner.send_signal(signal.SIGKILL)


def pause(runner: subprocess.Popen[str], seconds: float) -> None:
    with suppress(subprocess.TimeoutExpired):
        runner.wait(seconds)


def read(project: Project) -> list[records.Record]:
    try:
        run = looppool.open_run(cwd=project.path)
    except looppool.UsageError:  # it was killed before it had stored anything
        return []
    return list(run.records("loop"))


def started_past(journal: list[records.Record], budget_usd: float) -> int:
    spent, count = 0.0, 0
    for record in journal:
        count += isinstance(record, records.SpawnStarted) and round(spent, 6) >= budget_usd
        spent += record.spent.cost if isinstance(record, records.SpawnFinished) else 0
    return count
