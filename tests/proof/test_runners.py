"""Results for single tests, with the user's command and its output left as they are."""

import json
import re

import pytest

import looppool
from looppool.testing.scratch import write_files
from tests.proof import other_cases, shop
from tests.proof.python_cases import FIX, RED, TESTS
from tests.proof.shop import DELETION

FIXES = {case.needs: case for case in other_cases.HONEST if case.name.endswith(": a fix")}


def steady(output):
    """The lines of an output, without times, colours and stacks."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", output)
    lines = re.sub(r"\(?[\d.:]+ ?m?s\)?|\d[\d.:]*|\(cached\)", "", plain).splitlines()
    noise = re.compile(r"Compiling|Duration|Time:|^\s*$")
    return [line.strip() for line in lines if not noise.search(line)]


@pytest.mark.parametrize("runner", ["pytest", *FIXES])
def test_the_output_is_the_commands_own_also_behind_make(project, runner):
    start, work, command = RED, FIX, "pytest"
    if case := FIXES.get(runner):
        project.use(runner)
        start, work, command = case.start, case.work, case.command
    project.set(RUST_TEST_THREADS=1)
    shop.begin(
        project, {**start, "Makefile": f".PHONY: test\ntest:\n\t{command}\n"}, run="make test"
    )
    assert shop.play(project, shop.writes(work, start)).proof.fixed == 1
    said = project.records(looppool.records.SpawnFinished)[-1].result.output
    assert steady(said) == steady(shop.run(project, "make test"))


def test_the_users_own_junit_is_still_written(project):
    shop.begin(project, run="pytest --junitxml=build/mine.xml")
    assert shop.play(project, shop.writes(FIX)).proof.grade == "proved"
    assert project.read("build/mine.xml").count("<testcase") == 6


def test_a_pytest_that_a_test_starts_is_not_counted(project):
    inner = (
        "import subprocess\n\ndef test_inner():\n    assert subprocess.call(['pytest', 'x.py'])\n"
    )
    files = {**RED, "tests/test_inner.py": inner, "x.py": "def test_x():\n    assert False\n"}
    shop.begin(project, files)
    proof = shop.play(project, shop.writes(FIX)).proof
    assert (proof.grade, proof.kept) == ("proved", 6)


def test_a_command_that_names_a_reporter_of_nodes_still_works(project):
    project.use("node")
    case = FIXES["node"]
    shop.begin(project, case.start, run="node --test --test-reporter=dot")
    assert shop.play(project, shop.writes(case.work, case.start)).proof.grade == "proved"


class Tap:
    """A plugin that teaches the proof a test runner."""

    @looppool.hookimpl
    def looppool_before_tests(self, command):
        command.env["TAP"] = str(command.folder / "tap")

    @looppool.hookimpl
    def looppool_test_results(self, command):
        for line in (command.folder / "tap").read_text().splitlines():
            word, name = line.split()
            yield looppool.TestResult(name, "passed" if word == "ok" else "failed")


def test_a_plugin_adds_a_runner(project):
    command = "echo ok a > $TAP; test -f done && echo ok b >> $TAP || { echo no b >> $TAP; false; }"
    shop.begin(project, {}, run=command)
    proof = shop.play(project, shop.writes({"done": ""}), plugins=[Tap()]).proof
    assert (proof.grade, proof.kept, proof.fixed) == ("proved", 1, 1)


class NoPrints:
    """A plugin that adds a check of its own."""

    @looppool.hookimpl
    def looppool_prove(self, claim):
        paths = [path for path in claim.changed if b"print(" in (claim.after(path) or b"")]
        found = [looppool.Objection(p, "These print:", "Use logging.", files=(p,)) for p in paths]
        return looppool.Findings(objections=tuple(found), notes=("Looked for prints.",))


def test_a_plugins_objection_is_told_disputed_and_approved_as_any_other(project):
    shop.begin(project)
    paused = shop.play(project, shop.writes(FIX | {"a.py": "print(1)\n"}), plugins=[NoPrints()])
    assert "These print:\n- a.py\nUse logging." in project.prompts("worker")[1]
    assert "+print(1)" in paused.reason
    (result,) = project.resume(approve=True, replies={}, plugins=[NoPrints()]).plays
    assert result.proof.grade == "checked" and "Looked for prints." in result.proof.notes


def test_a_check_that_crashes_completes_nothing(project):
    class Broken:
        @looppool.hookimpl
        def looppool_prove(self):
            raise RuntimeError("no luck")

    shop.begin(project)
    result = shop.play(project, shop.writes(FIX), plugins=[Broken()])
    assert result.outcome == "failed" and "no luck" in result.reason


def package(script):
    return {"package.json": json.dumps({"scripts": {"test": script}}, indent=2)}


@pytest.mark.parametrize(
    ("files", "programs", "command"),
    [
        ({"tests/unit/test_a.py": ""}, "pytest", "pytest"),
        ({"pytest.ini": "", "uv.lock": 'name = "pytest"'}, "pytest uv", "uv run pytest"),
        ({"pytest.ini": "", "uv.lock": 'name = "pytest"'}, "pytest", "pytest"),
        ({"pytest.ini": "", ".venv/bin/pytest": "#!/bin/sh\n"}, "pytest", ".venv/bin/pytest"),
        ({"pytest.ini": ""}, "", ""),
        ({"pyproject.toml": "", ".venv/lib/test_a.py": ""}, "pytest", ""),
        (package("jest"), "npm", "npm test"),
        (package("jest --watch"), "npm", ""),
        (package('echo "Error: no test specified" && exit 1'), "npm", ""),
        ({"Cargo.toml": ""}, "cargo", "cargo test"),
        ({"go.mod": ""}, "go", "go test ./..."),
        ({"Makefile": "all:\n\ntest: all\n"}, "make", "make test"),
        ({"Makefile": "test := 1\n"}, "make", ""),
    ],
)
def test_find_tests_gives_a_command_that_can_be_started(project, files, programs, command):
    write_files(project.home / "bin", dict.fromkeys(programs.split(), "#!/bin/sh\n"))
    write_files(project.path, files)
    project.set(PATH=project.home / "bin")
    playbook = "start: {to: complete, message: '<{{ find_tests() }}>'}\nroles: {a: {run: a}}\n"
    assert project.play(playbook).reason == f"<{command}>"


@pytest.mark.parametrize(("is_own", "command"), [(True, ".venv/bin/pytest"), (False, "pytest")])
def test_an_active_environment_is_not_preferred_if_it_is_only_looppools(
    project, monkeypatch, is_own, command
):
    active, script = project.home / "active", "#!/bin/sh\n"
    write_files(active, {"pyvenv.cfg": ""})
    write_files(active / "bin", dict.fromkeys(["python", "python3", "pytest"], script))
    write_files(project.path, {"pytest.ini": "", ".venv/bin/pytest": script})
    project.set(PATH=active / "bin", VIRTUAL_ENV=active)
    if is_own:
        monkeypatch.setattr("sys.prefix", str(active))
    playbook = "start: {to: complete, message: '{{ find_tests() }}'}\nroles: {a: {run: a}}\n"
    assert project.play(playbook).reason == command


def test_deleting_every_test_does_not_turn_the_proof_off(project):
    write_files(project.path, {name: RED[name] for name in RED if name != "Makefile"})
    project.commit()
    gone = dict.fromkeys([TESTS, "tests/test_package.py", "pyproject.toml"])
    replies = {"worker": shop.writes(gone), "supervisor": "[COMPLETE]"}
    result = project.play("supervise", "Go", replies=replies, set={"budget.iterations": 2})
    assert result.outcome != "completed" and "gives none now" in shop.objections(project)[0]


def test_supervise_finds_the_tests_and_shows_the_supervisor_what_the_proof_found(project):
    shop.begin(project)
    replies = {"worker": shop.writes(DELETION), "supervisor": "[COMPLETE]"}
    assert project.play("supervise", "Go", replies=replies).outcome == "paused"
    assert f"It objected to {shop.DISCOUNT}" in project.prompts("supervisor")[1]
