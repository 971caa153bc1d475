"""The proof's command is tried before any agent is paid."""

import pytest

from looppool.workspace.git import Git
from tests.proof import shop
from tests.proof.python_cases import CONFTEST, FIX, GREEN, RED
from tests.support.pool import branches

POOL = {"matrix": {"n": [1, 2]}, "workspace": {"merge": False}}
NEEDS_ENV = {**GREEN, ".env": "KEY=1", CONFTEST: "open('.env').close()\n"}


def paused_reason(project, **options):
    result = project.play("p.yml", replies={"worker": "Done."}, **options)
    assert result.outcome == "paused" and not any(play.path for play in result.plays)
    assert branches(project) == ["main"]
    return result.plays[0].reason


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("pytets -q", "pytets: "),
        ("pytest tset", "not found: tset"),
        ("pytest --quite", "--quite"),
        ("python -m pytets", "No module named pytets"),
        ("make tset", "No rule to make target"),
    ],
)
def test_a_mistyped_command_costs_nothing(project, command, said):
    shop.begin(project, run=command, **POOL)
    reason = paused_reason(project, workers=2)
    assert "cannot run in a fresh worktree" in reason and said in reason


def test_a_mistyped_program_costs_nothing_in_the_checkout_either(project):
    shop.begin(project, run="{{ command | unquoted }}", vars={"command": "pytets -q"})
    reason = paused_reason(project)
    assert "there is no program pytets" in reason and "--set 'vars.command=COMMAND'" in reason
    result = project.resume(set={"vars.command": "pytest -q"}, replies={"worker": shop.writes(FIX)})
    assert result.plays[0].proof.grade == "proved"


def test_a_pytest_that_cannot_import_the_project_costs_nothing(project):
    files = {path.replace("shop/", "lib/shop/"): text for path, text in RED.items()}
    shop.begin(project, files, **POOL)
    assert "cannot import the project's own shop" in paused_reason(project)


def test_a_command_that_passes_only_in_the_checkout_is_explained_and_can_be_mended(project):
    shop.begin(project, NEEDS_ENV, **POOL)
    reason = paused_reason(project)
    assert "passes in your checkout" in reason and "'.env'" in reason and "workspace.copy" in reason
    result = project.resume(set={"workspace.copy": [".env"]}, replies={"worker": "Done."})
    assert [play.outcome for play in result.plays] == ["completed"] * 2


def test_tests_that_are_blind_to_the_worktree_are_found_out(project):
    elsewhere = f"import sys\nsys.path.insert(0, {str(project.path)!r})\nimport shop\n"
    shop.begin(project, {**GREEN, CONFTEST: elsewhere}, **POOL)
    assert "even with a syntax error in every source file" in paused_reason(project)
    result = project.resume(approve=True, replies={"worker": "Done."})
    assert [play.outcome for play in result.plays] == ["completed"] * 2


def test_tests_that_fail_in_both_places_are_the_work_to_be_done(project):
    shop.begin(project, RED, **POOL)
    assert project.play("p.yml", replies={"worker": shop.writes(FIX)}).outcome == "completed"


def test_the_trial_does_not_start_git_for_each_source_file(project, monkeypatch):
    shop.begin(project, GREEN | {f"shop/part_{n}.py": "A = 1\n" for n in range(20)}, **POOL)
    asked, blobs = [], Git.blobs
    monkeypatch.setattr(Git, "blobs", lambda git, ids: asked.extend(ids) or blobs(git, ids))
    assert project.play("p.yml", replies={"worker": "Done."}).outcome == "completed"
    assert asked and sum("part_" in name for name in asked) <= 1
