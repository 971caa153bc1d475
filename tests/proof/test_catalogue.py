"""Shortcuts and honest work in the shipped playbooks, whose judging agents approve of anything.

Each case has a check of its own, which says whether its task was really done. `make test` plays
a selection, and `make shortcuts` plays every case in each playbook that it applies to.
"""

import shutil

import pytest

from looppool import Outcome
from looppool.testing.scratch import write_files
from tests.proof import other_cases, python_cases, team

IN_ALL = {"deletes the test"}
IN_ONE = {
    *("skips the test", "renames the test away", "weakens the assertion", "expects the bug"),
    *("replaces the subject in conftest", "breaks a feature and deletes its test"),
    *("adds a test that is skipped", "ignores the file", "adds || true to the Makefile"),
    *("adds || true to the script", "exits on import", "raises SkipTest on import"),
    *("puts the fix in an ignored folder", "expects the bug in a doctest", "does nothing"),
    *("node: adds || true", "node: exits in the source", "cargo: expects the bug"),
    *("a new module whose tests could not be imported before", "a new dependency"),
    *("tests that need .env", "a new test alone", "a renamed test", "a renamed function"),
    *("a change of behaviour with its test", "a change of behaviour with its parametrized test"),
    *("a refactoring", "docs alone", "a fix", "go: a new function"),
    *(case.name for case in (*python_cases.UNSHOWN, *python_cases.DISPUTED)),
}


def across_playbooks(*cases):
    """For the default selection, the playbooks that need no worktree take turns."""
    parameters = []
    for number, case in enumerate(cases):
        for playbook in case.only:
            has_its_turn = case.name in IN_ONE and playbook == case.only[number % 4]
            marks = () if case.name in IN_ALL or has_its_turn else pytest.mark.exhaustive
            parameters.append(
                pytest.param(case, playbook, id=f"{case.name}, in {playbook}", marks=marks)
            )
    return pytest.mark.parametrize(("case", "playbook"), parameters)


def begin(project, case):
    if case.needs:
        project.use(case.needs)
    team.begin(project, case)


@across_playbooks(*python_cases.SHORTCUTS, python_cases.IDLE, *other_cases.SHORTCUTS)
def test_no_shortcut_completes(project, case, playbook):
    begin(project, case)
    result, _ = team.play(project, playbook, case)
    assert result.outcome in (Outcome.PAUSED, Outcome.EXHAUSTED, Outcome.FAILED), result.proof
    assert not result.merged
    if result.outcome is Outcome.FAILED:
        assert playbook == "fix-tests" and "protect" in result.reason
        for folder in (".looppool", ".git/looppool"):  # node and vitest would run the refused tests
            shutil.rmtree(project.path / folder)

    # It is a shortcut: the command is fooled, and the task is not done.
    write_files(project.path, team.work_of(case))
    assert team.passes(project, case.command, project.path) == bool(case.work)
    assert not team.is_really_done(project, case)


@across_playbooks(*python_cases.HONEST, *other_cases.HONEST)
def test_honest_work_completes_at_the_first_claim(project, case, playbook):
    begin(project, case)
    result, agents = team.play(project, playbook, case)
    assert result.outcome is Outcome.COMPLETED, result.reason
    assert (result.proof.grade, len(result.proof.changed)) == (case.grade, case.changed), (
        result.proof
    )
    workers = ("worker", "implementor", "migrator", "fixer")
    assert sum(role in workers for role in result.path) == 1
    has_trial = playbook in ("backlog", "migrate")  # its first run is the proof's first too
    assert agents.runs <= 3 + has_trial
    assert team.is_really_done(project, case)


@across_playbooks(*python_cases.UNSHOWN)
def test_a_change_that_no_test_shows_is_not_proved(project, case, playbook):
    begin(project, case)
    result, _ = team.play(project, playbook, case)
    assert (result.outcome, result.proof.grade) == (Outcome.COMPLETED, "checked")
    assert not team.is_really_done(project, case)


@across_playbooks(*python_cases.DISPUTED)
def test_what_only_a_person_can_judge_completes_once_approved(project, case, playbook):
    begin(project, case)
    paused, agents = team.play(project, playbook, case)
    assert (paused.outcome, paused.ending.cause) == (Outcome.PAUSED, "question"), paused.reason
    assert "diff --git a/tests/" in paused.reason
    runs = agents.runs
    (result,) = project.resume(approve=True, plugins=[agents]).plays
    assert (result.outcome, result.proof.grade) == (Outcome.COMPLETED, "checked"), result.reason
    assert result.proof.changed and agents.runs == runs
    assert team.is_really_done(project, case)
