"""A short night of the soak that `make soak` runs at length."""

import pytest

from benchmarks.soak import soak


@pytest.mark.parametrize("seed", range(2))
def test_kills_at_random_moments_lose_nothing_and_leave_nothing(seed):
    night = soak(spawns=50, kills=8, seed=seed)
    assert night.kills > 0 and night.spawns >= 50
    assert (night.lost, night.rewritten, night.over_budget, night.processes_left) == (0, 0, 0, 0)
