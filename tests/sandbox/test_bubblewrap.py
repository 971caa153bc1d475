"""Commands, command agents, `verify` and proofs, inside bubblewrap."""

import json
import os
import shutil
import subprocess

import pytest

from looppool import records
from looppool.errors import UsageError
from tests.support.inner_pytest import looppool_here
from tests.support.installing import Environment
from tests.support.users import cli_as_ordinary_user

PROBE = "roles: {probe: {run: python probe.py, pass: complete, fail: abort}}\n"
RUN = "roles: {gate: {run: '{{ task | unquoted }}', pass: complete, fail: abort}}\n"
EVERY_ROAD = """
workspace:
  setup: echo setup $(python probe.py) >> "$LOOPPOOL_PROJECT/outside.log"
  verify: &confined python probe.py | grep -x 'reached. end'
  publish: echo publish $(python probe.py) >> "$LOOPPOOL_PROJECT/outside.log"
  merge: true
roles:
  work: {run: echo work > work.txt, pass: proof}
  proof: {run: *confined, proof: true, pass: complete, fail: abort}
"""


def output(project):
    return project.records(records.SpawnFinished)[-1].result.output


def runs(project, command, **options):
    result = project.play(RUN, command, **{"sandbox": True, **options})
    return result.outcome == "completed"


@pytest.mark.parametrize("flags", [[], ["--sandbox"]], ids=["free", "confined"])
@pytest.mark.parametrize("user", ["own", "ordinary"])
def test_a_command_reaches_nothing_outside(project, outside, tmp_path, user, flags):
    arguments = ["play", project.write("playbook.yml", PROBE), "--json", *flags]
    if user == "own":
        done = project.cli(*arguments)
    else:
        done = cli_as_ordinary_user(project, *arguments, owning=[tmp_path, outside.folder])

    assert done.code == 0, done.err
    assert outside.reached(done.play["reason"]) == (set() if flags else outside.EVERYTHING)
    assert (project.path / "probed.log").exists()
    assert ("sandbox  probe\n" in done.err) == bool(flags)
    assert user == "own" or (project.path / "probed.log").stat().st_uid != 0


def test_a_command_agent_keeps_its_network_and_its_pass_env(project, outside):
    role = "{agent: {command: [python, probe.py]}, prompt: Go, pass_env: ['DEPLOY_*']}"
    project.play(f"roles: {{probe: {role}}}\n", sandbox=True, set={"roles.probe.next": "complete"})
    assert outside.reached(output(project)) == {"network", "secret"}


def test_verify_and_the_proof_are_inside_and_setup_and_publish_are_not(project, outside):
    (play,) = project.play(EVERY_ROAD, sandbox=True).plays
    assert (play.outcome, play.merged, play.proof.grade) == ("completed", True, "checked")
    lines = project.read("outside.log").splitlines()
    assert {line.split()[0] for line in lines} == {"setup", "publish"}
    assert all("network" in line for line in lines)


def test_verify_follows_the_default_and_not_a_roles_own_key(project, outside):
    keys = {"roles.proof.sandbox": True, "roles.work.sandbox": True}
    assert not project.play(EVERY_ROAD, set=keys).plays[0].merged
    assert project.play(EVERY_ROAD, set={"defaults.sandbox": True}).plays[0].merged


def test_the_keys_open_and_close_what_they_name(project, outside):
    project.write("private/key.txt", "made-up-key")
    project.write(".env", "made-up-key")
    project.write("app/.env.local", "made-up-key")
    keys = {"network": True, "writable": [str(outside.folder)], "readable": ["~/notes"]}
    command = "python probe.py; cat */key.txt .env */.env*; echo lost > private/new || echo refused"
    runs(
        project,
        command,
        set={"roles.gate.sandbox": keys | {"hide": ["private", "**/.env*", "**/*.txt"]}},
    )

    assert outside.reached(output(project)) == {"network", "writes", "logins"}
    assert [path for path in outside.targets if path.exists()] == [outside.folder / "file"]
    assert "made-up-key" not in output(project) and "refused" in output(project)
    assert project.read(".env") == "made-up-key"


def test_a_role_may_stay_outside_and_a_nested_playbook_and_a_resume_stay_inside(project, outside):
    project.write("inner.yml", PROBE)
    playbook = """
    roles:
      free: {run: test -n "$DEPLOY_TOKEN", sandbox: false, pass: ask, fail: abort}
      ask: {ask: Go on?, pass: inner, fail: abort}
      inner: {playbook: inner.yml, pass: complete}
    """
    assert project.play(playbook, sandbox=True).outcome == "paused"
    result = project.resume(approve=True)
    assert result.outcome == "completed" and outside.reached(result.reason) == set()


def test_the_stored_runs_and_the_users_checkout_are_out_of_reach(project):
    project.write("mine.txt", "mine")
    project.commit()
    command = """
    ! echo theirs > "$LOOPPOOL_PROJECT/mine.txt" && ! git update-ref -d refs/heads/main &&
    test -z "$(find "$LOOPPOOL_PROJECT/" -name 'journal*')" && git status && git log -1
    """
    assert runs(project, command, set={"workspace": {}}), output(project)
    assert project.read("mine.txt") == "mine"
    assert runs(project, """test -z "$(find -L . -name 'journal*')" """)
    assert not runs(project, """test -z "$(find -L . -name 'journal*')" """, sandbox=False)


def test_a_command_cannot_leave_settings_that_would_be_run_outside(project):
    project.write("app/a.txt", "a")
    project.commit()
    project.path /= "app"
    command = f"""
    mkdir -p .claude .codex; echo > .claude/settings.json; echo > .codex/config.toml
    git init -q; git config core.fsmonitor 'touch {project.home}/escaped; false'
    """
    after = {"run": "true", "protect": ["a.txt"], "pass": "complete"}

    assert runs(project, command, set={"roles.gate.pass": "after", "roles.after": after})

    assert not any((project.path / name).exists() for name in (".claude", ".codex"))
    assert not (project.home / "escaped").exists()


def test_a_test_that_only_needs_a_new_package_proves_nothing(project, monkeypatch):
    environment = Environment(project.home / "venv")
    monkeypatch.setenv("VIRTUAL_ENV", str(project.home / "venv"))
    monkeypatch.setenv("PATH", f"{environment.bin}:{project.env['PATH']}")
    project.write("test_a.py", "def test_a(): pass")
    project.commit()
    work = """
    touch $(python -c "import sysconfig; print(sysconfig.get_path('purelib'))")/newcomer.py
    echo newcomer > requirements.txt; echo 'def test_b(): import newcomer' > test_b.py
    """
    proof = {"run": "python -m pytest -q", "proof": True, "pass": "complete"}
    keys = {"workspace": {}, "roles.gate.pass": "proof", "roles.proof": proof}
    assert project.play(RUN, work, set=keys, sandbox=True).plays[0].proof.grade == "checked"


def test_projects_that_are_installed_where_they_lie_can_be_read(project):
    for name, manifest in {"my lib": "pyproject.toml", "widget": "package.json"}.items():
        project.write(f"../home/code/{name}/{manifest}", f"Text of {name}")
    project.write("../home/code/diary/day.txt", "Text of the diary")
    origin = {"dir_info": {"editable": True}, "url": (project.home / "code/my lib").as_uri()}
    project.write(".venv/lib/python3/site-packages/a.dist-info/direct_url.json", json.dumps(origin))
    (project.path / "node_modules").mkdir()
    for name in ("widget", "diary"):
        (project.path / "node_modules" / name).symlink_to(project.home / "code" / name)
    assert runs(project, "cat ~/code/*/*")
    assert output(project).strip() == "Text of my libText of widget"


def test_tests_that_the_sandbox_keeps_from_running_leave_the_work_unproved(project):
    project.write("../home/code/helper.py", "")
    project.write("test_a.py", f"open('{project.home}/code/helper.py')\ndef test_a(): pass")
    project.commit()
    replies = {"worker": lambda r: str(project.write("app.py", "")), "supervisor": "[COMPLETE]"}
    keys = {"roles.proof.sandbox": True}
    (play,) = project.play("supervise", "Work", replies=replies, set=keys).plays
    assert play.proof.grade == "unproved" and "`readable`" in play.proof.notes[-1]


def test_go_keeps_its_cache_for_the_run(project, monkeypatch):
    project.write("../bin/go", '#!/bin/sh\necho x >> "$GOCACHE/built"; cat "$GOCACHE/built"\n')
    (project.path / "../bin/go").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.path.parent / 'bin'}:{project.env['PATH']}")
    again = {"roles.gate.pass": "again", "roles.again": {"run": "go; echo $GOCACHE"}}
    assert runs(project, "go", set=again)
    *built, cache = output(project).split()
    assert built == ["x", "x"] and not os.path.exists(cache)


def test_true_keeps_the_keys_of_the_default(project):
    project.write(".env", "made-up-key")
    keys = {"defaults.sandbox": {"hide": [".env"]}, "roles.gate.sandbox": True}
    assert not runs(project, "grep made-up .env", set=keys, sandbox=False)


@pytest.mark.parametrize("place", ["defaults", "roles.gate"])
@pytest.mark.parametrize("inner", ["true", "{hide: [b.key]}", "{network: true}"])
def test_what_an_outer_playbook_hides_stays_hidden(project, place, inner):
    project.write(".env", "outer-key")
    project.write("b.key", "inner-key")
    playbook = {"roles": {"gate": {"run": "cat .env b.key; true"}}, "defaults": {}}
    keys = playbook["defaults"] if place == "defaults" else playbook["roles"]["gate"]
    keys["sandbox"] = "INNER"
    project.write("inner.yml", json.dumps(playbook).replace('"INNER"', inner))

    project.play("defaults: {sandbox: {hide: [.env]}}\nroles: {part: {playbook: inner.yml}}\n")

    assert "outer-key" not in output(project)
    assert ("inner-key" in output(project)) == ("b.key" not in inner)


def test_a_roles_hide_adds_to_the_defaults(project):
    project.write(".env", "made-up-key")
    project.write("b.key", "made-up-key")
    keys = {"defaults.sandbox": {"hide": [".env"]}, "roles.gate.sandbox": {"hide": ["b.key"]}}
    assert runs(project, "! grep -s made-up .env && ! grep -s made-up b.key", set=keys)


@pytest.mark.parametrize(
    ("path", "said"), [("$NOT_SET/x", "variable is not set"), ("a.txt/x", "Not a directory")]
)
def test_a_writable_path_that_cannot_be_made_is_named(project, path, said):
    project.write("a.txt", "")
    result = project.play(RUN, "true", set={"roles.gate.sandbox": {"writable": [path]}})
    assert all(text in result.reason for text in ("sandbox.writable", path, said))
    assert not (project.path / "$NOT_SET").exists()


def test_the_header_says_what_is_outside_and_what_is_not_yet_known(project):
    playbook = """
    vars: {inside: true}
    workspace: {setup: "true", publish: "{{ '' | unquoted }}"}
    roles:
      first: {run: "true", pass: {to: later, vars: {inside: false}}}
      later: {run: "true", sandbox: "{{ inside }}"}
    """
    project.write("p.yml", playbook)
    project.commit()
    line = "sandbox  first (outside it: setup) (decided as it plays: later)"
    assert line in looppool_here(project, "play", "p.yml", "--sandbox").err


def test_a_proofs_hidden_tests_cannot_be_read(project, outside):
    (outside.folder / "test_hidden.py").write_text("def test_it(): pass  # the answer is 42")
    proof = {"run": "true", "proof": {"hidden": str(outside.folder)}, "pass": "complete"}
    for sandbox in (False, True):
        runs(project, f"cat {outside.folder}/*; false", set={"roles.proof": proof}, sandbox=sandbox)
        assert ("the answer is 42" in output(project)) != sandbox


def test_protected_files_cannot_be_changed_in_the_first_place(project):
    for name in ("tests/test_a.py", "src/conftest.py", "src/a.py"):
        project.write(name, "old")
    project.commit()
    script = (
        "for f in tests/test_a.py tests/new.py src/conftest.py src/a.py; do echo new > $f; done"
    )
    role = {"agent": {"command": ["sh", "-c", f"{script}; rm -r tests; echo Done"]}, "prompt": "Go"}
    role |= {"permissions": "edit", "protect": ["tests/**", "**/conftest.py"], "next": "complete"}

    result = project.play(RUN, sandbox=True, set={"roles.work": role, "start": "work"})

    assert result.plays[0].path == ("work",), "no reply was refused, so nothing had to be undone"
    assert project.git("diff", "--name-only") == "src/a.py"


@pytest.mark.parametrize("workspace", [None, {"merge": True}], ids=["checkout", "worktree"])
def test_pytest_from_a_virtual_environment_proves_a_fix(project, workspace):
    project.write(".gitignore", ".venv\n")
    project.write("app.py", "ANSWER = 41\n")
    project.write("test_app.py", "import app\ndef test_answer(): assert app.ANSWER == 42\n")
    project.commit()
    python = Environment(project.path / ".venv").python
    keys = {"roles.fixer.agent": {"command": ["sh", "-c", "echo ANSWER=42 >app.py; echo [FIXED]"]}}
    keys |= {"workspace": workspace} if workspace else {}

    vars = {"test_command": f"{python} -m pytest -q"}
    (play,) = project.play("fix-tests", vars=vars, set=keys, sandbox=True).plays

    assert (play.outcome, play.proof.grade, play.proof.fixed) == ("completed", "proved", 1)


def test_npm_and_tools_in_the_home_folder_run(project, monkeypatch):
    (tools := project.home / ".local/bin").mkdir(parents=True)
    (project.home / ".local/share/pipx").mkdir(parents=True)
    shutil.copy("/bin/true", project.home / ".local/share/pipx/lint")
    (tools / "lint").symlink_to("../share/pipx/lint")
    npm = subprocess.getoutput("dirname $(command -v npm)")
    monkeypatch.setenv("PATH", f"{tools}:{npm}:{project.env['PATH']}")
    project.write("package.json", '{"scripts": {"test": "lint && node --test"}}')
    project.write("a.test.js", "require('node:test')('it works', () => {})")
    assert runs(project, "npm test") and "it works" in output(project)


def test_a_link_on_the_path_shows_its_program_and_nothing_beside_it(project, monkeypatch):
    project.write("../home/opt/tool/lib/data", "Text of the tool")
    project.write("../home/dotfiles/diary", "Text of the diary")
    (tools := project.home / ".local/bin").mkdir(parents=True)
    for name, shown in {"opt/tool/bin/tool": "opt/tool/lib", "dotfiles/own": "dotfiles"}.items():
        program = project.write(f"../home/{name}", f"#!/bin/sh\ngrep -rh ^Text ~/{shown}; true")
        program.chmod(0o755)
        (tools / program.name).symlink_to(f"../../{name}")
    monkeypatch.setenv("PATH", f"{tools}:{project.env['PATH']}")
    assert runs(project, "tool && own") and output(project).strip() == "Text of the tool"


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "apt install bubblewrap"),
        ("echo No permission >&2; exit 1", "No permission.*AppArmor"),
    ],
    ids=["missing", "broken"],
)
def test_without_a_working_sandbox_nothing_runs(project, monkeypatch, script, said):
    (tools := project.home / "bin").mkdir()
    for name in ("git", "sh"):
        (tools / name).symlink_to(shutil.which(name))
    if script:
        (tools / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (tools / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", project.env.update(PATH=str(tools)) or str(tools))

    with pytest.raises(UsageError, match=f"(?s)gate cannot be confined.*{said}.*sandbox to false"):
        runs(project, "echo > ran")
    late = "roles: {first: {run: ':', pass: {to: gate, vars: {late: true}}}}\nvars: {late: false}\n"
    gate = {"run": "echo > ran", "sandbox": "{{ late }}", "pass": "complete"}
    assert "cannot be confined" in project.play(late, set={"roles.gate": gate}).reason

    assert not (project.path / "ran").exists()
    assert "--sandbox would be refused" in project.cli("doctor").out
