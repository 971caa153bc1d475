"""All that was public in release 0.1.0 is still there. Additions are welcome.

`interface.txt` is what `interface.describe` returned with that release installed. It is never
edited. The keys of a case and the names of a template are held by `test_playbooks.py`.
"""

import signal
import subprocess
import sys

import pytest

import looppool
from tests.released import interface
from tests.released.stored_runs import HERE
from tests.support.inner_pytest import looppool_here
from tests.support.project import eventually, finish


def test_nothing_is_gone_and_nothing_new_is_required(project, playground):
    released = interface.load((HERE / "interface.txt").read_text())
    today = interface.describe(project, playground)

    problems = []
    for subject, traits in released.items():
        if subject not in today:
            problems.append(f"{subject} is gone")
        elif lost := traits - today[subject]:
            problems.append(f"{subject} has lost: {'; '.join(sorted(lost))}")
    for subject in sorted(today.keys() - released.keys()):
        owner, is_argument, _ = subject.partition("(")
        if is_argument and owner in released and "optional" not in today[subject]:
            problems.append(f"{subject} is new, and is required")
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    ("role", "outcome", "code"),
    [
        ("{run: 'true'}", "completed", 0),
        ("{run: 'false'}", "aborted", 1),
        ("{run: 'false', fail: only, iterations: 1}", "exhausted", 3),
        ("{run: 'exit 127'}", "failed", 4),
        ("{run: 'false', fail: pause}", "paused", 5),
    ],
)
def test_each_outcome_keeps_its_exit_code(project, role, outcome, code):
    project.write("p.yml", f"budget: {{failures: 1}}\nroles: {{only: {role}}}")
    done = looppool_here(project, "play", "p.yml", "--json")
    assert (done.json["outcome"], done.code) == (outcome, code)


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_keeps_its_exit_code(project, sent, code):
    project.write("p.yml", "roles: {only: {run: 'touch began; exec sleep 60'}}")
    runner = project.start("play", "p.yml", "--json")
    eventually((project.path / "began").exists)
    runner.send_signal(sent)
    done = finish(runner)
    assert (done.json["outcome"], done.code) == ("interrupted", code)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("no-such-command", 2),
        ("play wrong.yml", 2),
        ("play supervise --no-such-flag", 2),
        ("check wrong.yml", 2),
        ("check supervise", 0),
        ("doctor", 1),
    ],
)
def test_other_commands_keep_their_exit_codes(project, command, code):
    project.write("wrong.yml", "roles: {only: {no_such_key: 1}}")
    assert looppool_here(project, *command.split()).code == code


def test_a_template_sees_the_fields_of_tool_calls(project):
    """No reply of a `test_*.yml` can have a tool call."""
    playbook = """
        roles:
          only:
            prompt: Go
            next:
              to: complete
              message: >-
                {% for c in reply.tool_history %}
                {{- [reply.session_id, c.name, c.input, c.output, c.error] | join(' ') -}}
                {% endfor %}
    """
    calls = (looppool.ToolCall("Bash", "in", "out", "err"),)
    reply = looppool.SpawnResult("Done.", session_id="id", tool_history=calls)
    assert project.play(playbook, replies={"only": reply}).reason == "id Bash in out err"


def test_pytest_keeps_the_plugin_its_mark_and_its_option(project):
    """The fixture `playground` is used by the first test here."""
    project.write("p.yml", "roles: {only: {run: 'true'}}")
    project.write("test_p.yml", "playbook: p.yml\ncases: {passes: {}}")
    flags = ["-p", "looppool", "-m", "looppool", "--strict-markers", "--require-routes"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *flags, f"--basetemp={project.home / 'pytest'}"],
        cwd=project.path,
        env=project.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert "1 passed" in done.stdout, done.stdout + done.stderr
    assert done.returncode == 1, "no case took the route `fail`"
