"""When `looppool undo` refuses to move a branch."""

import pytest

import looppool
from looppool import UsageError
from looppool.morning.branches import Branches
from tests.support.pool import files, playbook


@pytest.fixture
def merged(project):
    playbook(project, "touch new", merge="squash")
    project.play("p.yml")


def refuses(why, **options):
    with pytest.raises(UsageError, match=why):
        looppool.undo(**options)
    assert not looppool.open_run().result().plays[0].undone


def test_it_does_not_revert_a_file_that_it_was_asked_to_spare(project, merged):
    refuses("--spare is for your own folder", spare=["new"])
    assert files(project) == {"new"}


def test_it_does_not_move_a_branch_from_under_another_worktree(project, merged):
    project.git("switch", "-qc", "other")
    project.git("worktree", "add", "-q", "../second", "main")
    refuses("main was left as it is")
    assert files(project, "main") == {"new"}


def test_it_does_not_move_a_branch_that_the_user_has_just_moved(project, merged, monkeypatch):
    def after_a_commit(*args, advance=Branches._advance):
        project.commit("Mine")
        advance(*args)

    monkeypatch.setattr(Branches, "_advance", after_a_commit)
    refuses("it moved meanwhile")
    assert project.git("log", "-1", "--format=%s") == "Mine"


def test_it_does_not_call_work_undone_whose_commits_it_cannot_find(project, merged):
    project.git("commit", "--amend", "-qm", "Reworded")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("update-ref", "-d", "ORIG_HEAD")
    project.git("prune")
    refuses("are gone")


@pytest.mark.parametrize("users", ["- [-] a\n", None], ids=["box", "deleted"])
def test_it_does_not_overrule_a_later_change_of_the_tasks_own_box(project, users):
    todo = project.write("TODO.md", "- [ ] a\n")
    axis = {"glob": "TODO.md", "checklist": True, "tasks": True}
    playbook(project, "touch new", merge="squash", matrix={"t": axis})
    project.play("p.yml")
    if users:
        todo.write_text(users)
    else:
        todo.unlink()
    project.commit("Mine")
    refuses("change the same lines")
