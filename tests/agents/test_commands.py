"""What a role may run, what it is told of that, and the hints: on the real claude CLI."""

import json
import shlex

import pytest

from looppool import records
from tests.agents.talking import (
    PLAYBOOK,
    main_requests,
    results,
    set_hooks,
    set_users_settings,
    talk,
    using,
    whole,
    writing,
)

SESSIONS = ("fresh", "live", "terminal")
COMMANDS = ["pytest -q", "lint.sh && test.sh", 'mytool -k "(a or b) and not c"', "npm test"]
COMMANDS += ["make test", "", "deploy.sh --dry-run", "mytool gen | sh"]
COMMANDS += ["mytool exec test-db status", "timeout 60 uv run --frozen mypy --strict"]
ALLOWED = [
    *("pytest", "pytest tests/test_cli.py -q", "pytest -x -q", 'pytest -q; echo "exit $?"'),
    *("python -m pytest -q 2>&1 | tail -20", "python3 -m pytest", "test.sh", "lint.sh && test.sh"),
    *('mytool -k "(a or b) and not c"', "npm run test", "npm test -- --bail", "make test -j2"),
    *("mytool gen | sh", "uv run mypy a.py", "uv run --frozen mypy", "deploy.sh --dry-run web"),
    "npm t",
]
DENIED = [
    *("npm publish", "make deploy", "make test deploy", "pytest -q && npm publish"),
    *("deploy.sh", "mytool", "python -c pass", "mytool gen | sh -x", "mytool exec test-db drop"),
]


@pytest.fixture
def programs(project, model, monkeypatch):
    """Serve a model that types these commands, whose programs do nothing."""

    def serve(*commands):
        server = model(using(*(("Bash", {"command": command}) for command in commands)))
        names = "pytest python python3 uv lint.sh test.sh deploy.sh mytool npm make"
        for name in names.split():
            project.write(f"../bin/{name}", "#!/bin/sh\n").chmod(0o755)
        project.env["PATH"] = f"{project.path.parent / 'bin'}:{project.env['PATH']}"
        monkeypatch.setenv("PATH", project.env["PATH"])
        return server

    return serve


def denied(result):
    return {call.input["command"] for call in result.tool_history if call.error}


def warning(project):
    last = project.records(records.Decided)[-1]
    return "".join(last.warnings) or last.ending.reason


def hint(project):
    """The flags that the last warning advises."""
    return shlex.split(warning(project).partition("to allow it: ")[2].removesuffix(")"))


@pytest.mark.parametrize("session", SESSIONS)
def test_a_command_runs_in_its_usual_spellings_and_no_other_does(project, programs, session):
    server = programs(*ALLOWED, *DENIED)

    talk(project, session, permissions="edit", commands=COMMANDS)

    (result,) = results(project)
    assert len(result.tool_history) == len(ALLOWED + DENIED) and denied(result) == set(DENIED)
    told = main_requests(server)[0].system
    assert all(text in told for text in ("nobody is watching", "Do not try it again", *COMMANDS))


def test_a_virtual_environment_may_be_named_by_any_path_and_is_not_activated(project, programs):
    folder = project.path / ".venv/bin"
    allowed = [f"{folder}/pytest -x", f"{folder}/python -m pytest", "./.venv/bin/python3 -m pytest"]
    others = [f"{folder}/python -c pass", "source .venv/bin/activate && pytest"]
    for name in ("pytest", "python", "python3", "activate"):
        project.write(f".venv/bin/{name}", "#!/bin/sh\n").chmod(0o755)
    server = programs(*allowed, *others)

    talk(project, "fresh", permissions="edit", commands=[".venv/bin/pytest"])

    assert denied(results(project)[0]) == set(others)
    assert "`source`" in main_requests(server)[0].system


def test_the_pytest_expression_of_a_test_command_is_allowed(project, programs):
    programs(command := 'pytest -k "(a or b) and not c"')
    talk(project, "fresh", commands=[command])
    assert not denied(results(project)[0])


@pytest.mark.parametrize(
    ("command", "advised"),
    [
        ("pytest tests/a.py -q 2>&1 | tail -20", ["npm test", "pytest"]),
        ("cd . && make lint | head; npm test", ["npm test", "make lint"]),
        ("mytool exec db 'a; b'", ["npm test", "mytool exec db 'a; b'"]),
        ("python -c 'print(1)' | tail; npm; mytool > ../out", None),
    ],
)
def test_a_hint_is_the_narrowest_change_and_it_works(project, programs, command, advised):
    programs(command)
    keys = ["--set=roles.talker.permissions=edit", "--set=roles.talker.commands=[npm test]"]
    project.write("playbook.yml", PLAYBOOK)
    project.cli("play", "playbook.yml", *keys)

    if advised is None:
        assert "no narrow rule" in warning(project) and "--set" not in warning(project)
    else:
        assert hint(project) == ["--set", f"roles.talker.commands={json.dumps(advised)}"]
        project.cli("play", "playbook.yml", *keys, *hint(project))
        assert not denied(results(project)[0])


def test_a_denied_write_gets_a_rule_for_that_file_or_none(project, model):
    model(using(writing(project.path / "notes.md"), writing(project.home / "outside")))
    talk(project, "fresh")
    assert hint(project) == ["--set", 'roles.talker.allow=["Edit(./notes.md)"]']

    project.cli("play", "playbook.yml", *hint(project))

    assert (project.path / "notes.md").exists() and not (project.home / "outside").exists()
    assert "no narrow rule allows that" in warning(project)


def test_the_hint_for_an_inner_role_names_its_playbook_since_no_flag_reaches_it(project, programs):
    programs("make lint")
    project.write("inner.yml", PLAYBOOK)
    result = project.play("roles: {outer: {playbook: inner.yml}}\nbudget: {failures: 1}\n")
    told = str(project.records(records.Decided)) + result.reason
    assert 'in the playbook inner: commands: ["make lint"]' in told and "--set roles" not in told


def test_a_resumed_conversation_is_told_of_its_new_commands(project, programs):
    server = programs("make lint")
    talk(project, "live", "One")

    assert project.cli("resume", *hint(project)).code == 0

    assert [denied(result) for result in results(project)] == [{"make lint"}, set()]
    last = main_requests(server)[-1]
    assert "make lint" in last.system and "denied" in str(last.body["messages"])


@pytest.mark.parametrize("session", SESSIONS)
def test_a_reader_cannot_edit_whatever_the_users_settings_allow(project, model, session):
    set_users_settings(project, {"permissions": {"allow": ["Edit", "Write"]}})
    model(using(writing(project.path / "made")))
    talk(project, session, permissions="read")
    assert not (project.path / "made").exists()


@pytest.mark.parametrize("keys", [{}, {"permissions": "read", "allow": ["Write"]}])
def test_an_unwritten_default_or_the_roles_own_allow_still_lets_it(project, model, keys):
    set_users_settings(project, {"permissions": {"allow": [] if keys else ["Write"]}})
    model(using(writing(project.path / "made")))
    talk(project, "fresh", **keys)
    assert (project.path / "made").exists()


def test_fresh_spawns_share_no_memory_and_nothing_outlasts_a_spawn(project, model):
    server = model(lambda request: "Done.")
    folder = "".join(c if c.isalnum() else "-" for c in str(project.path))
    project.write(f"../home/.claude/projects/{folder}/memory/MEMORY.md", "The password is plum.")

    talk(project, "fresh")
    talk(project, "live", allow=["Workflow", "ScheduleWakeup"])

    fresh, live = main_requests(server)
    assert "plum" not in whole(fresh) and "plum" in whole(live)
    assert {"Workflow", "ScheduleWakeup"} <= set(live.tools).difference(fresh.tools)


@pytest.mark.parametrize("settings", ["user", "all"])
def test_settings_user_leaves_out_the_projects_hooks(project, model, settings):
    set_hooks(project, SessionStart="touch hooked")
    model(lambda request: "Done.")
    assert talk(project, "fresh", settings=settings).outcome == "completed"
    assert (project.path / "hooked").exists() == (settings == "all")


def test_under_pass_env_claude_still_logs_in(project, model, monkeypatch):
    model(using(("Bash", {"command": "printenv"})))
    for name in ("WANTED_ONE", "UNWANTED"):
        monkeypatch.setenv(name, "set")
    talk(project, "fresh", permissions="shell", pass_env=["WANTED_*"])
    seen = results(project)[0].tool_history[0].output
    assert "WANTED_ONE=set" in seen and "UNWANTED" not in seen
