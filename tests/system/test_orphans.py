"""However a spawn or its runner ends, nothing that the spawn started lives on."""

import os
import signal
import subprocess

import psutil
import pytest

import looppool
from looppool import records
from looppool.testing.model_server import Hang, Reply, ToolUse
from tests.support.project import LOOPPOOL, eventually, finish
from tests.support.standin import survivors, working_in

ONE_ROLE = """
budget: {failures: 1}
roles:
  work: {prompt: Go, permissions: shell}
"""
DETACH = "nohup sleep 999 >/dev/null 2>&1 &"
STUBBORN = "(trap '' INT TERM HUP; while :; do sleep 999; done) >/dev/null 2>&1 &"


def sleepers(project):
    return [process for process in working_in(project.path) if process.name() == "sleep"]


def start_hanging(project, standin, turn=None, **options):
    project.write("p.yml", ONE_ROLE)
    standin.script((turn or {}) | {"shell": DETACH + STUBBORN, "hang": True}, "Done.")
    runner = project.start("play", "p.yml", "--json", **options)
    eventually(lambda: standin.log("waiting") and len(sleepers(project)) == 2)
    return runner


@pytest.mark.parametrize("session", ["fresh", "live"])
def test_what_a_finished_spawn_left_running_ends_with_the_play(project, standin, session):
    standin.script({"shell": f"{DETACH} echo $! > pid"})
    assert project.play(ONE_ROLE, set={"roles.work.session": session}).outcome == "completed"
    assert not psutil.pid_exists(int(project.read("pid")))


def test_a_commands_background_job_does_not_hold_the_play_up(project, standin):
    result = project.play("roles:\n  serve: {run: 'sleep 999 & echo $!'}\n")
    assert result.outcome == "completed"
    assert not psutil.pid_exists(int(result.reason))


def test_a_timeout_ends_all_that_the_spawn_started_and_charges_for_it(project, standin):
    standin.script({"shell": f"{STUBBORN} echo $! > pid", "hang": True})
    result = project.play(ONE_ROLE, set={"roles.work.timeout": 4})
    assert "timed out after 4s (raise the role's timeout)" in result.reason
    assert result.spent.cost == 0.01
    assert not psutil.pid_exists(int(project.read("pid")))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=str)
def test_a_signal_stops_the_spawn_with_sigint_and_says_how_to_resume(project, standin, number):
    runner = start_hanging(project, standin, start_new_session=True)
    os.killpg(runner.pid, number)  # as a terminal does
    done = finish(runner)

    assert not working_in(project.path)
    assert (done.code, done.play["outcome"]) == (128 + number, "interrupted")
    assert done.play["cost_usd"] == 0.01  # which the stand-in, like claude, gives only on SIGINT
    assert "looppool resume" in done.err
    resumed = project.resume()
    assert (resumed.outcome, resumed.plays[0].path) == ("completed", ("work",))
    assert resumed.spent.cost == 0.02


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_nothing_outlives_a_killed_runner(project, standin, kill):
    runner = start_hanging(project, standin, start_new_session=True)
    kill(runner.pid, signal.SIGKILL)
    finish(runner)
    assert not survivors(project.path)
    assert looppool.open_run().result().outcome == "interrupted"


def test_an_agent_that_will_not_stop_gets_sigint_then_sigterm_then_sigkill(project, standin):
    runner = start_hanging(project, standin, {"deaf": ["SIGINT", "SIGTERM"]})
    runner.kill()
    finish(runner)
    assert not survivors(project.path)
    assert [entry["what"] for entry in standin.log("SIGINT", "SIGTERM")] == ["SIGINT", "SIGTERM"]


def test_resume_waits_until_the_killed_runners_agent_is_gone(project, standin):
    runner = start_hanging(project, standin, {"deaf": ["SIGINT", "SIGTERM"]})
    runner.kill()
    finish(runner)
    earlier = standin.log("began")[0]["pid"]
    result = project.resume(replies={"work": lambda _: f"alive: {psutil.pid_exists(earlier)}"})
    assert result.reason == "alive: False"


def test_closing_the_terminal_interrupts_the_run(project, standin):
    ours, theirs = os.openpty()
    runner = start_hanging(project, standin, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.close(ours)
    runner.send_signal(signal.SIGHUP)
    assert finish(runner).code == 128 + signal.SIGHUP
    (ended,) = project.records(records.Ended)
    assert ended.ending.reason == "interrupted by SIGHUP"


def test_under_nohup_the_run_goes_on_without_its_terminal(project, standin):
    project.write("p.yml", ONE_ROLE)
    standin.script({"wait_for": "go"})
    argv = ["nohup", *LOOPPOOL, "play", "p.yml"]
    runner = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    eventually(lambda: standin.log("waiting"))
    runner.stderr.close()
    runner.send_signal(signal.SIGHUP)
    project.write("go", "")
    assert runner.wait() == 0


def test_nohup_from_the_real_claudes_shell_tool_does_not_outlive_a_killed_runner(
    project, standin, model
):
    detach = Reply(tools=[ToolUse("Bash", {"command": DETACH})])
    server = model(lambda request: Hang() if request.tool_results else detach)
    project.write("p.yml", ONE_ROLE)
    runner = project.start("play", "p.yml")
    eventually(lambda: any(r.tool_results for r in server.requests) and sleepers(project))
    runner.kill()
    finish(runner)
    assert not survivors(project.path)
