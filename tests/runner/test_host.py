"""Agents that misbehave on their streams, or will not end."""

import json
import os
import subprocess
import sys

import pytest

from looppool import records
from looppool.types.limits import KIB, MIB, PROMPT_CHARS, REPLY_BYTES
from tests.support.project import LOOPPOOL
from tests.support.standin import working_in

ONE_ROLE = """
budget: {failures: 1}
roles:
  work: {prompt: "{{ task }}"}
"""


def results(project):
    return [record.result for record in project.records(records.SpawnFinished)]


def as_command(standin):
    return {"roles.work.agent": {"command": [str(standin.path)]}}


def test_a_result_counts_though_the_agent_never_exits(project, standin):
    standin.script({"say": "All done.", "hang": True})
    result = project.play(ONE_ROLE, "Go")
    assert (result.outcome, result.reason, result.spent.cost) == ("completed", "All done.", 0.01)
    assert not working_in(project.path)


def test_silence_after_a_tool_result_is_a_failed_spawn(project, standin):
    standin.script({"tool": "contents", "hang": True})
    result = project.play(ONE_ROLE, "Go", set={"roles.work.idle_timeout": 1})
    assert result.outcome == "failed"
    assert "silent for 1s (raise its idle_timeout)" in result.reason
    assert results(project)[0].timed_out


def test_an_agent_that_keeps_talking_is_not_idle_but_still_has_its_timeout(project):
    result = project.play(
        """
        budget: {failures: 1}
        roles:
          work:
            prompt: Go
            agent: {command: [sh, -c, "while echo busy; do sleep 0.05; done"]}
            idle_timeout: 4
            timeout: 5
        """
    )
    assert "timed out after 5s" in result.reason


@pytest.mark.parametrize("agent", ["claude", "command"])
def test_an_agent_may_write_much_before_it_reads_a_long_prompt(project, standin, agent):
    standin.script(before_reading="banner\n" * (256 * KIB // 7))
    task = "é" * 64 * KIB
    result = project.play(ONE_ROLE, task, set=as_command(standin) if agent == "command" else {})
    assert result.outcome == "completed"
    assert standin.prompts == [task]


def test_an_agent_may_never_read_its_prompt(project):
    command = {"roles.work.agent": {"command": ["echo", "Done."]}}
    assert project.play(ONE_ROLE, "x" * MIB, set=command).reason == "Done."


@pytest.mark.parametrize(
    "noise",
    [
        pytest.param({"tool": "x" * 3 * MIB}, id="a 3 MB line"),
        pytest.param({"tool": "x" * (REPLY_BYTES + 1)}, id="a line past the limit"),
        pytest.param({"raw": "Update available!\n\x1b[0m\r\n\n"}, id="plain text"),
        pytest.param({"raw": '\xff\xfe\x00\n{"type": "user", "x": "\xc3"}\n'}, id="invalid UTF-8"),
        pytest.param({"raw": '{"type": "novelty"}\n{"kind": 1}\n[1]\n7\n'}, id="unknown events"),
        pytest.param({"raw": '{"type": "assistant", "message": 1}\n'}, id="an unknown shape"),
        pytest.param({"raw": "[" * 100_000 + "\n"}, id="deep nesting"),
        pytest.param({"tool": "half a pair: \ud83d"}, id="a lone surrogate"),
        pytest.param({"stderr": "warning\n" * 100_000}, id="much on stderr"),
    ],
)
def test_the_result_is_read_through_noise(project, standin, noise):
    standin.script(noise | {"say": "All done."})
    result = project.play(ONE_ROLE, "Go")
    assert (result.outcome, result.reason, result.spent.cost) == ("completed", "All done.", 0.01)


def test_an_error_result_is_a_failed_spawn_though_the_agent_exits_0(project, standin):
    standin.script({"fail": "[DONE] API Error: 500", "exit": 0})
    result = project.play(ONE_ROLE, "Go", set={"roles.work.markers": {"[DONE]": "complete"}})
    assert (result.outcome, result.spent.cost) == ("failed", 0.01)
    assert "API Error: 500" in result.reason


def test_an_agent_that_dies_is_tried_again_and_its_cost_is_unknown(project, standin):
    standin.script({"stderr": "out of memory", "exit": -9}, "Done.")
    result = project.play(ONE_ROLE, "Go", set={"budget.failures": 2})
    assert result.outcome == "completed"
    assert "out of memory" in results(project)[0].error
    assert result.spent.describe_cost() == "$0.01 + unknown"


def test_an_agent_cannot_reach_the_runners_terminal(project, standin):
    project.write("p.yml", ONE_ROLE)
    standin.script({"shell": "true"})
    reach = "if (echo REACHED > /dev/tty) 2>&-; then stty -echo < /dev/tty; else echo no tty; fi"
    agent = json.dumps({"command": ["sh", "-c", reach]})
    ours, theirs = os.openpty()
    take_terminal = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    argv = [*LOOPPOOL, "play", "p.yml", "Go", "-q", "--set", f"roles.work.agent={agent}"]
    try:
        subprocess.run([sys.executable, "-c", take_terminal, *argv], stdin=theirs, check=True)
    finally:
        os.close(ours)
        os.close(theirs)
    assert results(project)[0].output == "no tty\n"


def test_the_same_denial_with_nothing_done_fails_and_names_the_rule(project, standin):
    standin.script({"deny": "Bash"})
    settings = {"budget.failures": 3, "roles.work.permissions": "edit"}
    result = project.play(ONE_ROLE, "Go", set=settings)
    assert (result.outcome, len(standin.prompts)) == ("failed", 3)
    assert "denied Bash" in result.reason and 'roles.work.commands=["pytest"]' in result.reason


def test_a_denial_is_a_warning_when_the_work_got_done(project, standin):
    standin.script({"deny": "Bash", "sleep": 0.02, "shell": "echo done > a.txt"})
    result = project.play(ONE_ROLE, "Go", set={"roles.work.permissions": "edit"})
    assert result.outcome == "completed"
    assert "denied Bash" in project.records(records.Decided)[-1].warnings[0]


def test_a_run_of_many_plays_is_paused_when_the_agent_cannot_log_in(project, standin):
    project.commit()
    standin.script({"fail": "Not logged in · Please run /login"}, "Done.")
    result = project.play(ONE_ROLE, "Go", set={"matrix": {"n": [1, 2, 3]}})
    assert (result.outcome, len(standin.prompts), len(result.pending)) == ("paused", 1, 2)
    assert "Not logged in" in result.reason
    assert project.resume().outcome == "completed"


@pytest.mark.parametrize("agent", ["claude", "command"])
def test_a_reply_past_the_limit_is_refused_by_name(project, standin, agent):
    standin.script({"say_bytes": REPLY_BYTES + 1})
    result = project.play(ONE_ROLE, "Go", set=as_command(standin) if agent == "command" else {})
    assert result.outcome == "failed"
    assert "limit of 8 MiB" in result.reason


def test_an_endless_reply_is_cut_off_at_the_limit(project):
    result = project.play(ONE_ROLE, "Go", set={"roles.work.agent": {"command": ["yes"]}})
    assert "limit of 8 MiB" in result.reason
    assert not working_in(project.path)


def test_a_prompt_past_the_limit_is_refused_before_any_spawn(project, standin):
    twice = {"roles.work.prompt": "{{ task }}{{ task }}"}
    result = project.play(ONE_ROLE, "x" * (PROMPT_CHARS // 2 + 1), set=twice)
    assert (result.outcome, standin.prompts) == ("failed", [])
    assert "limit of 8 MiB" in result.reason


def test_a_commands_long_output_loses_its_middle_and_the_transcript_has_it_all(project):
    project.play("roles:\n  count: {run: seq 1000000}\n")
    (output,) = (result.output for result in results(project))
    assert output.startswith("1\n2\n") and output.endswith("999999\n1000000\n")
    assert "5,840,320 bytes left out" in output
    (transcript,) = project.path.glob(".looppool/runs/*/plays/*/transcripts/*")
    assert transcript.stat().st_size == 5_840_320 + MIB


def test_memory_does_not_grow_with_the_stream(project, standin):
    def peak_bytes(megabytes):
        standin.script({"stream": megabytes})
        runner = project.start("play", "p.yml", "Go", "-q", stdout=None, stderr=None)
        _, status, usage = os.wait4(runner.pid, 0)
        runner.returncode = status
        assert status == 0
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else KIB)

    project.write("p.yml", ONE_ROLE)
    assert peak_bytes(80) - peak_bytes(1) < 20 * MIB
    sizes = [f.stat().st_size for f in project.path.glob(".looppool/runs/*/plays/*/transcripts/*")]
    assert max(sizes) > 80 * 10**6
