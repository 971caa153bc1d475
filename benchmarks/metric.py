"""A night of noisy tries, simulated. Only the rule is run, so it takes no time and is seeded."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean

from looppool.rules.metric import Sampler, judge
from looppool.types.playbook import MetricKeys

TRIES, GAINS, GAIN_DEVIATIONS, NIGHTS = 50, 5, 2, 2000

Rule = Callable[[Sampler, Sampler, float], tuple[bool, float]]
"""It is given the best so far, and says whether it keeps the try, and what the best is then."""


def by_the_rule(keys: MetricKeys) -> Rule:
    def rule(new: Sampler, kept: Sampler, best: float) -> tuple[bool, float]:
        found = judge(keys, new, kept, best)
        return found.is_gain, found.medians[0] if found.is_gain else found.kept_number(best)

    return rule


def by_one_number(new: Sampler, kept: Sampler, best: float) -> tuple[bool, float]:
    return (number := new()) < best, min(number, best)


def night(rule: Rule, seed: int) -> tuple[int, int, float]:
    """The useless changes and the gains that were kept, and the runs that a try took."""
    chance, runs = random.Random(seed), []
    gains, level, kept = set(chance.sample(range(TRIES), GAINS)), 100.0, set()

    def sample(true: float) -> float:
        runs.append(chance.gauss(true, 1))
        return runs[-1]

    best = sample(level)
    for number in range(TRIES):
        new = level - GAIN_DEVIATIONS * (number in gains)
        is_kept, best = rule(partial(sample, new), partial(sample, level), best)
        if is_kept:
            level = new
            kept.add(number)
    return len(kept - gains), len(kept & gains), len(runs) / TRIES


def averages(rule: Rule, nights: int) -> list[float]:
    return [*map(mean, zip(*(night(rule, seed) for seed in range(nights)), strict=True))]


def rows() -> Iterator[dict[str, str]]:
    rules = {f"`repeats: {n}`": by_the_rule(MetricKeys(repeats=n)) for n in (5, 3, 1)}
    for name, rule in {**rules, "One number beats the best": by_one_number}.items():
        useless, gains, runs = averages(rule, NIGHTS)
        yield {
            "Rule": name,
            "Useless changes kept, of 45": f"{useless:.2f}",
            "Gains kept, of 5": f"{gains:.2f}",
            "Runs for each try": f"{runs:.1f}",
        }
