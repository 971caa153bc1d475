"""What the agent is told, what a person is asked, and what survives a kill."""

import pytest

from tests.proof import shop
from tests.proof.python_cases import CODE, FIX, GREEN, RED, TESTS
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


def test_a_command_that_fails_is_never_a_question_and_costs_no_further_run(project):
    shop.begin(project)
    result = shop.play(project, shop.writes({"a": ""}), plugins=[runs := shop.Runs()])
    assert (result.outcome, runs.count) == ("exhausted", 0)


def test_the_plays_of_a_pool_share_the_results_of_their_start(project):
    shop.begin(project, matrix={"n": [1, 2, 3]}, workspace={"merge": False})
    result = project.play("p.yml", replies={"worker": MENDED}, plugins=[runs := shop.Runs()])
    assert [play.proof.grade for play in result.plays] == ["proved"] * 3
    assert runs.count == 2


@pytest.mark.parametrize(
    "workspace", [{}, {"workspace": {"merge": True}}], ids=["checkout", "pool"]
)
@pytest.mark.parametrize("run", [1, 2, 3, 4])
def test_after_a_kill_only_the_run_that_was_cut_off_is_made_again(project, workspace, run):
    work = FIX | {TESTS: ("", "\n\ndef test_free():\n    assert total([5], 100) == 0\n")}
    for name in (CODE, TESTS):
        (project.home / name.replace("/", "-")).write_text(edited(RED, work)[name])
    worker = pool.agent(f"for f in {CODE} {TESTS}; do cp ~/$(echo $f | tr / -) $f; done; echo Done")
    count = f"cat {CODE} {TESTS} | cksum >> ~/runs"
    kill = f"test $(wc -l < ~/runs) != {run} || {{ {pool.kill_once('killed')}; }}"
    roles = {"worker": {**worker, "next": "complete"}}
    shop.begin(project, run=f"{count}; {kill}; pytest -q", roles=roles, **workspace)

    pool.killed(project, "play", "p.yml")
    done = project.cli("resume", "--json")

    proof = done.play["proof"]
    assert [proof[key] for key in ("grade", "kept", "fixed", "added")] == ["proved", 5, 1, 1]
    runs = (project.home / "runs").read_text().splitlines()
    in_checkout = bool(workspace)  # the trial looks there, since the tests fail at the start
    assert (len(runs), len(set(runs))) == (5 + in_checkout, 4)
    assert project.read(CODE) == GREEN[CODE] and done.play["path"].count("worker") == 1
    assert (
        not list(project.worktrees.glob("*/*")) and project.git("worktree", "list").count("[") == 1
    )
