"""A night with an agent that misbehaves, and a runner that is killed at random moments.

The stand-in keeps a log of its own, and the journals and git are held against that.
"""

import os
import random
import sys
from collections.abc import Iterator, Mapping

from benchmarks.measuring import Row
from benchmarks.soak.findings import Findings, Problem
from benchmarks.soak.killer import PHASES
from benchmarks.soak.play import long_play
from benchmarks.soak.pool import pools

NIGHTS = {"play": long_play, "pool": pools}
KILLS = {"play": 400, "pool": 600}
_HEADINGS = {"play": "One long play", "pool": "Merging pools"}
_FIGURES = [
    *("Runs", "Tickets merged", "Conflicts handed back", "Prompts", "Faults"),
    *("Outages", "Broken conversations", "Budgets reached", "Kills"),
    *(f"Kills {phase}" for phase in PHASES),
]


def rows() -> Iterator[Row]:
    return soak(KILLS, int(os.environ.get("SEED") or random.randrange(10**6)))


def soak(kills: Mapping[str, int], seed: int) -> Iterator[Row]:
    """Play some of the nights. If anything went wrong, this says what, and exits."""
    print(f"seed {seed}", flush=True)
    nights = {name: Findings() for name in kills}
    for name, findings in nights.items():
        NIGHTS[name](kills[name], random.Random(seed), findings)
        print(f"{name}: {findings.counts['Kills']:,} kills", flush=True)
        if findings.problems:
            sys.exit(f"The {name} failed with seed {seed}:\n{findings}")
    for figure in [*_FIGURES, *(problem.value for problem in Problem)]:
        counts = {_HEADINGS[name]: f"{each.counts[figure]:,}" for name, each in nights.items()}
        yield {"": figure, **counts}
