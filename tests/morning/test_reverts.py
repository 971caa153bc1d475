"""Which branches `looppool undo` moves, and when it refuses to."""

import json

import pytest

import looppool
from looppool import UsageError
from looppool.morning.branches import Branches
from tests.support.kills import killed_by
from tests.support.pool import GIT, before_git, branches, files, playbook

BOXES = {"t": {"glob": "TODO.md", "checklist": True, "tasks": True}}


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
    playbook(project, "touch new", merge="squash", matrix=BOXES)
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
    before_git(project, monkeypatch, "--ff-only", "printf ba > app; exit 1")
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
    project.write("TODO.md", "- [ ] a\n")
    playbook(project, "touch new", merge="squash", matrix=BOXES)
    repository = "from looppool.workspace.repository import Repository"
    killed_by(
        project, f"{repository}\nafter(Repository, 'advance', lambda *_: die())", "play", "p.yml"
    )
    looppool.undo()
    assert files(project) == {"TODO.md"} and project.read("TODO.md") == "- [ ] a\n"


@pytest.mark.parametrize("is_of_an_old_format", [False, True])
def test_a_true_merge_is_reverted_without_the_users_commits_that_it_took_in(
    project, is_of_an_old_format
):
    mine = f"mine() {{ (cd $LOOPPOOL_PROJECT; touch $1; git add $1; {GIT} commit -qm Mine); }}"
    playbook(project, f"{mine}; touch new; mine early; git merge -q main; mine late", merge=True)
    project.play("p.yml")
    if is_of_an_old_format:  # those did not journal the commit that a merge was made on
        journal = looppool.open_run().folder / "plays/p/journal.jsonl"
        lines = journal.read_text().splitlines(keepends=True)
        journal.write_text("".join(x for x in lines if json.loads(x)["type"] != "verified"))
    looppool.undo()
    assert files(project) == {"early", "late"}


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


def test_a_conflict_is_not_resolved_if_the_task_stays_finished(project):
    project.write("TODO.md", "- [ ] a\n")
    playbook(project, "echo '- [ ] b' >> TODO.md", merge=False, matrix=BOXES)
    project.git("merge", project.play("p.yml").plays[0].branch)
    project.write("TODO.md", "- [x] a\n- [ ] b\n")
    project.commit("Mine")
    refuses("change the same lines")


def test_a_branch_that_the_user_has_built_on_is_not_said_to_be_deleted(project):
    playbook(project, "touch new", merge=False, branch="work")
    project.play("p.yml")
    project.git("switch", "-q", "work")
    project.commit("Mine")
    project.git("switch", "-q", "main")
    (result,) = looppool.undo()
    assert result.how == f"Its work was reverted on work, by {result.commit[:10]}."


def test_a_revert_that_git_cannot_make_is_not_called_done(project, merged, monkeypatch):
    before_git(project, monkeypatch, "revert --no-commit", "echo no room >&2; exit 128")
    with pytest.raises(looppool.LooppoolError, match="no room"):
        looppool.undo()
    assert not looppool.open_run().result().plays[0].undone and files(project) == {"new"}
