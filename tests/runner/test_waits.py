"""Sleeping through usage limits."""

import random
import signal
import time

import pytest

import looppool
from looppool import records
from tests.support.project import eventually, finish

ONE_CHANCE = """
budget: {iterations: 1, failures: 1}
roles:
  work: {prompt: Go}
"""
HOUR = 3600


def delays(project):
    return [r.delay_seconds for r in project.records(records.Decided) if r.delay_seconds]


def start_waiting(project, standin, *flags):
    project.write("p.yml", ONE_CHANCE)
    standin.script({"limit": HOUR}, {"limit": HOUR}, "Done.")
    runner = project.start("play", "p.yml", "--json", *flags)
    eventually(lambda: standin.log("paid") and project.records(records.Waiting))
    return runner


def test_it_sleeps_until_the_reset_at_no_cost_in_iterations_failures_or_time(
    project, standin, monkeypatch
):
    monkeypatch.setattr(random, "random", lambda: 0.0)
    resets_at = time.time() + 1
    limit = looppool.SpawnResult(exit_code=1, error="limit", limit=looppool.UsageLimit(resets_at))
    replies = {"work": [limit, lambda _: f"{time.time()}"]}
    result = project.play(ONE_CHANCE, replies=replies)
    assert result.outcome == "completed"
    assert float(result.reason) > resets_at
    assert result.spent.time == sum(r.seconds for r in project.records(records.SpawnFinished))


def test_the_event_is_preferred_to_the_words(project, standin, no_sleep):
    event = '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%d}}\n'
    resets_at = int(time.time()) + HOUR
    standin.script({"raw": event % resets_at, "fail": "Usage limit reached|1762952400"}, "Done.")
    assert project.play(ONE_CHANCE).outcome == "completed"
    (wait,) = project.records(records.Waiting)
    assert wait.limit and resets_at < wait.until < resets_at + 35


@pytest.mark.parametrize("session", ["fresh", "live"])
def test_the_words_alone_are_enough(project, standin, no_sleep, session):
    resets_at = int(time.time()) + HOUR
    standin.script({"fail": f"Claude AI usage limit reached|{resets_at}"}, "Done.")
    assert project.play(ONE_CHANCE, set={"roles.work.session": session}).outcome == "completed"
    assert resets_at < project.records(records.Waiting)[0].until < resets_at + 35
    assert standin.prompts == ["Go", "Go"]


def test_a_reset_beyond_the_budget_pauses_and_says_when_to_resume(project, standin):
    day = time.localtime(time.time() + 4 * 24 * HOUR)
    said = time.strftime("You've hit your weekly limit · resets %b %d at 11am", day)
    standin.script({"fail": said}, "Done.")
    result = project.play(ONE_CHANCE)
    assert (result.outcome, result.exit_code, delays(project)) == ("paused", 5, [])
    assert time.strftime("resume after %Y-%m-%d 11:00", day) in result.reason
    assert project.resume().outcome == "completed"


def test_a_limit_with_no_time_is_tried_at_long_intervals_up_to_the_budget(
    project, standin, no_sleep
):
    standin.script({"fail": "You've hit your monthly spend limit."})
    result = project.play(ONE_CHANCE, set={"budget.wait": "2h"})
    assert result.outcome == "paused"
    assert delays(project) == [300, 300, 600, 1200, 1800, 1800, 1200]


def test_a_reset_that_has_just_passed_is_tried_again_soon(project, standin, no_sleep):
    just_now = time.strftime("%I:%M%p", time.gmtime(time.time() - 60)).lower()
    standin.script({"fail": f"You've hit your session limit · resets {just_now} (UTC)"}, "Done.")
    assert project.play(ONE_CHANCE).outcome == "completed"
    (delay,) = delays(project)
    assert 15 <= delay <= 30


def test_any_other_failure_gets_a_back_off_with_jitter(project, standin, no_sleep):
    standin.script(*[{"fail": "Something broke"}] * 3, "Done.")
    assert project.play(ONE_CHANCE, set={"budget.failures": 4}).outcome == "completed"
    shares = [delay / 2**n for n, delay in enumerate(delays(project))]
    assert len(set(shares)) == 3 and all(0.5 <= share <= 1 for share in shares)


def test_a_good_reply_or_a_tool_result_is_never_a_limit(project, standin):
    said = "You've hit your session limit · resets 3pm"
    healthy = '{"type":"rate_limit_event","rate_limit_info":{"status":"allowed","resetsAt":1}}\n'
    standin.script({"raw": healthy, "say": f"See x.rb:418-429.\n{said}"}, {"tool": said, "exit": 1})
    assert project.play(ONE_CHANCE).outcome == "completed"
    assert project.play(ONE_CHANCE).outcome == "failed"


def test_a_wait_can_be_interrupted_and_is_taken_up_by_a_resume(project, standin):
    runner = start_waiting(project, standin)
    runner.send_signal(signal.SIGINT)
    assert finish(runner).play["outcome"] == "interrupted"

    runner = project.start("resume", "--set", "budget.wait=90m")  # unslept time does not count
    eventually(lambda: len(project.records(records.Waiting)) == 2)
    runner.kill()
    finish(runner)

    assert project.resume().outcome == "completed"
    assert {record.iteration for record in project.records(records.SpawnStarted)} == {1}


def test_stop_ends_a_wait(project, standin):
    runner = start_waiting(project, standin)
    looppool.open_run().stop()
    assert finish(runner).play["outcome"] == "paused"


def test_max_time_ends_a_wait(project, standin):
    standin.script({"limit": HOUR})
    assert "--max-time" in project.play(ONE_CHANCE, max_time=1).reason


def test_a_limit_that_one_play_meets_holds_for_the_others(project, standin):
    project.commit()
    standin.script({"limit": 24 * HOUR})
    result = project.play(ONE_CHANCE, set={"matrix": {"n": [1, 2, 3]}})
    assert (result.outcome, len(standin.prompts), len(result.pending)) == ("paused", 1, 2)
