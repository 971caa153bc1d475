"""How a merge ends when the user, or git, has been at the branch meanwhile."""

from looppool import records
from tests.support.kills import at_record, killed_by
from tests.support.pool import GIT, agent, branches, files, playbook

USER_COMMITS = f"cd $LOOPPOOL_PROJECT; {GIT} commit -qm Mine --allow-empty"


def test_a_branch_that_the_user_has_merged_by_hand_counts_as_merged(project):
    playbook(project, "touch new", merge=True, verify="false")
    project.git("merge", project.play("p.yml").plays[0].branch)
    project.commit("Mine")
    (play,) = project.resume(set={"workspace.verify": "true"}).plays
    assert play.merged and not play.changed_nothing and branches(project) == ["main"]
    assert project.git("log", "-1", "--format=%s") == "Mine"


def test_a_merge_that_git_has_collected_since_the_kill_is_made_again(project):
    playbook(project, f"touch new; {USER_COMMITS}", merge=True)
    killed_by(project, at_record("Verified"), "play", "p.yml")
    for clean_copy in project.worktrees.glob("*/_clean-*"):
        project.git("worktree", "remove", "--force", clean_copy)
    project.git("prune")
    assert project.resume().plays[0].merged and "new" in files(project)


def test_a_branch_that_never_stands_still_is_not_merged_into(project, monkeypatch):
    monkeypatch.setattr("looppool.runner.merge._MERGE_ATTEMPTS", 2)
    playbook(project, "touch new", merge=True, verify=USER_COMMITS)
    (play,) = project.play("p.yml").plays
    assert "main kept moving" in play.reason and not files(project)
    assert files(project, play.branch) == {"new"}


def test_a_merge_that_git_refuses_is_not_taken_for_a_conflict(project):
    unrelated = f"{GIT} commit-tree -m Unrelated HEAD^{{tree}}"
    playbook(project, f"git reset -q --hard $({unrelated}); touch new", merge=True)
    (play,) = project.play("p.yml").plays
    assert "unrelated histories" in play.reason and files(project, play.branch) == {"new"}


def test_a_play_that_is_not_merged_is_still_told_of_an_ignored_file_that_it_needs(project):
    project.write(".gitignore", "needed\n")
    work = agent("if test -f needed; then rm .gitignore; else touch needed; fi")
    playbook(project, {"work": work | {"permissions": "edit"}}, verify="test -f needed")
    (play,) = project.play("p.yml").plays
    assert "passes only with needed" in project.records(records.HandedBack)[0].reason
    assert play.outcome == "completed" and "needed" in files(project, play.branch)
