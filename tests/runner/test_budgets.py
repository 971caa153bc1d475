"""Budgets, end to end and across resumes."""

import time

import pytest

import looppool
from looppool import records
from looppool.types.units import next_time_of_day
from tests.support.project import eventually, finish

ENDLESS = """
roles:
  work: {prompt: "Go on. {{ markers }}", permissions: edit, markers: {NEVER: complete}, next: work}
"""


@pytest.mark.parametrize(
    ("key", "first", "then"),
    [("iterations", 3, 5), ("cost", 0.03, 0.05), ("cost", 0.021, 0.041), ("tokens", 3000, 4001)],
)
def test_a_budget_holds_across_resumes_until_it_is_raised(project, standin, key, first, then):
    result = project.play(ENDLESS, set={f"budget.{key}": first})
    assert (result.outcome, len(standin.prompts)) == ("exhausted", 3)
    assert f"--set budget.{key}=" in result.reason
    assert (project.resume().outcome, len(standin.prompts)) == ("exhausted", 3)
    result = project.resume(set={f"budget.{key}": then})
    assert (len(standin.prompts), result.spent.cost, result.spent.tokens) == (5, 0.05, 5000)


def test_a_budget_carries_on_after_a_kill(project, standin):
    project.write("p.yml", ENDLESS)
    standin.script("One", "Two", {"hang": True}, "More")
    runner = project.start("play", "p.yml", "--max-cost", "0.04")
    eventually(lambda: standin.log("waiting"))
    runner.kill()
    finish(runner)
    result = project.resume()
    assert "spent $0.04 of $0.04" in result.reason
    assert (len(result.plays[0].path), result.spent.describe_cost()) == (4, "$0.04 + unknown")


def test_claude_is_told_what_is_left(project, standin):
    project.play(ENDLESS, set={"budget.cost": 0.05}, max_cost=0.025, flags={"no_warm": True})
    argvs = [entry["argv"] for entry in standin.log("began")]
    left = [float(argv[argv.index("--max-budget-usd") + 1]) for argv in argvs]
    assert left == [0.025, 0.015, 0.005]


def test_failed_spawns_are_charged(project, standin):
    standin.script({"cost": 1, "fail": "API Error: 500"})
    result = project.play(ENDLESS, set={"budget.cost": 1})
    assert (result.outcome, len(standin.prompts)) == ("exhausted", 1)


def test_a_reply_that_crosses_the_budget_is_still_routed_and_checked(project, standin):
    standin.script({"cost": 9})
    settings = {"budget.cost": 1, "roles.work.next": "check", "roles.check": {"run": "true"}}
    result = project.play(ENDLESS, set=settings)
    assert (result.outcome, result.plays[0].path) == ("completed", ("work", "check"))


def test_max_cost_is_shared_by_the_plays_of_a_run_across_resumes(project, standin):
    project.commit()
    settings = {"matrix": {"n": [1, 2, 3, 4]}, "roles.work.next": "complete"}
    result = project.play(ENDLESS, set=settings, max_cost=0.02)
    assert (result.outcome, len(result.pending), len(standin.prompts)) == ("exhausted", 2, 2)
    assert "--max-cost" in result.reason
    assert (project.resume().outcome, len(standin.prompts)) == ("exhausted", 2)
    assert (project.resume(max_cost=0.03).outcome, len(standin.prompts)) == ("exhausted", 3)


def test_working_time_holds_across_resumes(project, standin):
    standin.script({"sleep": 0.3})
    result = project.play(ENDLESS, set={"budget.time": 0.3})
    assert "--set budget.time=" in result.reason
    assert (project.resume().outcome, len(standin.prompts)) == ("exhausted", 1)


def test_max_time_holds_across_resumes(project, standin):
    standin.script({"sleep": 0.5})
    assert "--max-time" in project.play(ENDLESS, max_time=1).reason
    spawns = len(standin.prompts)
    assert spawns <= 2
    assert "--max-time" in project.resume().reason
    assert len(standin.prompts) == spawns


def test_the_time_between_two_runners_does_not_count(project, standin, monkeypatch):
    project.play(ENDLESS, set={"budget.iterations": 1}, max_time="1h")
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 86400)
    result = project.resume(set={"budget.iterations": 2})
    assert len(standin.prompts) == 2 and result.seconds < 3600


def test_spawns_that_change_nothing_are_a_stall_which_a_resume_forgives(project, standin):
    project.commit()
    standin.script("Idle", {"shell": "echo a > a"}, {"shell": "echo a > a"})
    result = project.play(ENDLESS, set={"budget.stall": 2})
    assert "stalled: 2 spawns" in result.reason and len(standin.prompts) == 4
    assert "stalled" in project.resume().reason and len(standin.prompts) == 6


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("echo more >> a; git add a; git commit -qm more", "all 3 of its iterations"),
        ("echo more >> untracked", "all 3 of its iterations"),
        ("git commit -q --allow-empty -m nothing", "stalled"),
        ("echo more >> ignored; touch a", "stalled"),
    ],
)
def test_progress_is_a_change_of_content_committed_or_not(project, standin, command, reason):
    project.write(".gitignore", "ignored\n")
    project.write("a", "")
    project.commit()
    project.git("config", "user.name", "test")
    project.git("config", "user.email", "test@localhost")
    standin.script({"shell": command})
    assert reason in project.play(ENDLESS, set={"budget": {"stall": 1, "iterations": 3}}).reason


def test_a_cost_that_is_not_reported_is_unknown_and_its_budgets_get_a_warning(project):
    project.write(
        "p.yml",
        """
        budget: {cost: 5}
        roles:
          work: {prompt: Go, agent: {command: [cat]}}
        """,
    )
    done = project.cli("play", "p.yml", "--max-cost", "7", "--json")
    assert (done.code, done.play["cost_usd"], done.play["tokens"]) == (0, None, None)
    warnings = [line for line in done.err.splitlines() if "warning" in line]
    assert any("budget.cost" in line for line in warnings), done.err
    assert any("--max-cost" in line for line in warnings), done.err
    assert "$0.00" not in done.err


def test_claude_reporting_no_cost_is_unknown_too(project, standin):
    standin.script({"cost": None})
    result = project.play(ENDLESS, set={"budget.iterations": 1})
    assert result.plays[0].cost_usd is None
    assert project.records(records.SpawnFinished)[0].result.cost_usd is None


def test_spawns_caps_the_agents_of_inner_playbooks_too_and_the_header_says_so(project, standin):
    project.write("inner.yml", ENDLESS)
    project.write("p.yml", "roles: {nest: {playbook: inner.yml, fail: nest}}")
    done = project.cli("play", "p.yml", "--set", "budget={iterations: 2, spawns: 4}", "--json")
    assert (done.play["outcome"], len(standin.prompts)) == ("exhausted", 4)
    assert "--set budget.spawns=" in done.play["reason"]
    assert "2 iterations for its own roles" in done.err and "4 agent spawns" in done.err
    assert "inside nest, each time that it is entered: 50 iterations" in done.err
    project.resume(set={"budget.spawns": 5})
    assert len(standin.prompts) == 5


def test_the_members_of_a_parallel_role_cannot_all_take_the_last_spawn(project):
    class Slow:
        @looppool.hookimpl
        def looppool_before_spawn(self):
            time.sleep(0.1)

    playbook = """
    budget: {spawns: 2}
    roles: {all: {parallel: [a, b, c]}, a: {prompt: Go}, b: {prompt: Go}, c: {prompt: Go}}
    """
    result = project.play(playbook, replies=dict.fromkeys("abc", "Fine."), plugins=[Slow()])
    assert (result.ending.cause, len(result.plays[0].path)) == ("budget.spawns", 2)


def test_until_ends_the_run_and_its_wait_and_is_not_kept_for_resume(project, standin, monkeypatch):
    project.write("p.yml", "roles: {work: {prompt: Go}}")
    standin.script({"limit": 3600}, "Done.")
    monkeypatch.setattr("looppool.api.next_time_of_day", lambda text, now: now + 1)
    result = project.play("p.yml", until="07:00")
    assert (result.outcome, result.ending.cause) == ("exhausted", "--until")
    standin.script("Done.")
    assert project.resume().outcome == "completed"


@pytest.mark.parametrize(
    ("text", "moment"),
    [("07:00", "02 07:00"), ("7am", "02 07:00"), ("11:30 PM", "01 23:30"), ("22:00", "02 22:00")],
)
def test_until_is_the_next_such_time_of_day(text, moment):
    now = time.mktime((2030, 6, 1, 22, 0, 0, 0, 0, -1))
    assert time.strftime("%d %H:%M", time.localtime(next_time_of_day(text, now))) == moment


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        ([], "no cost limit"),
        (["--max-cost", "5"], "the whole run: $5.00"),
        (["--max-cost", "5", "--until", "7am"], "07:00"),
        (["--until", "seven"], "'seven' is not a time of day"),
    ],
)
def test_the_header_denies_no_limit_that_it_shows(project, flags, shown):
    project.write("p.yml", "roles: {a: {run: 'true'}}")
    said = project.cli("play", "p.yml", *flags).err
    assert shown in said and ("no cost limit" in said) == (not flags)
