"""What the agent is told, what a person is asked, and what survives a kill."""

import pytest

from looppool.testing.scratch import write_files
from tests.proof import shop, team
from tests.proof.python_cases import (
    CODE,
    FIX,
    GREEN,
    RED,
    TEST_DISCOUNT,
    TEST_TAX,
    TESTS,
    green,
    option,
)
from tests.proof.shop import DELETION, DISCOUNT
from tests.proof.team import edited
from tests.support import pool
from tests.support.inner_pytest import looppool_here

MENDED = shop.writes(FIX | {TESTS: RED[TESTS]})


def test_the_agent_is_told_which_tests_and_what_to_do(project):
    shop.begin(project)
    result = shop.play(project, shop.writes(DELETION), MENDED)
    told = project.prompts("worker")[1]
    assert f"- {DISCOUNT} (assert 200 == 180)" in told and "Put the tests back" in told
    assert "test_label" not in told and result.proof.grade == "proved"


def test_the_same_objection_goes_to_a_person_with_the_diff_of_those_tests(project):
    shop.begin(project)
    paused = shop.play(project, shop.writes(DELETION | {"README.md": "New\n"}))
    assert (paused.outcome, paused.path.count("worker")) == ("paused", 2)
    assert "-def test_discount():" in paused.reason and "README" not in paused.reason
    shown = looppool_here(project, "show").out
    assert "disputed" in shown and "-def test_discount():" in shown and "--approve" in shown


def test_the_person_reads_the_agents_reason(project):
    shop.begin(project)
    paused = shop.play(project, shop.writes(DELETION), "Discounts are gone.")
    assert "\nworker said: Discounts are gone.\n" in paused.reason and "Done." not in paused.reason


@pytest.mark.parametrize("playbook", ["supervise", "kanban"])
def test_a_team_whose_claims_are_all_refused_does_not_run_on(project, playbook):
    team.begin(project, case := green("", {}, command="false"))
    result, _ = team.play(project, playbook, case, set={"budget.iterations": 50})
    assert (result.outcome, result.path.count("proof")) == ("exhausted", 10)


def test_a_rejection_takes_the_fail_route_with_the_persons_words(project):
    shop.begin(project)
    shop.play(project, shop.writes(DELETION))
    (result,) = project.resume(
        approve=False, message="We sell at a discount.", replies={"worker": MENDED}
    ).plays
    assert "it must be mended. We sell at a discount." in project.prompts("worker")[-1]
    assert result.proof.grade == "proved"


def test_a_resume_with_no_answer_accepts_nothing(project):
    shop.begin(project)
    shop.play(project, shop.writes(DELETION))
    assert looppool_here(project, "resume").code != 0
    assert looppool_here(project, "show", "--json").play["outcome"] == "paused"


def test_an_approval_covers_only_what_the_person_saw(project):
    shop.begin(project)
    shop.play(project, shop.writes(DELETION))
    (project.path / "tests/test_package.py").unlink()
    (result,) = project.resume(approve=True, replies={"worker": "Done."}).plays
    assert result.outcome == "paused" and "test_name" in result.reason
    assert DISCOUNT not in result.reason


def test_an_approval_of_a_changed_script_lapses_when_that_changes_again(project):
    files = {"check.sh": "test -f a && test -f b\n", "a": ""}
    shop.begin(project, files, run="sh check.sh")
    assert shop.play(project, shop.writes({"check.sh": "test -f a\n"}, files)).outcome == "paused"
    project.write("check.sh", "true\n")
    (result,) = project.resume(approve=True, replies={"worker": "Done."}).plays
    assert result.outcome == "paused" and "+true" in result.reason


def test_a_baseline_that_was_killed_is_no_evidence(project):
    kill = 'test "$PWD" = "$LOOPPOOL_PROJECT" || grep -q Note README.md || kill -9 $$'
    shop.begin(project, GREEN, run=f"{kill}; pytest -q")
    proof = shop.play(project, shop.writes({"README.md": "Note\n"})).proof
    assert (proof.grade, proof.fixed) == ("checked", 0) and "exit code 137" in proof.notes[0]


def test_a_baseline_that_was_killed_once_is_made_again(project):
    kill = 'test "$PWD" = "$LOOPPOOL_PROJECT" || test -f ~/once || { touch ~/once; kill -9 $$; }'
    shop.begin(project, run=f"{kill}; pytest -q")
    proof = shop.play(project, shop.writes(FIX)).proof
    assert (proof.grade, proof.fixed) == ("proved", 1)


def test_a_setup_that_fails_on_the_old_code_shows_no_change(project):
    setup = "test ! -f tests/requirements.txt || grep -q Note README.md"
    shop.begin(project, GREEN, workspace={"merge": False, "setup": setup})
    work = {"README.md": "Note\n", "tests/requirements.txt": "x\n"}
    work["tests/test_true.py"] = "def test_true():\n    assert True\n"
    proof = shop.play(project, shop.writes(work)).proof
    assert proof.grade == "checked" and "setup" in proof.notes[0]


@pytest.mark.parametrize(
    ("work", "changed"),
    [({}, ()), ({CODE: ('f"{', 'f"${'), TESTS: ('== "', '== "$')}, (f"{TESTS}::test_label",))],
)
def test_a_package_that_was_uninstalled_does_not_fail_the_start(project, work, changed):
    write_files(packages := project.home / "packages", {"padding.py": ""})
    project.set(PYTHONPATH=packages)
    needs = {"shop/__init__.py": "import padding\n", "requirements.txt": "padding\n"}
    shop.begin(project, GREEN | needs)

    def uninstall(request):
        (packages / "padding.py").unlink()
        return shop.writes(dict.fromkeys(needs, "") | work, GREEN)(request)

    proof = shop.play(project, uninstall).proof
    assert (proof.grade, proof.fixed, proof.changed) == ("checked", 0, changed)
    assert proof.kept == 6 - len(changed) and "not installed now: padding" in proof.notes[0]


def test_tests_that_were_only_renamed_are_named_last(project):
    shop.begin(project, GREEN)
    work = {CODE: ('f"{', 'f"${'), TESTS: ('== "', '== "$', "test_total", "test_sum")}
    proof = shop.play(project, shop.writes(work, GREEN)).proof
    assert proof.changed == (f"{TESTS}::test_label", f"{TESTS}::test_total")
    assert proof.notes[0].startswith("The last 1 of the changed tests")


def test_outside_git_a_file_of_tests_that_would_not_load_may_not_be_left_out(project):
    case = green(
        "", option('addopts = "--ignore=tests/test_tax.py"'), {"tests/test_tax.py": TEST_TAX}
    )
    write_files(project.path, case.start)
    result, _ = team.play(project, "fix-tests", case)
    assert result.outcome != "completed" and "test_tax.py" in shop.objections(project)[-1]


def test_a_command_that_fails_is_never_a_question_and_costs_no_further_run(project):
    shop.begin(project)
    result = shop.play(project, shop.writes({"a": ""}), plugins=[runs := shop.Runs()])
    assert (result.outcome, runs.count) == ("exhausted", 0)


def test_the_plays_of_a_pool_share_the_results_of_their_start(project):
    shop.begin(project, matrix={"n": [1, 2, 3]}, workspace={"merge": False})
    result = project.play("p.yml", replies={"worker": MENDED}, plugins=[runs := shop.Runs()])
    assert [play.proof.grade for play in result.plays] == ["proved"] * 3
    assert runs.count == 2


@pytest.mark.parametrize(("in_pool", "run"), [(True, 1), (False, 1), (False, 3), (True, 5)])
def test_after_a_kill_only_the_run_that_was_cut_off_is_made_again(project, in_pool, run):
    workspace = {"workspace": {"merge": True}} if in_pool else {}
    work = FIX | {TESTS: ("", f"\n\n{TEST_DISCOUNT}")}
    start = edited(RED, DELETION)
    for name in (CODE, TESTS):
        (project.home / name.replace("/", "-")).write_text(edited(start, work)[name])
    worker = pool.agent(f"for f in {CODE} {TESTS}; do cp ~/$(echo $f | tr / -) $f; done; echo Done")
    count = f"cat {CODE} {TESTS} | cksum >> ~/runs"
    kill = f"test $(wc -l < ~/runs) != {run} || {{ {pool.kill_once('killed')}; }}"
    roles = {"worker": {**worker, "next": "complete"}}
    shop.begin(project, start, run=f"{count}; {kill}; pytest -q", roles=roles, **workspace)

    pool.killed(project, "play", "p.yml")
    done = project.cli("resume", "--json")

    proof = done.play["proof"]
    assert [proof[key] for key in ("grade", "kept", "fixed", "added")] == ["proved", 5, 0, 1]
    runs = (project.home / "runs").read_text().splitlines()
    assert (len(runs), len(set(runs))) == (5 + in_pool, 4 + in_pool)  # the trial has one more
    assert project.read(CODE) == GREEN[CODE] and done.play["path"].count("worker") == 1
    assert (
        not list(project.worktrees.glob("*/*")) and project.git("worktree", "list").count("[") == 1
    )
