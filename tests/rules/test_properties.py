"""Seeded properties of the decision core, over random playbooks and random replies."""

import json
import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

import looppool
from looppool import SpawnResult, UsageLimit, records
from looppool.pluginmanager.manager import Plugins
from looppool.rules.state import State, apply
from looppool.run.config import Config
from looppool.run.start import start
from looppool.system.lines import LineSplitter

ROLES = ["a", "b", "c", "d"]
BUDGET = {"iterations": 4, "failures": 3, "cost": 3, "wait": "20m"}


def route(chance, targets):
    def entry():
        return {"to": chance.choice(targets), "vars": {"n": "{{ n + 1 }}"}}

    conditions = chance.sample(["n % 2", "iteration > 1", "spent.cost > 1"], chance.randrange(3))
    return [*({**entry(), "when": when} for when in conditions), entry()]


def playbook(chance):
    onward = ROLES * 8 + ["complete", "abort"]
    anywhere = [*onward, "retry", "retry", "pause"]
    roles = {}
    for name in ROLES:
        if name == "a" or chance.random() < 0.6:
            markers = {marker: route(chance, anywhere) for marker in ("[X]", "[Y]")}
            role = {"prompt": "{{ markers }}", "markers": markers | {"[NEVER]": "complete"}}
            role |= {"next": route(chance, anywhere)} if chance.random() < 0.5 else {}
        elif name == "d":
            role = {"parallel": ["e", "f"], "pass": route(chance, onward), "fail": "a"}
        else:
            role = {"run": "true", "pass": route(chance, anywhere), "fail": route(chance, anywhere)}
        for key in ("on_exhausted", "on_failed"):
            role |= {key: route(chance, onward)} if chance.random() < 0.5 else {}
        roles[name] = role
    member = {"prompt": "{{ markers }}", "markers": {"[X]": "complete", "[Y]": "a"}}
    return {"vars": {"n": 0}, "budget": BUDGET, "roles": roles | {"e": member, "f": member}}


class Chaos:
    def __init__(self, seed):
        self.seed, self.states, self.spent = seed, [], []

    @looppool.hookimpl
    def looppool_spawn(self, request):
        assert request.number < 2000, "it has run away"
        self.play = request.host.play
        if request.kind == "agent" and not request.lane:
            assert self.play.state.spent.cost < BUDGET["cost"]
        self.spent.append(0.125)
        texts = ["[X]", "[Y]"] * 5 + ["[X]\n[Y]", "Hm."]
        results = [SpawnResult(text, cost_usd=0.125) for text in texts]
        results += [SpawnResult("[NEVER]", code, cost_usd=0.125) for code in (1, 127)]
        results += [SpawnResult("", 1, "limit", limit=UsageLimit(), cost_usd=0.125)]
        return random.Random(f"{self.seed}-{request.number}").choice(results)

    @looppool.hookimpl
    def looppool_record(self):
        self.states.append(self.play.state if hasattr(self, "play") else None)


@pytest.mark.parametrize("seed", range(60))
def test_every_playbook_ends_within_its_budgets_and_replays_to_each_moment(project, seed):
    project.write("p.yml", json.dumps(playbook(random.Random(seed))))
    chaos = Chaos(seed)
    result = start(replace(Config.load("p.yml", project.path, Plugins([chaos])), is_test=True))

    journal = project.records()
    last = [record for record in journal if isinstance(record, records.Decided)][-1]
    assert result.outcome != "failed" or last.ending == result.ending, result.reason
    assert result.spent.cost == sum(chaos.spent)
    entered = Counter()
    for started in project.records(records.SpawnStarted):
        assert started.iteration - entered[started.role] in (0, 1)
        assert started.iteration <= BUDGET["iterations"] + (started.kind == "run")
        entered[started.role] = started.iteration
    assert "[NEVER]" not in {record.marker for record in project.records(records.Decided)}
    state = State()
    for record, at_the_time in zip(journal, chaos.states, strict=True):
        state = apply(state, record)
        assert at_the_time in (None, state)


@pytest.mark.parametrize("seed", range(20))
def test_lines_are_the_same_however_the_bytes_are_split(seed):
    chance = random.Random(seed)
    pieces = [b"\n", b"\r\n", b"\xff", "é€𝄞".encode(), b"{}", b"x" * 30]
    data = b"".join(chance.choices(pieces, k=200))

    def lines(cuts):
        splitter, edges = LineSplitter(max_bytes=64), [0, *sorted(cuts), len(data)]
        fed = [line for a, b in pairwise(edges) for line in splitter.feed(data[a:b])]
        return [*fed, *splitter.flush()], splitter.dropped

    assert lines([]) == lines(range(len(data))) == lines(chance.sample(range(len(data)), 30))
    assert lines([])[0]
