"""A short night of each kind that `make soak` plays at length."""

import random

from benchmarks.soak.findings import Findings
from benchmarks.soak.play import long_play
from benchmarks.soak.pool import pools


def test_kills_of_a_long_play_lose_nothing_and_leave_nothing():
    long_play(6, random.Random(1), findings := Findings())
    assert not findings.problems, str(findings)
    assert findings.counts["Kills"] >= 6 and findings.counts["Budgets reached"]


def test_kills_of_a_merging_pool_lose_nothing_and_leave_nothing():
    pools(6, random.Random(1), findings := Findings(), size=4)
    assert not findings.problems, str(findings)
    assert findings.counts["Kills"] >= 6 and findings.counts["Tickets merged"] >= 4
