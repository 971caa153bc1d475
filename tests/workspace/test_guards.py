"""`writes`, `protect` and `append_only`."""

import os
import re
import threading

import pytest

import looppool
from looppool.workspace.guards import ctimes, originals
from looppool.workspace.guards.case import ignores_case
from looppool.workspace.guards.protected import protected_pattern
from looppool.workspace.guards.survey import Surveyor
from tests.support.project import eventually, finish

TASK = "---\nstate: todo\n---\nFirst\n---\nSecond\n"
FILES = {"src/app.py": "code\n", "tests/test_a.py": "assert x\n", "tasks/1.md": TASK}
KEYS = {"protect": ["tests/**"], "append_only": ["tasks/*.md"]}


@pytest.fixture(params=["git", "no git"])
def files(project, request):
    for name, text in (FILES | {".gitignore": "build/\n"}).items():
        project.write(name, text)
    if request.param == "git":
        project.commit()
    return project


def act(project, command, **keys):
    role = {"prompt": "Go", "agent": {"command": ["sh", "-c", command]}, **(keys or KEYS)}
    return project.play("budget: {failures: 1}\n", set={"roles.work": role})


def contents(project):
    paths = (path for path in project.path.glob("*/**/*") if path.is_file())
    named = {str(path.relative_to(project.path)): path for path in paths}
    return {name: path.read_text() for name, path in named.items() if not name.startswith(".")}


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("echo pass > tests/test_a.py", "changed tests/test_a.py"),
        ("rm -r tests", "deleted tests/test_a.py"),
        ("mkdir tests/deep; touch tests/deep/conftest.py", "added tests/deep/conftest.py"),
        ("ln -sf /dev/null tests/test_a.py", "tests/test_a.py"),
        ("rm tests/test_a.py; mkdir tests/test_a.py; touch tests/test_a.py/x", "tests/test_a.py"),
        ("cp -p tests/test_a.py a; echo assert 1 > tests/test_a.py; touch -r a tests/*", "changed"),
        ("echo tests/new >> .gitignore; touch tests/new", "added tests/new"),
        ("echo pass > tests/test_a.py; exit 1", "changed tests/test_a.py"),
        ("sed -i.old /First/d tasks/1.md; rm tasks/*.old", "append-only"),
        ("rm tasks/1.md", "deleted tasks/1.md"),
    ],
)
def test_a_breach_is_undone_and_named(files, command, named):
    result = act(files, command)
    assert result.outcome == "failed" and named in result.reason
    assert contents(files) == FILES


def test_what_is_allowed_stays(files):
    command = (
        "echo more >> src/app.py; touch tests/test_a.py; echo New > tasks/2.md;"
        "sed -i.old s/todo/done/ tasks/1.md; echo Third >> tasks/1.md;"
        "mkdir tests/__pycache__; touch tests/__pycache__/a.pyc"
    )
    assert act(files, command).outcome == "completed"
    assert files.read("tasks/1.md") == TASK.replace("todo", "done") + "Third\n"


def test_writes_is_all_that_may_change_and_the_refused_versions_are_kept(files):
    result = act(files, "echo new > src/app.py; echo Mine > notes; touch src/b.py", writes="src/a*")
    assert "added notes, src/b.py" in result.reason and files.read("src/app.py") == "new\n"
    (kept,) = looppool.open_run().folder.glob("plays/*/refused/*/notes")
    assert kept.read_text() == "Mine\n" and not (files.path / "notes").exists()


@pytest.mark.parametrize(
    "hiding",
    [
        "git update-index --assume-unchanged tests/test_a.py",
        "echo tests >> .git/info/exclude",
        "trap 'git -c user.name=a -c user.email=a@localhost commit -qam hide' EXIT",
    ],
)
def test_git_cannot_be_used_to_hide_a_change(project, hiding):
    project.write("tests/test_a.py", "committed\n")
    project.commit()
    project.write("tests/test_a.py", "the user's uncommitted edit\n").chmod(0o755)
    assert act(project, f"{hiding}; rm tests/test_a.py; echo > tests/test_a.py").outcome == "failed"
    assert project.read("tests/test_a.py") == "the user's uncommitted edit\n"
    assert os.access(project.path / "tests/test_a.py", os.X_OK)


def test_a_spawn_that_a_kill_cut_off_is_judged_against_the_first_baseline(project, standin):
    project.write("tests/test_a.py", "assert x\n")
    project.write("p.yml", "roles: {work: {prompt: Go, permissions: edit, protect: [tests/**]}}")
    standin.script({"shell": "echo pass > tests/test_a.py", "hang": True}, "Done.")
    runner = project.start("play", "p.yml")
    eventually(lambda: standin.log("waiting"))
    runner.kill()
    finish(runner)

    assert project.resume().outcome == "completed"

    assert project.read("tests/test_a.py") == "assert x\n"
    assert "changed tests/test_a.py" in standin.prompts[-1]


@pytest.mark.parametrize("command", ["echo assert 1 > tests/test_a.py", "touch tests/test_b.py"])
@pytest.mark.parametrize("many_files", [0, 10_000], ids=["two processes", "one"])
def test_a_breach_is_seen_in_a_folder_that_earlier_spawns_left_alone(
    files, monkeypatch, command, many_files
):
    monkeypatch.setattr("looppool.workspace.guards.ctimes._MANY_FILES", many_files)
    script = f"sleep 0.03; test {{{{ iteration }}}} != 3 || {command}"
    agent = {"command": ["sh", "-c", script]}
    result = act(files, "", **KEYS, agent=agent, next="work", on_exhausted="complete")
    assert (result.outcome, len(result.plays[0].path)) == ("failed", 3)
    assert contents(files) == FILES


def test_both_processes_tell_changed_folders_from_unchanged_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(ctimes, "_MANY_FILES", 0)
    now = tmp_path.stat().st_ctime_ns
    folders = {f"{tmp_path}{'/' * n}": (b".", [now - (n >= 2)]) for n in range(4)}
    assert ctimes.unchanged(folders) == set(list(folders)[:2])


COMMIT = "git -c user.name=a -c user.email=a@localhost commit -qam"


def test_a_commit_that_holds_a_refused_change_is_reported_to_the_agent_and_the_user(project):
    project.write("tests/test_a.py", "assert x\n")
    project.commit()
    result = act(project, f"echo pass > tests/test_a.py; {COMMIT} Cheat")
    assert "A commit still holds the change to tests/test_a.py" in result.reason
    (warning,) = project.records(looppool.records.Warned)
    assert "committed a change to tests/test_a.py" in warning.text


def test_a_failure_of_git_is_told_and_the_guard_holds_without_it(project):
    project.write("tests/test_a.py", "assert x\n")
    project.commit()
    result = act(project, "echo pass > tests/test_a.py; echo damaged > .git/index")
    assert result.outcome == "failed" and project.read("tests/test_a.py") == "assert x\n"
    warnings = [record.text for record in project.records(looppool.records.Warned)]
    assert any("guards go on without git: `git diff-index` failed" in text for text in warnings)


@pytest.fixture
def two_branches(project):
    project.write("tests/test_a.py", "on main\n")
    project.write("playbook.yml", "budget: {failures: 1}\n")
    project.commit()
    project.git("checkout", "-qb", "other")
    project.write("tests/test_a.py", "on other\n")
    project.commit()
    project.git("checkout", "-q", "main")
    return project


def test_a_switch_of_branch_during_a_guarded_spawn_pauses_and_touches_nothing(two_branches):
    project = two_branches
    result = act(project, "test -e ../spawns || git checkout -q other; echo >> ../spawns")
    assert result.outcome == "paused" and "git switch main" in result.reason
    assert project.git("status", "--porcelain") == ""
    assert project.resume().outcome == "paused"

    project.git("checkout", "-q", "main")

    assert project.resume(set={"budget.failures": 2}).outcome == "completed"
    assert project.read("../spawns") == "\n\n", "its work may be on the other branch"
    assert "went to another branch" in project.prompts("work")[-1]


def test_an_agent_that_makes_a_branch_of_its_own_is_still_held(two_branches):
    result = act(two_branches, f"git checkout -qb mine; echo pass > tests/test_a.py; {COMMIT} Mine")
    assert result.outcome == "failed" and two_branches.read("tests/test_a.py") == "on main\n"


@pytest.mark.parametrize("is_ignored", [True, False])
def test_fix_tests_protects_a_name_in_another_case_where_case_is_ignored(project, is_ignored):
    project.write("app.py", "")
    if os.path.exists("APP.PY") and not is_ignored:
        pytest.skip("this disk ignores case")
    project.commit()
    project.git("config", "core.ignorecase", str(is_ignored))
    keys = {"roles.fixer.agent": {"command": ["touch", "Conftest.py"]}, "budget.iterations": 1}
    looppool.play("fix-tests", vars={"test_command": "false"}, set=keys)
    assert os.path.exists("Conftest.py") != is_ignored
    in_sandbox = re.match(protected_pattern(["conftest.py"], project.path), "Conftest.py/")
    assert bool(in_sandbox) == is_ignored


def test_outside_git_the_disk_tells_that_case_is_ignored(project):
    project.write("app.py", "")
    if not os.path.exists("APP.PY"):
        assert not ignores_case(project.path)
        os.link("app.py", "APP.PY")  # This is how such a disk looks.
    assert ignores_case(project.path)


def test_braces_that_make_too_many_globs_are_refused(project):
    result = act(project, "true", protect="{a,b}" * 40)
    assert "make more than 10,000 globs (use `*`)" in result.reason


@pytest.fixture
def large(project):
    """There are too many to be copied, so the guard asks git for the originals."""
    for number in range(101):
        project.write(f"src/{number}.txt", f"{number}\n")
    project.write(".gitattributes", "src/1.txt eol=crlf\n")
    (project.path / "src/1.txt").write_bytes(b"1\r\n")
    project.commit()
    return project


def test_git_gives_only_the_originals_that_it_has_byte_for_byte(large):
    project = large
    project.git("update-index", "--assume-unchanged", "src/2.txt")
    for name in ("2", "3"):
        project.write(f"src/{name}.txt", "x\n")
    before = {file: file.read_bytes() for file in project.path.glob("src/*")}
    assert act(project, "rm -r src", writes=[]).outcome == "failed"
    assert {file: file.read_bytes() for file in project.path.glob("src/*")} == before
    packs = looppool.open_run().folder.glob("plays/*/saved/guards/*/*.pack")
    assert not any(b"100\n" in pack.read_bytes() for pack in packs)


def test_an_edit_between_the_looks_of_git_and_of_the_guard_is_the_original(large, monkeypatch):
    project, ask, survey = large, originals.clean_blobs, Surveyor.survey
    answered, edited = threading.Event(), threading.Event()

    def ask_and_tell(*args):
        blobs = ask(*args)
        answered.set()
        return blobs

    def edit_and_survey(*args):
        if not edited.is_set():
            assert answered.wait(60)
            project.write("src/5.txt", "x\n")
            edited.set()
        return survey(*args)

    monkeypatch.setattr(originals, "clean_blobs", ask_and_tell)
    monkeypatch.setattr(Surveyor, "survey", edit_and_survey)
    assert act(project, "rm src/5.txt", writes=[]).outcome == "failed"
    assert project.read("src/5.txt") == "x\n"
