"""A play's branch and worktree, when an agent or `setup` has been at them."""

from pathlib import Path

import pytest

import looppool
from tests.support.pool import (
    GIT,
    agent,
    files,
    kept,
    kill_once,
    killed,
    playbook,
    warnings,
    worktree,
)


def test_work_on_a_branch_of_the_agents_own_is_committed_to_the_plays(project):
    work = f"git switch -qc mine; touch early; git add .; {GIT} commit -qm Early; touch late"
    playbook(project, work, merge=False)
    (play,) = project.play("p.yml").plays
    assert files(project, play.branch) == {"early", "late"} and files(project, "mine") == {"early"}
    assert project.git("rev-parse", f"{play.branch}~") == project.git("rev-parse", "mine")


def test_a_worktree_that_setup_has_made_a_repository_is_not_deleted_by_a_resume(project):
    playbook(project, "true", setup="rm .git; git init -q; false")
    project.play("p.yml")
    (mine := worktree(project) / "mine").touch()
    assert "no longer a worktree" in project.resume().reason and mine.exists()


def test_the_branch_keeps_the_commits_that_an_agent_has_walked_away_from(project):
    work = f"touch early; git add .; {GIT} commit -qm Early; git checkout -q HEAD~; touch late"
    playbook(project, work, merge=True)
    (play,) = project.play("p.yml").plays
    assert play.outcome == "failed" and "left its branch" in play.reason
    assert files(project, play.branch) == {"early"} and (worktree(project) / "late").exists()


def test_what_setup_changed_gives_way_to_the_work_that_was_merged_meanwhile(project):
    for name in ("app", "lock"):
        project.write(name, "base\n")
    theirs = f"cd $LOOPPOOL_PROJECT; echo theirs | tee app lock; {GIT} commit -qam Theirs"
    work = f"if grep -q base app; then echo ours > app; {theirs}; else echo both > app; fi"
    keys = {"merge": True, "on_conflict": "work", "setup": "echo setup > lock"}
    playbook(project, {"work": agent(work)}, **keys)
    assert project.play("p.yml").outcome == "completed"
    assert (project.read("app"), project.read("lock")) == ("both\n", "theirs\n")


def reverting(project, first, then, **keys):
    """Play a command whose work is reverted, and then another."""
    roles = {"first": {"run": first, "pass": {"files": "revert", "to": "then"}}, "then": then}
    playbook(project, roles, merge=True, **keys)
    return project.play("p.yml")


def test_a_revert_follows_no_link_out_of_the_worktree(project):
    project.write("folder/file", "base\n")
    project.commit()
    project.write(".gitignore", "folder\n")  # so the link is no change that is itself reverted
    mine = project.write("../home/outside/file", "mine\n")
    result = reverting(project, "rm -r folder; ln -s $HOME/outside folder", "cat folder/file")
    assert (result.reason, mine.read_text()) == ("base", "mine\n")


def test_a_file_that_a_revert_has_no_copy_of_comes_from_git_or_is_named_and_left(project):
    project.write("tracked", "committed\n")
    large = "head -c 9000000 /dev/zero | tee tracked > loose"
    result = reverting(
        project, "echo changed | tee tracked loose", "cat tracked loose", setup=large
    )
    assert result.reason == "committed\nchanged"
    assert "no copy was kept of loose," in warnings(project)


def test_a_revert_spares_what_setup_made_when_git_comes_to_see_it(project):
    project.write(".gitignore", "made\n")
    assert reverting(project, "rm .gitignore", "cat made", setup="echo 1 > made").reason == "1"
    assert not looppool.diff().content


def test_the_files_of_a_worktree_that_was_left_on_another_branch_are_kept(project):
    playbook(project, "touch work", verify=kill_once("k"), merge=True)
    killed(project, "play", "p.yml")
    project.git("-C", worktree(project), "switch", "-qc", "mine")
    (worktree(project) / "notes").write_text("mine")
    assert project.resume().outcome == "completed" and kept(project) == {"notes": "mine"}


def test_an_edit_in_a_killed_runners_clean_copy_stays_if_no_play_needs_that_copy(project):
    playbook(project, "touch work", verify=f"pwd > $HOME/at; {kill_once('k')}")
    killed(project, "play", "p.yml")
    (mine := Path(project.read("../home/at").strip(), "work")).write_text("mine")
    assert project.resume(set={"workspace.verify": None}).outcome == "completed"
    assert mine.read_text() == "mine"


def test_a_tracked_file_is_not_replaced_by_the_checkouts_untracked_one(project):
    project.write("settings", "committed")
    playbook(project, "cat settings", copy=["settings"])
    project.git("rm", "-q", "--cached", "settings")
    project.write("settings", "mine")
    assert project.play("p.yml").reason == "committed"


def test_git_does_not_reach_the_checkout_from_a_worktree_inside_it_that_lost_its_link(
    project, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(project.path))  # so worktrees go in .looppool/
    keys = {"verify": "rm $(cat $HOME/at)/.git", "publish": "true", "merge": "squash"}
    playbook(project, "pwd > $HOME/at; touch work", **keys)
    project.play("p.yml")
    assert project.git("branch", "--show-current") == "main" and files(project) == {"work"}


def test_a_kept_link_comes_back_in_the_place_of_what_setup_has_made_again(project):
    project.write(".gitignore", "made\n")
    work = {"run": "test -L made || { ln -sf p.yml made; false; }", "fail": "pause"}
    playbook(project, {"work": work}, setup="echo setup > made", merge=True)
    assert project.play("p.yml").outcome == "paused"
    assert project.resume(set={"roles.work.run": "readlink made"}).reason == "p.yml"


@pytest.mark.parametrize("route", ["abort", {"files": "revert", "to": "complete"}], ids=str)
def test_a_worktree_that_became_a_repository_is_neither_committed_in_nor_reverted(project, route):
    work = {"run": "rm .git; git init -q; touch work", "pass": route, "fail": "complete"}
    playbook(project, {"work": work}, merge=True)
    assert "no longer a worktree" in project.play("p.yml").reason
    assert "?? work" in project.git("-C", worktree(project), "status", "--porcelain")
