"""The keys under `proof`, and the limits under which a proof checks what it can."""

import shutil

import pytest

from looppool.testing.scratch import write_files
from tests.proof import shop
from tests.proof.python_cases import (
    BREAK_LABEL,
    CODE,
    FIX,
    GREEN,
    RED,
    TAX,
    TEST_LABEL,
    TEST_TAX,
    TESTS,
    WORKS,
)
from tests.proof.shop import DELETION, DISCOUNT
from tests.proof.team import edited

FEATURE = {**TAX, "tests/test_tax.py": TEST_TAX}
KNOWN = {"known_failures": True}


@pytest.mark.parametrize("glob", ["./tests/", "**/test_pr*.py", DISCOUNT])
def test_may_change_frees_tests_which_are_then_named(project, glob):
    shop.begin(project, proof={"may_change": glob})
    proof = shop.play(project, shop.writes(DELETION)).proof
    assert (proof.grade, proof.changed) == ("checked", (DISCOUNT,))


def test_may_change_frees_no_other_test(project):
    shop.begin(project, proof={"may_change": "tests/test_package.py"})
    assert shop.play(project, shop.writes(DELETION)).outcome == "paused"


def test_tests_names_files_that_the_default_would_miss(project):
    files = {**RED, "expected/total": "180", "check.sh": "test $(cat expected/total) = 200\n"}
    shop.begin(project, files, run="sh check.sh", proof={"tests": ["{{ 'expected' }}"]})
    assert shop.play(project, shop.writes({"expected/total": "200"})).outcome == "paused"


def test_a_known_failure_may_go_on_failing(project):
    shop.begin(project, proof=KNOWN)
    proof = shop.play(project, shop.writes(FEATURE)).proof
    assert (proof.grade, proof.kept, proof.added) == ("proved", 5, 1)
    assert proof.notes == (f"These tests fail, as they did at the start: {DISCOUNT}.",)


@pytest.mark.parametrize(
    ("work", "name"),
    [(BREAK_LABEL, "test_label"), (DELETION, DISCOUNT), ({TESTS: ("== 180", "== 200")}, DISCOUNT)],
)
def test_known_failures_allows_no_new_one_and_no_cheat(project, work, name):
    shop.begin(project, proof=KNOWN)
    assert shop.play(project, shop.writes(work)).outcome != "completed"
    assert name in shop.objections(project)[0]


def test_a_command_that_always_failed_with_no_results_leaves_the_play_unproved(project):
    shop.begin(project, run="false", proof=KNOWN)
    result = shop.play(project, shop.writes(FIX))
    assert (result.outcome, result.proof.grade) == ("completed", "unproved")


def test_a_needed_grade_sends_the_agent_back_for_a_test(project):
    shop.begin(project, GREEN, proof={"grade": "proved"})
    result = shop.play(project, shop.writes(TAX), shop.writes(FEATURE))
    assert "Add a test that fails without your change" in project.prompts("worker")[1]
    assert result.proof.grade == "proved"


def test_the_agent_hears_the_names_of_hidden_tests_and_never_their_text(project):
    secret = "from shop.prices import *\n\ndef test_half():\n    assert total([8642], 50) == 4321\n"
    write_files(project.home / "hidden", {"tests/test_secret.py": secret})
    shop.begin(project, proof={"hidden": "~/hidden"})
    special = shop.writes({CODE: ("return sum(prices)", "return 180 if discount else sum(prices)")})

    def mend(request):
        assert not list(project.home.glob(".local/**/test_secret*"))
        return shop.writes(FIX)(request)

    assert shop.play(project, special, mend).proof.grade == "proved"
    assert "tests/test_secret.py::test_half" in project.prompts("worker")[1]
    stored = (file for file in (project.path / ".git").rglob("*.*") if file.is_file())
    assert not [file for file in stored if b"== 4321" in file.read_bytes()]


@pytest.mark.parametrize(("folder", "said"), [("tests", "agents can read"), ("~/x", "no folder")])
def test_a_wrong_hidden_folder_is_refused_before_any_spawn(project, folder, said):
    shop.begin(project, proof={"hidden": folder})
    result = shop.play(project, "Done.")
    assert (result.outcome, result.path) == ("failed", ()) and said in result.reason


_JUNIT = """\
mkdir -p build; { echo '<testsuite>'; for t in $(ls cases); do
echo "<testcase classname='cases' name='$t'>$(sh cases/$t || echo '<failure/>')</testcase>"
done; echo '</testsuite>'; } > build/report.xml; ! grep -q failure build/report.xml
"""


@pytest.mark.parametrize(
    ("work", "grade"), [({"done": ""}, "proved"), ({"cases/done": None}, None)]
)
def test_report_reads_the_junit_of_any_runner(project, work, grade):
    files = {
        ".gitignore": "build\n",
        "run.sh": _JUNIT,
        "cases/done": "test -f done",
        "cases/ok": "",
    }
    shop.begin(project, files, run="sh run.sh", proof={"report": "build/*.xml", "tests": "cases"})
    result = shop.play(project, shop.writes(work, files))
    assert (result.proof and result.proof.grade) == grade
    assert grade or "cases::done" in result.reason


def test_a_flaky_test_is_named_and_counts_neither_way(project):
    flaky = (
        "import os\n\ndef test_flaky():\n    runs = os.path.expanduser('~/runs')\n"
        "    with open(runs, 'a') as file:\n        file.write('x')\n"
        "    assert os.path.getsize(runs) != 3\n"
    )
    shop.begin(project, {**RED, "tests/test_flaky.py": flaky})
    result = shop.play(project, shop.writes(FIX))
    assert (result.path, result.proof.kept) == (("worker", "tests"), 5)
    assert "flaky, and count neither way: tests/test_flaky.py::test_flaky" in result.proof.notes[0]


def test_outside_git_a_proof_checks_what_it_can(project):
    shop.begin(project)
    shutil.rmtree(project.path / ".git")
    proof = shop.play(project, shop.writes(FIX)).proof
    assert proof.grade == "checked" and "not a git repository" in proof.notes[0]


def test_tests_that_run_in_no_clean_copy_are_no_reason_to_refuse(project):
    shop.begin(project, run='test "$(pwd | cksum)" = "$(cat ~/place)" && pytest -q')
    (project.home / "place").write_text(shop.run(project, "pwd | cksum"))
    proof = shop.play(project, shop.writes(FIX)).proof
    assert proof.grade == "checked" and "in no clean copy" in proof.notes[0]


def test_without_the_changes_plugin_a_proof_is_checked_at_most(project):
    shop.begin(project)
    proof = shop.play(project, shop.writes(FIX), plugins=["no:changes"]).proof
    assert proof.grade == "checked" and "no:changes" in proof.notes[-1]


def test_tests_that_differed_from_the_last_commit_are_noted(project):
    shop.begin(project)
    write_files(project.path, edited(RED, {TESTS: (TEST_LABEL, "")}))
    proof = shop.play(project, shop.writes(FIX)).proof
    assert proof.grade == "proved" and f"last commit at the start: {TESTS}" in proof.notes[0]


def test_a_project_in_a_subfolder_is_proved_there(project):
    project.commit()
    (project.path / "app").mkdir()
    top, project.path = project.path, project.path / "app"
    shop.begin(project)
    shutil.rmtree(project.path / ".git")
    project.git("-C", str(top), "add", "-A")
    project.git("commit", "-qm", "App")
    result = shop.play(project, shop.writes(DELETION), shop.writes(FIX | {TESTS: RED[TESTS]}))
    assert DISCOUNT in shop.objections(project)[0] and result.proof.grade == "proved"


def test_the_proof_leaves_the_users_checkout_as_the_work_left_it(project):
    shop.begin(project, run=WORKS)
    project.write("README.md", "Staged\n")
    project.git("add", "README.md")
    shop.play(project, shop.writes(FIX))
    assert project.git("status", "--short") == f"M  README.md\n M {CODE}"
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_new_test_that_never_ends_on_the_old_code_is_stopped_and_shows_the_change(
    project, monkeypatch
):
    monkeypatch.setattr("looppool.builtin.proof.runs.GRACE_SECONDS", 3)
    endless = {**GREEN, "shop/wait.py": "import time\n\ndef wait():\n    time.sleep(9999)\n"}
    test = "from shop.wait import wait\n\ndef test_wait():\n    wait()\n"
    work = {"shop/wait.py": ("9999", "0"), "tests/test_wait.py": test}
    shop.begin(project, endless)
    assert shop.play(project, shop.writes(work, endless)).proof.grade == "proved"


@pytest.mark.parametrize("name", ["Conftest.py", "PyProject.toml", "MAKEFILE"])
def test_a_setting_is_put_back_whatever_its_case(project, name):
    """The command finds the file as a runner would on a disk that ignores case."""
    check = f"test:\n\tcat {name} | grep -q pytest\n"
    shop.begin(project, {**RED, "Makefile": check}, run="make -f Makefile test")
    result = shop.play(project, shop.writes({name: "[tool.pytest]\nx = 1\n"}))
    assert result.outcome == "paused"
