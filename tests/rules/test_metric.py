"""Reading a number, and telling a gain from noise."""

import random
from itertools import count, cycle

import pytest

from benchmarks import metric as simulation
from looppool.rules.metric import compare, judge, last_number
from looppool.types.playbook import MetricKeys

LOWER, HIGHER = MetricKeys(better="lower"), MetricKeys(better="higher")


def test_a_noisy_night_keeps_the_gains_and_little_else():
    useless, gains, _ = simulation.averages(simulation.by_the_rule(LOWER), nights=200)
    assert useless < 0.5 and gains >= 4
    useless, gains, _ = simulation.averages(simulation.by_one_number, nights=200)
    assert useless > 2 and gains < 4


@pytest.mark.parametrize(
    ("text", "number", "unit"),
    [
        ("12", 12, ""),
        ("warming up 3 times\ntook 1.5s\n", 1.5, "s"),
        ("5 loops, best of 5: 41.2 msec per loop", 41.2, "msec"),
        ("size: 1,234,567 B", 1234567, "B"),
        ("1,2", 2, ""),
        ("loss=-2.5e-3", -0.0025, ""),
        ("score .75.", 0.75, ""),
        ("coverage 87%", 87, "%"),
        ("9 ms on python3 at v1.2.3, build 3.11.7, in p99", 9, "ms"),
        ("9 ms\nmake[1]: Leaving directory '/state/my copy 2'", 9, "ms"),
        ("9 ms, written to /tmp/7/out by worker-2", 9, "ms"),
        ("12.3 ms +- 0.2 ms", 12.3, "ms"),
        ("950 ops/sec ±0.52%", 950, "ops/sec"),
        ("3 passed in 65.00s (0:01:05)", 65, "s"),
        ("sort: 1:02.5 (m:ss.mmm)", 62.5, "s"),
        ("real\t1m4.25s", 64.25, "s"),
    ],
)
def test_the_last_number_is_read_as_tools_print_it(text, number, unit):
    assert last_number(text) == (number, unit)


@pytest.mark.parametrize("text", ["", "fast", "sha256", "step 1: nan", "1 -inf", "1e999"])
def test_what_is_not_a_finite_number_is_none(text):
    assert last_number(text) is None


@pytest.mark.parametrize(
    ("text", "unit", "number"),
    [
        ("900 usec", "msec", 0.9),
        ("1.5 MiB", "KiB", 1536),
        ("1 bug", "bugs", 1),
        ("1.9k", "", 1900),
        ("950 milliseconds", "seconds", 0.95),
        ("0 errors", "s", None),
        ("3 kB", "s", None),
        ("380 ops/s", "k", None),
    ],
)
def test_a_tool_that_changes_its_unit_is_still_compared(text, unit, number):
    assert last_number(text).in_unit(unit) == pytest.approx(number)


@pytest.mark.parametrize(
    ("keys", "new", "is_gain"), [(LOWER, 9, True), (HIGHER, 9, False), (HIGHER, 11, True)]
)
def test_a_steady_number_is_a_gain_by_any_margin_in_its_direction(keys, new, is_gain):
    assert judge(keys, lambda: new, lambda: 10, 10).is_gain is is_gain


def test_a_try_that_looks_no_better_costs_one_run_of_each_side():
    assert judge(LOWER, lambda: 10, lambda: 10, 10) == ([10], [10], False)


def test_one_lucky_number_is_no_gain():
    lucky = iter([1, *[10] * 99])
    assert not judge(LOWER, lambda: next(lucky), lambda: 10, 10).is_gain


def test_a_gain_is_found_though_the_machine_has_grown_slower_since_the_best():
    assert judge(LOWER, lambda: 15, lambda: 20, 10).is_gain


@pytest.mark.parametrize("step", [1, -1])
def test_a_machine_that_drifts_favours_neither_side(step):
    clock = count(1000, step)
    assert not compare(LOWER, lambda: next(clock), lambda: next(clock)).is_gain


@pytest.mark.parametrize("timings", [(10, 9), (9, 10)])
def test_going_first_or_second_favours_neither_side(timings):
    clock = cycle(timings)
    assert not compare(LOWER, lambda: next(clock), lambda: next(clock)).is_gain


def test_one_wild_timing_does_not_hide_a_gain():
    chance, wild = random.Random(1), cycle([1000, *[0] * 9])
    found = compare(LOWER, lambda: chance.gauss(90, 1) + next(wild), lambda: chance.gauss(100, 1))
    assert found.is_gain
