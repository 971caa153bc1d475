"""A person in the loop: questions, `tell`, `stop` and `watch`."""

import pytest

from looppool import records
from tests.support.inner_pytest import looppool_here
from tests.support.project import eventually, finish
from tests.support.terminal import Terminal

QUESTION = "roles: {gate: {ask: 'Ship {{ task }}?'}}"
TWO_STEPS = """
roles:
  first: {prompt: first step, next: second}
  second: {prompt: second step}
"""


@pytest.mark.parametrize(
    ("typed", "code", "reason"),
    [(["", "maybe", "y go on"], 0, "go on"), (["no, too big"], 1, "too big"), (["p"], 5, "Ship")],
)
def test_a_question_is_asked_on_a_terminal(project, typed, code, reason):
    project.write("p.yml", QUESTION)
    terminal = Terminal(project, "play", "p.yml", "it")
    terminal.wait_for("Ship it?", "y or n")
    for line in typed:
        terminal.child.sendline(line)
    assert terminal.finish() == code
    assert project.records(records.Ended)[0].ending.reason.startswith(reason)


@pytest.mark.parametrize(("flag", "code"), [("--approve", 0), ("--reject", 1)])
def test_with_nobody_there_it_pauses_until_resume_answers(project, flag, code):
    project.write("p.yml", QUESTION)
    done = project.cli("play", "p.yml", "it")
    assert done.code == 5 and "--approve" in done.err
    assert project.cli("resume").code == 5
    done = project.cli("resume", flag, "--message", "Because", "--json")
    assert (done.code, done.play["reason"], done.play["path"]) == (code, "Because", ["gate"])


@pytest.fixture
def runner(project, standin):
    """A play that is in the middle of its first spawn, until the file `go` is there."""
    project.write("p.yml", TWO_STEPS)
    standin.script(first=[{"tool": "x", "wait_for": "go", "say": "One."}], second=["Two."])
    with project.start("play", "p.yml", "--json") as process:
        eventually(lambda: standin.log("waiting"))
        yield process
        process.kill()


def test_tell_reaches_the_next_agent_spawn(project, standin, runner):
    assert looppool_here(project, "tell", "use {{ tabs }}").code == 0
    project.write("go", "")
    assert finish(runner).code == 0
    assert standin.prompts[1].endswith("use {{ tabs }}")
    assert [told.text for told in project.records(records.Told)] == ["use {{ tabs }}"]
    late = looppool_here(project, "tell", "too late")
    assert late.code == 2 and "--message" in late.err


def test_stop_pauses_once_the_spawn_has_ended(project, runner):
    assert looppool_here(project, "stop").code == 0
    project.write("go", "")
    done = finish(runner)
    assert (done.code, done.play["path"]) == (5, ["first"])
    assert project.resume().plays[0].path == ("first", "second")


def test_stop_now_interrupts(project, runner):
    assert looppool_here(project, "stop", "--now").code == 0
    done = finish(runner)
    assert (done.code, done.play["outcome"], done.play["path"]) == (130, "interrupted", [])


def test_watch_follows_a_run_to_its_summary(project, runner):
    watcher = Terminal(project, "watch")
    watcher.wait_for("● first", "Read a")
    assert "running" in looppool_here(project, "runs").out
    project.write("go", "")
    assert watcher.finish() == 0
    assert "second 1/50" in watcher.text and "1 completed" in watcher.text


def test_watch_shows_a_terminal_roles_screen_and_show_how_to_take_over(project, model):
    model(lambda request: "Words from the model.")
    project.write(
        "p.yml",
        """
        roles:
          talk: {prompt: Say hello, session: terminal, next: wait}
          wait: {run: "until test -f go; do sleep 0.02; done"}
        """,
    )
    runner = project.start("play", "p.yml")
    eventually(lambda: list(project.path.glob(".looppool/runs/*/run.json")))
    watcher = Terminal(project, "watch", "--screen", columns=140)
    watcher.wait_for("Claude Code", "Say hello", "Words from the model.")
    project.write("go", "")
    assert (finish(runner).code, watcher.finish()) == (0, 0)
    (connected,) = project.records(records.Connected)
    assert f"claude --resume {connected.session_id}" in looppool_here(project, "show").out
