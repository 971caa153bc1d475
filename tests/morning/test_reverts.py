"""Which branches `looppool undo` moves, and when it refuses to."""

import pytest

import looppool
from looppool import UsageError
from looppool.morning.branches import Branches
from tests.support.kills import killed_by
from tests.support.pool import GIT, before_fast_forward, branches, files, playbook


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


def test_a_revert_that_is_half_written_by_git_is_taken_back(project, monkeypatch):
    project.write("app", "base\n")
    playbook(project, "echo theirs > app", merge="squash")
    project.play("p.yml")
    before_fast_forward(project, monkeypatch, "printf ba > app; exit 1")
    refuses("main was left as it is")
    assert project.read("app") == "theirs\n"


def test_work_that_was_merged_elsewhere_and_has_not_been_pulled_is_refused(project, merged):
    class Elsewhere:
        @looppool.hookimpl
        def looppool_executor(self):
            def execute(handover):
                handover.receive("p", {"journal.jsonl": journal})
                handover.hand_back("p")

            return execute

    journal = (looppool.open_run().folder / "plays/p/journal.jsonl").read_bytes()
    project.git("reset", "-q", "--hard", "HEAD~")
    project.play("p.yml", plugins=[Elsewhere()])
    refuses("main does not have p yet")


def test_a_squash_whose_branch_was_moved_and_not_journaled_is_reverted(project):
    playbook(project, "touch new", merge="squash")
    repository = "from looppool.workspace.repository import Repository"
    killed_by(
        project, f"{repository}\nafter(Repository, 'advance', lambda *_: die())", "play", "p.yml"
    )
    assert looppool.undo()[0].commit and not files(project)


def test_a_true_merge_is_reverted_against_the_commit_that_it_was_merged_onto(project):
    mine = f"cd $LOOPPOOL_PROJECT; touch mine; git add mine; {GIT} commit -qm Mine"
    playbook(project, f"touch new; ({mine}); git merge -q main", merge=True)
    project.play("p.yml")
    looppool.undo()
    assert files(project) == {"mine"}


def test_each_play_is_reverted_only_where_it_landed(project):
    playbook(project, "touch {{ item }}", merge=False, matrix={"item": ["merged", "left"]})
    project.git("merge", project.play("p.yml").plays[0].branch)
    project.write("left", "")
    project.commit("Mine")
    looppool.undo()
    assert files(project) == {"left"}


def test_a_branch_without_work_that_the_user_has_checked_out_stays(project):
    playbook(project, "true", merge=False, branch="work")
    project.play("p.yml")
    project.git("switch", "-q", "work")
    project.write("mine", "")
    project.commit("Mine")
    looppool.undo()
    assert branches(project) == ["main", "work"] and files(project, "work") == {"mine"}


def test_it_reopens_a_task_whose_files_the_user_has_taken_out(project):
    project.write("t/a.md", "A")
    playbook(project, "touch new", merge="squash", matrix={"t": {"glob": "t/*", "tasks": True}})
    project.play("p.yml")
    (project.path / "new").unlink()
    project.commit("Mine")
    looppool.undo()
    assert project.play("p.yml").plays
