"""claude's own sandbox, on the real CLI against a scripted model."""

import json
import threading

import pytest

import looppool
from looppool.testing import Reply, ToolUse
from tests.agents.talking import (
    PLAYBOOK,
    claudes,
    main_requests,
    results,
    set_users_settings,
    talk,
    using,
    writing,
)
from tests.support.installing import Environment
from tests.support.project import eventually
from tests.support.users import cli_as_ordinary_user


def calling(*calls):
    """A model that makes these calls one by one. A text is a shell command."""
    left = [ToolUse("Bash", {"command": c}) if isinstance(c, str) else ToolUse(*c) for c in calls]
    return lambda request: Reply(tools=[left.pop(0)]) if left else "Done."


def answers(server):
    """What the model was told of each call: (whether it failed, the text)."""
    found = (result for request in main_requests(server) for result in request.tool_results)
    return [(result.get("is_error", False), str(result["content"])) for result in found]


@pytest.mark.parametrize(
    ("session", "mode"), [("fresh", "edit"), ("live", "shell"), ("terminal", "bypass")]
)
def test_any_command_runs_and_reaches_nothing_outside(project, outside, model, session, mode):
    server = model(calling('eval "python $(echo probe.py)"', "git status --short; git log -1"))

    assert talk(project, session, permissions=mode, sandbox=True).outcome == "completed"

    (_, probed), (failed, told) = answers(server)
    assert outside.reached(probed) == set()
    assert not failed and "Work" in told
    assert "You may run any command" in main_requests(server)[0].system
    assert project.git("status", "--short", "--untracked-files=all") == "?? playbook.yml"
    assert not (project.path / ".claude").exists()


@pytest.mark.parametrize("flags", [[], ["--sandbox"]], ids=["free", "confined"])
def test_it_holds_an_ordinary_user_even_in_bypass_mode(project, outside, model, tmp_path, flags):
    server = model(calling("python probe.py", writing(outside.targets[0])))
    arguments = ["play", project.write("playbook.yml", PLAYBOOK), *flags]
    arguments += ["--set", "roles.talker.permissions=bypass"]

    done = cli_as_ordinary_user(project, *arguments, owning=[tmp_path, outside.folder])

    assert done.code == 0, done.err
    assert outside.reached(answers(server)[0][1]) == (set() if flags else outside.EVERYTHING)


def test_settings_that_allow_everything_do_not_open_it(project, outside, model):
    loose = {"excludedCommands": ["python *"], "network": {"allowedDomains": ["*"]}}
    allow = ["Bash", "Read", "Write", "Edit", "WebFetch"]
    settings = {"permissions": {"allow": allow}, "disableAllHooks": True}
    settings["sandbox"] = {"enabled": False, "allowUnsandboxedCommands": True, **loose}
    set_users_settings(project, settings)
    project.write(".claude/settings.json", json.dumps(settings))
    (project.path / "link").symlink_to(outside.folder)
    unconfined = {"command": "python3 probe.py", "dangerouslyDisableSandbox": True}
    server = model(
        calling(
            ("Bash", unconfined),
            "python probe.py",
            f"curl -sfm 5 --noproxy '' http://127.0.0.1:{outside.port}/ -w '%{{http_code}}'",
            writing(outside.targets[0]),
            writing(project.path / "link/file"),
            writing(project.path / ".claude/settings.local.json"),
            ("Read", {"file_path": str(outside.logins[0])}),
            ("Read", {"file_path": "/proc/self/status"}),
        )
    )

    play = talk(project, "fresh", permissions="edit", sandbox=True)

    (_, probed), *others = answers(server)
    assert outside.reached(probed) == set()
    assert [failed for failed, _ in others] == [True] * 7
    assert "403" in others[1][1] and "made-up-login" not in str(others)
    assert "does not let you write" in others[2][1] and "path_hook" not in str(others)
    assert "the sandbox holds it" in play.reason
    assert "WebFetch" not in main_requests(server)[0].tools
    assert "it works, but denies python *" in project.cli("doctor").out


def test_protected_and_hidden_files_are_held_from_the_tools_and_the_shell(project, model):
    for name in ("tests/test_a.py", "a.py", ".env"):
        project.write(name, f"Text of {name}")
    project.commit()
    server = model(
        calling(
            "echo new > tests/test_a.py",
            writing(project.path / "src/conftest.py"),
            ("Read", {"file_path": str(project.path / ".env")}),
            "python -c \"print(open('.e' + 'nv').read())\"; echo new > a.py",
        )
    )
    keys = {"protect": ["tests/**", "**/conftest.py"], "sandbox": {"hide": [".env"]}}

    play = talk(project, "fresh", permissions="edit", **keys)

    assert play.path == ("talker",), "no reply was refused, so nothing had to be undone"
    assert [failed for failed, _ in answers(server)[:3]] == [True] * 3
    assert "Text of .env" not in str(answers(server))
    assert project.git("diff", "--name-only") == "a.py"


def test_the_sandbox_is_not_blamed_for_a_file_that_claude_itself_denies(project, model):
    model(calling(writing(project.path / ".husky/pre-commit")))
    play = talk(project, "fresh", permissions="edit", sandbox=True)
    assert "denied Write" in play.reason and "no narrow rule" in play.reason


def test_a_confined_reader_runs_only_its_commands(project, outside, model):
    reading = ("Read", {"file_path": str(project.write("../home/data/shown", "It is shown."))})
    server = model(
        calling("python probe.py", reading, "touch made", writing(project.path / "made"))
    )
    keys = {"commands": ["python probe.py"], "sandbox": {"readable": ["$HOME/data"]}}
    talk(project, "fresh", permissions="read", **keys)
    assert "It is shown." in answers(server)[1][1]
    assert outside.reached(answers(server)[0][1]) == set()
    assert not (project.path / "made").exists()


def test_in_a_worktree_it_runs_pytest_and_npm_and_the_work_is_proved(project, model):
    project.write(".gitignore", ".venv\n")
    project.write("app.py", "ANSWER = 41\n")
    project.write("test_app.py", "import app\ndef test_answer(): assert app.ANSWER == 42\n")
    project.write("package.json", '{"scripts": {"test": "node -p 6*7"}}')
    project.commit()
    command = f"{Environment(project.path / '.venv').python} -m pytest -q"
    escape = f"echo theirs > {project.path}/app.py"
    work = calling(f"echo ANSWER=42 > app.py; {command}", "npm test && git diff", escape)
    server = model(lambda request: work(request) if request.tools else "[COMPLETE]")
    options = {"vars": {"test_command": command}, "set": {"workspace": {"merge": True}}}

    (play,) = project.play("supervise", "Mend it", sandbox=True, **options).plays

    (_, tested), (_, shown), (was_refused, _) = answers(server)
    assert "1 passed" in tested and "+ANSWER=42" in shown and was_refused
    assert "violation" not in shown, "npm did not look for an update"
    assert (play.merged, play.proof.grade) == (True, "proved")
    assert project.git("diff", "--name-only", "main@{1}") == "app.py"


def test_a_claude_that_is_killed_in_a_command_leaves_no_placeholders(project, model):
    def kill():
        eventually((project.path / "started").exists)
        placeholders.extend(project.path.glob(".bashrc"))
        for process in claudes(project):
            process.kill()

    project.write(".keep", "").chmod(0o444)
    project.commit()
    model(calling("touch started; sleep 60"))
    placeholders, killer = [], threading.Thread(target=kill)
    killer.start()

    assert talk(project, "fresh", permissions="edit", sandbox=True).outcome == "failed"

    killer.join()
    assert placeholders
    assert project.git("status", "--short", "-uall").split()[1::2] == ["playbook.yml", "started"]


def test_a_sandbox_that_does_not_start_fails_the_spawn_and_is_tried_again(project, model):
    class TooLongForASocketOnce:
        @looppool.hookimpl
        def looppool_before_program(self, program):
            if not (folder := project.home / ("long" * 30)).exists():
                folder.mkdir()
                program.env["TMPDIR"] = str(folder)

    model(using(("Bash", {"command": "touch ran"})))
    options = {"plugins": [TooLongForASocketOnce()], "budget": {"failures": 2}}
    play = talk(project, "live", permissions="edit", sandbox=True, **options)

    assert "claude's sandbox did not start: Failed to create bridge" in results(project)[0].error
    assert play.outcome == "completed" and (project.path / "ran").exists()


@pytest.mark.parametrize(
    "args", [["--bare"], ['--settings={"sandbox": {"excludedCommands": ["*"]}}']]
)
def test_arguments_that_would_open_it_are_refused(project, model, args):
    server = model(calling())
    assert "would open the sandbox" in talk(project, "fresh", sandbox=True, args=args).reason
    assert not server.requests
