"""`looppool undo`, of plays that had worktrees."""

import json

import pytest

import looppool
from looppool import UsageError
from tests.released.stored_runs import restore
from tests.support.kills import killed_undo
from tests.support.pool import GIT, branches, files, kill_once, killed, playbook, worktree

ITEMS = {"item": ["one", "two"]}


def subjects(project, branch="HEAD"):
    return project.git("log", "--format=%s", branch).split("\n")


@pytest.mark.parametrize("merge", [True, "squash"])
def test_a_merged_play_gets_a_revert_commit_around_the_users_work(project, merge):
    project.write("notes", "committed\n")
    work = f"touch {{{{ item }}}}; git add .; {GIT} commit -qm Early; touch {{{{ item }}}}-late"
    playbook(project, work, merge=merge, matrix=ITEMS)
    project.play("p.yml", "Add it")
    project.write("later", "")
    project.commit("Mine")
    project.write("notes", "uncommitted\n")

    (result,) = looppool.undo(select="one")

    assert files(project) == {"notes", "later", "two", "two-late"}
    assert project.git("status", "--porcelain") == "M notes"
    assert result.commit == project.git("rev-parse", "HEAD") and subjects(project)[1] == "Mine"
    assert subjects(project)[0].startswith('Revert "Add it')
    plays = looppool.open_run().result().plays
    assert [(play.undone, play.merged) for play in plays] == [(True, False), (False, True)]
    assert "partly undone" in project.cli("runs").out


def test_plays_that_built_on_each_other_are_reverted_last_first(project):
    project.write("app", "start\n")
    playbook(project, "git reset -q --hard main; echo {{ item }} > app", merge=True, matrix=ITEMS)
    project.play("p.yml")
    tip = project.git("rev-parse", "HEAD")
    with pytest.raises(UsageError, match=r"same lines as p\[one\], in app"):
        looppool.undo(select="one")
    assert project.git("rev-parse", "HEAD") == tip
    assert [result.undone for result in looppool.undo()] == [True, True]
    assert project.read("app") == "start\n"


def test_if_one_play_cannot_be_reverted_none_is(project):
    playbook(project, "echo text > {{ item }}", merge="squash", matrix=ITEMS)
    project.play("p.yml")
    project.write("one", "mine\n")
    project.commit("Mine")
    assert project.cli("undo").code == 2 and subjects(project)[0] == "Mine"
    assert not any(play.undone for play in looppool.open_run().result().plays)


def test_an_uncommitted_edit_of_its_file_refuses_it(project):
    playbook(project, "echo text > app; touch other", merge="squash")
    project.play("p.yml")
    project.write("app", "mine\n")
    done = project.cli("undo")
    assert done.code == 2 and "uncommitted edits in app (commit or stash" in done.err
    assert project.git("status", "--porcelain") == "M app" and files(project) == {"app", "other"}


def test_the_branch_that_it_was_merged_into_is_reverted_though_another_is_checked_out(project):
    playbook(project, "touch new", merge=True)
    project.play("p.yml")
    project.git("checkout", "-qb", "elsewhere")
    assert "elsewhere still has the same change to new" in project.cli("undo").out
    assert (files(project, "main"), files(project, "elsewhere")) == (set(), {"new"})


def test_if_that_branch_is_gone_it_is_reverted_on_the_one_that_took_it_in(project):
    playbook(project, "touch new", merge=True)
    project.play("p.yml")
    project.git("branch", "--move", "trunk")
    assert looppool.undo()[0].commit and not files(project)


@pytest.mark.parametrize("merge", [True, "squash"])
@pytest.mark.parametrize("removal", [("revert", "--no-edit", "HEAD"), ("reset", "--hard", "HEAD~")])
def test_the_same_change_made_again_by_another_is_not_taken_out(project, merge, removal):
    playbook(project, "touch new", merge=merge)
    project.play("p.yml")
    project.git(*removal)
    project.write("new", "")
    project.commit("Mine")
    (result,) = looppool.undo()
    assert subjects(project)[0] == "Mine" and "main still has the same change" in result.notes[0]


def test_a_worktree_that_no_commit_can_hold_refuses_it_before_any_branch_moves(project):
    nest = f"git init -q vend; cd vend; {GIT} commit --allow-empty -m Inner"
    work = "touch {{ item }}; test {{ item }} = one && exit; " + nest
    playbook(project, work, merge="squash", matrix=ITEMS)
    project.play("p.yml")
    done = project.cli("undo")
    assert done.code == 2 and "vend/ is a repository" in done.err and files(project) == {"one"}
    assert looppool.undo(select="one")[0].undone and not files(project)


def test_a_merge_that_the_user_has_reverted_gets_no_second_commit(project):
    playbook(project, "touch new", merge="squash")
    project.play("p.yml")
    project.git("revert", "--no-edit", "HEAD")
    (result,) = looppool.undo()
    assert (result.undone, result.commit, len(subjects(project))) == (True, None, 3)


@pytest.mark.parametrize("ending", ["true", "false"])
def test_a_branch_that_is_only_the_plays_is_saved_and_deleted(project, ending):
    playbook(project, f"echo text > new; {ending}", merge=False)
    project.play("p.yml")
    (result,) = looppool.undo()
    assert branches(project) == ["main"] and subjects(project) == ["Work"]
    project.git("apply", result.saved)
    assert project.read("new") == "text\n"


def test_a_killed_plays_worktree_is_saved_whole_before_it_is_deleted(project):
    playbook(project, f"echo half > new; {kill_once('killed')}", merge=True)
    killed(project, "play", "p.yml")
    (result,) = looppool.undo()
    assert branches(project) == ["main"] and not worktree(project).exists()
    assert "+half" in result.saved.read_text()


@pytest.mark.parametrize("has_commit", [True, False])
def test_a_branch_that_the_user_has_taken_up_is_reverted_and_stays(project, has_commit):
    playbook(project, "touch new", merge=False, branch="work")
    project.play("p.yml")
    project.git("checkout", "-q", "work")
    if has_commit:
        project.write("mine", "")
        project.commit("Mine")
        project.git("checkout", "-q", "main")
    looppool.undo()
    assert files(project, "work") == ({"mine"} if has_commit else set())


@pytest.mark.parametrize("how", [("merge", "--no-ff", "--no-edit"), ("cherry-pick",)])
def test_a_branch_that_the_user_has_merged_is_reverted_where_it_landed(project, how):
    playbook(project, "touch new", merge=False, branch="work")
    project.play("p.yml")
    project.write("mine", "")
    project.commit("Mine")
    project.git(*how, "work")
    looppool.undo()
    assert files(project) == {"mine"} and branches(project) == ["main"]


def test_a_later_plays_branch_of_the_same_name_is_not_deleted(project):
    playbook(project, "mktemp -p .", merge="squash", branch="work")
    first = project.play("p.yml")
    project.play("p.yml", set={"workspace.merge": False})
    looppool.undo(first.id)
    assert branches(project) == ["main", "work"] and not files(project)


def test_it_says_that_what_was_published_stays(project):
    playbook(project, "touch new", merge=False, publish="echo pull/1")
    project.play("p.yml")
    assert "pushed or published is as it was" in project.cli("undo").out


TASKS = {
    "status": ({"t/a.md": "---\nstatus: todo\n---\nA", "t/b.md": "B"}, {"glob": "t/*"}),
    "trailer": ({"t/a.md": "A", "t/b.md": "B"}, {"glob": "t/*"}),
    "boxes": ({"TODO.md": "- [ ] a\n- [ ] b\n"}, {"glob": "TODO.md", "checklist": True}),
    "lines": (
        {"t.jsonl": "".join(f"{json.dumps({'id': id, 'status': 'open'})}\n" for id in "ab")},
        {"glob": "t.jsonl"},
    ),
}


@pytest.mark.parametrize("form", TASKS)
@pytest.mark.parametrize("flags", [(), ("--lf",)])
def test_an_undone_task_is_open_again_and_its_neighbour_stays_done(project, form, flags):
    texts, axis = TASKS[form]
    for name, text in texts.items():
        project.write(name, text)
    playbook(project, "mktemp -p .", merge="squash", matrix={"t": axis | {"tasks": True}})
    first, _ = project.play("p.yml").plays
    looppool.undo(select=first.id)
    assert project.cli("play", "p.yml", "--json", *flags).play["id"] == first.id
    assert len(files(project)) == len(texts) + 2 and not project.play("p.yml").plays


def test_it_names_the_merged_tasks_that_need_the_undone_one(project):
    project.write("t.json", json.dumps([{"id": "base"}, {"id": "top", "needs": ["base"]}]))
    matrix = {"t": {"glob": "t.json", "tasks": True}}
    playbook(project, "touch {{ t.id }}", merge="squash", matrix=matrix)
    project.play("p.yml")
    assert "need it, and are still merged: top" in project.cli("undo", "-k", "base").out


@pytest.mark.parametrize(
    "moment",
    [
        "after(Git, 'commit', lambda *_: die())",
        "from looppool.morning import branches as b\nafter(b.Branches, 'revert', lambda _: die())",
    ],
    ids=["committed", "moved"],
)
def test_an_undo_that_is_killed_is_finished_by_the_next_with_one_commit(project, moment):
    playbook(project, "touch new", merge="squash")
    project.play("p.yml")
    killed_undo(project, moment)
    assert looppool.undo()[0].undone and len(subjects(project)) == 3 and not files(project)
    assert not [*project.worktrees.glob("*/*"), *project.path.glob(".git/worktrees/*")]


def test_a_pool_of_format_1_is_reverted_and_its_worktree_saved(project):
    restore(project, "pool")
    cut_off, merged = looppool.undo()
    assert merged.commit and project.read("a.txt") == "a\n" and branches(project) == ["main"]
    assert "b-notes.txt" in cut_off.saved.read_text() and "format 1" in merged.notes[0]
