"""Waiting out an outage, with the whole run together."""

import itertools
import threading

import pytest

import looppool
from looppool import ClaudeAgent, SpawnResult, events, records
from looppool.rules import budgets
from tests.support.inner_pytest import looppool_here
from tests.support.project import eventually, finish

ONE_CHANCE = """
budget: {iterations: 1, failures: 1, spawns: 1}
roles:
  work: {prompt: Go}
"""
DOWN = SpawnResult(exit_code=1, error="API Error: 529", outage=True)
RETRY = '{"type":"system","subtype":"api_retry","attempt":1,"retry_delay_ms":3600000}\n'


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(budgets, "outage_seconds", lambda *_: 0.01)


def delays(project):
    return [r.delay_seconds for r in project.records(records.Decided) if r.delay_seconds]


def test_it_costs_no_failure_iteration_or_spawn_and_backs_off_to_minutes(project, no_sleep):
    result = project.play(ONE_CHANCE, replies={"work": [*[DOWN] * 20, "Done."]})
    assert result.outcome == "completed"
    waits = delays(project)
    assert 3 <= waits[0] <= 4 and 135 <= waits[-1] <= max(waits) <= 180
    assert all(wait.outage and not wait.limit for wait in project.records(records.Waiting))


def test_beyond_budget_wait_the_run_pauses_and_a_resume_waits_anew(project, no_sleep):
    project.commit()
    settings = {"budget.wait": "10m", "matrix": {"n": [1, 2]}}
    result = project.play(ONE_CHANCE, replies={"work": DOWN}, set=settings)
    assert (result.outcome, result.ending.cause, len(result.pending)) == ("paused", "outage", 1)
    assert 590 < sum(delays(project)) <= 600
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budgets, "outage_seconds", lambda *_: 0.01)
        assert project.resume(replies={"work": [DOWN, "Done."]}).outcome == "completed"


def test_an_outer_playbooks_wait_holds_inside(project, no_sleep):
    project.write("inner.yml", ONE_CHANCE)
    outer = "budget: {wait: 0}\nroles: {nest: {playbook: inner.yml}}"
    assert project.play(outer, replies={"work": DOWN}).plays[0].path == ("work",)


def test_other_failures_count_across_an_outage(project, no_sleep):
    broke = SpawnResult(exit_code=1, error="It broke")
    replies = {"work": [broke, DOWN, broke, DOWN, broke, "Never."]}
    result = project.play("roles:\n  work: {prompt: Go}", replies=replies)
    assert "failed 3 times in a row" in result.reason


def test_a_spawn_that_was_paid_before_the_outage_counts_as_one(project, no_sleep):
    paid = SpawnResult(exit_code=1, error="API Error: 500", outage=True, cost_usd=1)
    assert project.play(ONE_CHANCE, replies={"work": paid}).ending.cause == "budget.spawns"


def test_work_that_is_paid_for_and_cut_off_again_and_again_pauses_the_play(project, no_sleep):
    paid = SpawnResult(exit_code=1, error="API Error: 500", outage=True, cost_usd=1)
    replies = {"work": [*[paid] * 9, "Done.", *[DOWN, paid] * 10, "Never."]}
    playbook = "roles:\n  work: {prompt: Go, next: work, on_exhausted: complete}"
    result = project.play(playbook, replies=replies)
    assert (result.outcome, result.ending.cause) == ("paused", "outage")
    assert result.plays[0].spent.cost == 19 and "10 times in a row" in result.reason


def test_one_play_probes_at_a_time_and_its_first_answer_frees_the_others(project, short_waits):
    """All four meet the outage together, and at the end they must all be at work together."""
    together, calls = threading.Barrier(4, timeout=60), itertools.count(1)
    probing, probes = threading.Lock(), []

    def work(request):
        if next(calls) <= 4:
            together.wait()
            return DOWN
        if len(set(probes)) < 4:  # each gets its turn
            assert probing.acquire(blocking=False), "two probes at once"
            probes.append(request.play_id)
            threading.Event().wait(0.15)
            probing.release()
            return DOWN
        request.host.emit(events.Said("Back again."))
        together.wait()
        return "Done."

    project.commit()
    settings = {"matrix": {"n": [1, 2, 3, 4]}}
    result = project.play(ONE_CHANCE, replies={"work": work}, set=settings, workers=4)
    assert result.outcome == "completed", result.reason


def test_a_play_that_alone_meets_errors_waits_and_pauses_alone(project, monkeypatch):
    """While each try of the first play is in flight, the second is answered."""
    monkeypatch.setattr(budgets, "outage_seconds", lambda lasted, _: 0.6)
    tried, answered = threading.Semaphore(0), threading.Semaphore(0)

    def work(request):
        if request.vars["n"] == 1:
            tried.release()
            assert answered.acquire(timeout=60)
            return DOWN
        while request.vars["n"] == 2 and not project.records(records.Ended):
            if tried.acquire(timeout=0.05):
                request.host.emit(events.Said("All is well here."))
                answered.release()
        return "Done."

    project.commit()
    settings = {"matrix": {"n": [1, 2, 3]}, "budget.wait": 2}
    result = project.play(ONE_CHANCE, replies={"work": work}, set=settings, workers=2)
    assert [play.outcome for play in result.plays] == ["paused", "completed", "completed"]
    (first, *_, last) = (r for r in project.records(records.SpawnStarted) if r.role == "work")
    assert last.at - first.at >= 1.2, "it still backs off"


def test_show_tells_that_a_pool_is_waiting(project, standin):
    project.write("p.yml", ONE_CHANCE + "matrix: {n: [1, 2]}")
    project.commit()
    standin.script({"cost": 0, "tokens": 0, "fail": "API Error: Connection refused"})
    runner = project.start("play", "p.yml")
    try:
        eventually(lambda: "an outage; the next try" in looppool_here(project, "show").out)
    finally:
        runner.terminate()
        finish(runner)


def test_a_probe_whose_play_fails_makes_way_for_the_next(project, short_waits):
    together, calls = threading.Barrier(2, timeout=60), itertools.count(1)

    def work(request):
        if (call := next(calls)) <= 2:
            together.wait()
            return DOWN
        assert call > 3, "a plugin's bug"
        return "Done."

    project.commit()
    settings = {"matrix": {"n": [1, 2]}}
    result = project.play(ONE_CHANCE, replies={"work": work}, set=settings, workers=2)
    assert sorted(play.outcome for play in result.plays) == ["completed", "failed"]


def test_it_is_shown_and_recorded_and_stop_ends_it(project, standin):
    project.write("p.yml", ONE_CHANCE)
    standin.script({"cost": 0, "tokens": 0, "fail": "API Error: Connection refused"})
    runner = project.start("play", "p.yml", "--json")
    eventually(lambda: standin.log("paid") and project.records(records.Waiting))
    looppool.open_run().stop()
    done = finish(runner)
    assert done.play["outcome"] == "paused" and "waiting: an outage" in done.err
    assert "outage: true" in looppool_here(project, "record").out
    looppool_here(project, "report", "--html", "page.html")
    assert ">outage<" in project.read("page.html")


def test_retries_beyond_budget_wait_are_an_outage_and_no_reason_to_raise_a_timeout(
    project, standin
):
    class Hurry:
        @looppool.hookimpl
        def looppool_event(self, request, event):
            if isinstance(event, events.Status):
                request.timeout = 0.001

    standin.script({"raw": RETRY, "hang": True})
    result = project.play(ONE_CHANCE, set={"budget.wait": 0.2}, plugins=[Hurry()])
    assert result.ending.cause == "outage" and "timeout" not in result.reason


class Stopper:
    @looppool.hookimpl
    def looppool_event(self, request, event):
        if isinstance(event, events.SessionOpened):
            looppool.open_run().stop()
            eventually(lambda: request.host.play.run.control.halt_ending)


def test_a_run_that_is_to_stop_does_not_sit_through_long_retries(project, standin):
    standin.script({"raw": RETRY, "hang": True})
    assert project.play(ONE_CHANCE, plugins=[Stopper()]).reason == "stopped by `looppool stop`"


def test_but_it_lets_a_spawn_end_after_a_brief_retry(project, standin):
    standin.script({"raw": RETRY.replace("3600000", "500"), "sleep": 0.5, "say": "Done."})
    assert project.play(ONE_CHANCE, plugins=[Stopper()]).outcome == "completed"


@pytest.mark.parametrize("keys", [{}, {"session": "live"}, {"sandbox": True}], ids=str)
def test_a_claude_that_is_missing_for_a_while_is_waited_for(
    project, standin, short_waits, monkeypatch, keys
):
    monkeypatch.setattr(ClaudeAgent, "sandbox_obstacle", ClaudeAgent.obstacle)

    class Update:
        @looppool.hookimpl
        def looppool_before_spawn(self, request):
            if request.number == 1:
                standin.path.rename(aside)
            elif request.number == 5:
                aside.rename(standin.path)

    aside = standin.path.with_name("aside")
    result = project.play(ONE_CHANCE, set={"roles.work": keys}, plugins=[Update()])
    assert (result.outcome, len(result.plays[0].path)) == ("completed", 5)


def test_so_is_the_placeholder_that_npm_leaves_during_an_update(project, standin, short_waits):
    class Update:
        @looppool.hookimpl
        def looppool_before_spawn(self, request):
            standin.path.write_text("echo Not installed\n" if request.number == 1 else whole)

    whole = standin.path.read_text()
    result = project.play(ONE_CHANCE, plugins=[Update()])
    assert (result.outcome, len(result.plays[0].path)) == ("completed", 2)


def test_an_agent_that_started_and_gave_up_is_not_taken_for_missing(project, standin, monkeypatch):
    class Lapse:
        @looppool.hookimpl
        def looppool_before_spawn(self):
            monkeypatch.setattr(ClaudeAgent, "obstacle", lambda *_: "the login has lapsed")

    standin.script({"fail": "Not logged in"})
    assert project.play(ONE_CHANCE, set={"budget.wait": 0}, plugins=[Lapse()]).outcome == "failed"


def test_a_claude_that_was_never_there_is_not(project):
    result = project.play(ONE_CHANCE, replies={})
    assert result.outcome == "failed" and "LOOPPOOL_CLAUDE" in result.reason
