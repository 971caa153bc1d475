"""The fixture for tests written in Python."""

import os
import signal

import pytest

import looppool
import looppool.testing

ALONE = """
    roles:
      worker: {prompt: "{{ task }}", permissions: edit}
"""


def test_replies_are_texts_mappings_results_or_functions(playground):
    playground.write({"app.py": "pass\n"})
    played = playground.play(
        "supervise",
        "Add a flag",
        replies={
            "worker": [{"write": {"app.py": "FLAG = 1\n"}, "cost": 2}, lambda r: r.prompt.upper()],
            "supervisor": ["[CONTINUE] Test it", looppool.SpawnResult("[COMPLETE] Good")],
        },
    )
    assert (played.outcome, played.reason) == ("completed", "Good")
    assert played.path == ["worker", "supervisor"] * 2
    assert "TEST IT" in played.prompts("supervisor")[1]
    assert played.result.spent.cost == 2
    assert playground.read("app.py") == "FLAG = 1\n"


@pytest.mark.parametrize(
    ("replies", "problem"),
    [
        ({"worker": []}, "ran out"),
        ({"worker": ["A", "B"]}, "only 1 of its 2"),
        ({}, "no real agent starts"),
        ({"wroker": "A"}, "did you mean 'worker'"),
    ],
)
def test_a_script_that_does_not_fit_fails_the_test(playground, replies, problem):
    with pytest.raises(pytest.fail.Exception, match=problem):
        playground.play(ALONE, "A task", replies=replies)


def test_what_a_reply_raises_reaches_the_test(playground):
    def reply(request):
        assert request.prompt == "Another task"

    with pytest.raises(AssertionError, match="Another task"):
        playground.play(ALONE, "A task", replies={"worker": reply})


def test_a_mistake_in_the_playbook_raises(playground):
    with pytest.raises(looppool.UsageError, match="did you mean 'next'"):
        playground.play(ALONE, "A task", set={"roles.worker.nxet": "complete"})


def test_a_plugin_is_tested_with_its_hooks_and_flags(playground):
    class Shouting:
        @looppool.hookimpl
        def looppool_addoption(self, parser):
            parser.add_argument("--ending", default=".")

        @looppool.hookimpl
        def looppool_run_start(self, run):
            self.ending = run.options.flags["ending"]

        @looppool.hookimpl
        def looppool_before_spawn(self, request):
            request.prompt = request.prompt.upper() + self.ending

    options = {"replies": {"worker": "Done"}, "plugins": [Shouting()]}
    assert playground.play(ALONE, "go", **options).prompts("worker") == ["GO."]
    assert playground.play(ALONE, "go", flags={"ending": "!"}, **options).prompts("worker") == [
        "GO!"
    ]


def test_a_role_that_is_named_real_reaches_its_agent(playground):
    agent = {"roles.worker.agent": {"command": ["tr", "a-z", "A-Z"]}}
    assert playground.play(ALONE, "loud", set=agent, real=["worker"]).reason == "LOUD"


def test_a_paused_play_is_resumed_with_an_answer_and_without_sleeping(playground):
    playbook = """
        roles:
          gate: {ask: "Go on?", pass: worker}
          worker: {prompt: "{{ message }}"}
    """
    assert playground.play(playbook).outcome == "paused"
    replies = {"worker": [{"usage_limit": "5h"}, "Done"]}
    played = playground.resume(approve=True, message="Gently", replies=replies)
    assert played.outcome == "completed"
    assert played.prompts("worker") == ["Gently"] * 2


def test_ctrl_c_stops_pytest_and_not_only_the_play(playground):
    def reply(request):
        os.kill(os.getpid(), signal.SIGINT)
        while not request.host.interrupted:
            os.sched_yield()
        return looppool.SpawnResult(interrupted=True)

    before = dict(os.environ)
    with pytest.raises(KeyboardInterrupt):
        playground.play(ALONE, "A task", replies={"worker": reply})
    assert dict(os.environ) == before


def test_every_public_name_is_there():
    for name in looppool.testing.__all__:
        assert getattr(looppool.testing, name).__name__ == name
    assert not hasattr(looppool.testing, "Scratch")
