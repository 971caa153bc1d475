"""Kills between the steps by which a worktree or a clean copy is put away and taken up again."""

import pytest

from tests.support.kills import at_record, killed_by
from tests.support.pool import agent, files, kept, playbook


def nothing_is_left(project):
    return not [*project.worktrees.iterdir(), *project.path.glob(".git/worktrees/*")]


def two_agents(project, first="touch first", merge=True):
    """A playbook whose budget ends it between its two agents."""
    roles = {"first": agent(first, next="second"), "second": agent("touch second")}
    playbook(project, roles, merge=merge, budget={"spawns": 1})


MORE = ("--set", "budget.spawns=2")
AFTER_THE_COMMIT = "after(Git, 'commit', lambda *_: die())"


@pytest.mark.parametrize(
    "moment",
    [AFTER_THE_COMMIT, at_record("Committed"), "resume"],
    ids=["commit", "record", "resume"],
)
def test_an_unfinished_commit_is_taken_back_whenever_the_kill_came(project, moment):
    two_agents(project)
    if moment == "resume":
        assert project.cli("play", "p.yml", "Do it").code == 3
        killed_by(project, at_record("Branched"), "resume")
    else:
        killed_by(project, moment, "play", "p.yml", "Do it")

    assert project.cli("resume", *MORE).code == 0

    assert project.git("log", "--format=%s").split("\n") == ["Do it", "Work"]
    assert files(project) == {"first", "second"}


def test_the_commit_that_a_play_began_from_is_never_taken_back(project):
    two_agents(project, first="true")
    project.commit("p: completed")  # an earlier release wrote such messages
    assert project.cli("play", "p.yml").code == 3
    start = project.git("rev-parse", "HEAD")
    assert project.cli("resume", *MORE).code == 0
    assert project.git("log", "-1", "--format=%P") == start


@pytest.mark.parametrize("spawns", [1, 2])
def test_a_file_that_was_half_saved_does_not_replace_the_whole_one(project, spawns):
    project.write(".gitignore", "data\n")
    two_agents(project, first="echo whole > data", merge=False)
    halfway = "after(shutil, 'copy2', lambda _, to: '/kept/' in to and (os.truncate(to, 2), die()))"
    killed_by(project, halfway, "play", "p.yml", "--set", f"budget.spawns={spawns}")
    assert project.cli("resume", *MORE).code == 0
    assert kept(project) == {"data": "whole\n"}


@pytest.mark.parametrize(
    "moment",
    [
        "after(os, 'unlink', lambda path: path == 'gitdir' and die())",
        "after(pathlib.Path, 'rename', lambda path, _: '/_clean-' in path and die())",
    ],
    ids=["git's folder", "the clean copy"],
)
def test_a_kill_while_a_copy_is_deleted_leaves_nothing_after_the_resume(project, moment):
    playbook(project, "touch work", merge=True, verify="true")
    killed_by(project, moment, "play", "p.yml")
    assert project.cli("resume").code == 0
    assert files(project) == {"work"} and nothing_is_left(project)


def test_a_conflict_in_a_killed_runners_clean_copy_is_not_taken_for_an_edit(project):
    project.write("app", "")
    work = "git reset -q --hard $(git rev-list --max-parents=0 HEAD); echo {{ item }} > app"
    playbook(project, work, merge=True, verify="true", matrix={"item": ["a", "b"]})
    in_b = "after(looppool.runner.merge.Merger, '_hindrance', lambda *_: die())"
    killed_by(project, f"import looppool.runner.merge\n{in_b}", "play", "p.yml")
    assert "conflict with main in app" in project.cli("resume").err
    assert kept(project) == {} and nothing_is_left(project)
