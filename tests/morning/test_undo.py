"""`looppool undo`, of a play in the user's own folder."""

import os
import re
import subprocess

import pytest

import looppool
from looppool import UsageError
from tests.released.stored_runs import restore
from tests.support.kills import killed_undo
from tests.support.pool import GIT, kill_once, killed
from tests.support.project import eventually, finish

THREE = "sed -i 's/line 3$/three/' app"
EVERY_KIND = f"""
{THREE}; rm gone; chmod +x program; rm -r folder; echo x > folder; rm file; mkdir -p file/deep
touch file/deep/new; ln -sf app link; printf '\\0\\1' > binary; echo more >> untracked
"""


def test_it_spares_the_users_edits_from_before_and_since(project, night, tree, edit):
    for name in ("gone", "program", "folder/inner", "file", "link", "binary"):
        project.write(name, f"{name}\n")
    project.commit()
    edit("line 1\n", "before\n")
    project.write("untracked", "mine\n").chmod(0o600)
    project.git("add", "app")
    staged, expected = project.git("diff", "--cached"), tree()
    night(EVERY_KIND)
    edit("line 20", "since")
    project.write("later", "mine\n")
    played = tree()

    done = project.cli("undo")

    mode, text = expected["app"]
    expected |= {"app": (mode, text.replace(b"line 20", b"since")), "later": played["later"]}
    assert (done.code, tree()) == (0, expected), done.err
    assert project.git("diff", "--cached") == staged
    project.git("apply", re.search("git apply (.*)", done.out)[1])
    assert {name: tree()[name] for name in ("app", "binary", "link", "file/deep/new")}.items() <= (
        played.items()
    )


def test_it_spares_the_users_edits_from_a_pause(project, night, edit):
    night(THREE, {"ask": "Go on?"}, "sed -i 's/line 9$/nine/' app")
    edit("line 20", "paused")
    project.write("paused", "mine\n")
    project.resume(approve=True)
    looppool.undo()
    assert project.git("diff", "-U0").endswith("-line 20\n+paused") and project.read("paused")
    assert project.git("diff", "--numstat") == "1\t1\tapp"


@pytest.mark.parametrize(
    ("work", "users", "named"),
    [
        (THREE, "sed -i s/three/mine/ app", "app"),
        ("echo theirs > new", "echo mine >> new", "new"),
        ("rm app", "echo mine > app", "app"),
        ("rm app", "mkdir app; touch app/mine", "app"),
        ("rm -r folder", "echo mine > folder", "folder/inner"),
        ("rm -r folder", "ln -s $HOME folder", "folder/inner"),
        ("printf '\\0' >> app", "echo mine >> app", "app"),
    ],
)
def test_where_it_cannot_spare_an_edit_it_changes_nothing_and_names_the_file(
    project, night, tree, work, users, named
):
    project.write("folder/inner", "text\n")
    project.commit()
    night(f"{work}; touch other")
    subprocess.run(users, shell=True, check=True)
    before = tree()
    done = project.cli("undo")
    assert (done.code, tree()) == (2, before) and f"later edits in {named} (" in done.err
    assert looppool.open_run().result().outcome == "completed"


def test_an_edit_from_a_pause_in_the_plays_own_lines_is_not_taken_out(project, night, edit):
    night(THREE, {"ask": "Go on?"})
    edit("three", "mine")
    project.resume(approve=True)
    with pytest.raises(UsageError, match="later edits in app"):
        looppool.undo()
    assert "same lines of app" in looppool.diff().notes[0]


def test_it_is_journaled_once_and_the_play_is_then_open_for_lf(project, night):
    file = night("touch new", later=True)
    project.cli("play", file)
    (first,), (second,) = looppool.undo(), looppool.undo()
    assert (first.undone, second.undone, second.how) == (True, False, "It was undone already.")
    assert project.cli("show", "--json").play["undone"] and "undone" in project.cli("runs").out
    assert "--lf" in project.cli("resume").err and not (project.path / "new").exists()
    assert project.cli("play", file, "--lf").code == 0 and (project.path / "new").exists()


def test_a_play_that_changed_nothing_is_left_as_it_ended(project, night):
    night("true")
    assert not looppool.undo()[0].undone and looppool.open_run().result().outcome == "completed"


def test_what_the_user_has_taken_out_already_is_no_obstacle(project, night):
    night(f"{THREE}; touch new")
    project.git("checkout", "app")
    (project.path / "new").unlink()
    (result,) = looppool.undo()
    assert result.undone and result.saved is None and not project.git("status", "--porcelain")


def test_work_that_was_stashed_at_the_first_undo_is_taken_out_by_the_next(project, night):
    night(THREE)
    project.git("stash")
    assert "no longer in the files" in looppool.undo()[0].how
    assert looppool.undo()[0].how == "It was undone already."
    project.git("stash", "pop")
    assert looppool.undo()[0].saved and not project.git("status", "--porcelain")


def test_it_names_a_file_that_may_have_been_moved_with_the_work_in_it(project, night):
    night(THREE)
    project.git("mv", "app", "moved")
    assert "if they were moved they still have its work: app" in project.cli("undo").out


def test_a_file_that_stands_in_the_way_can_be_spared(project, night):
    night(f"{THREE}; echo theirs > new")
    project.write("new", "mine\n")
    assert "--spare FILE" in project.cli("undo").err
    assert "names other, which the play did not" in project.cli("undo", "--spare", "other").err
    assert project.cli("undo", "--spare", "./new").code == 0
    assert project.git("status", "--porcelain") == "?? new" and project.read("new") == "mine\n"


def test_a_file_of_secrets_comes_back_private(project, night):
    project.write(".env", "KEY=1\n").chmod(0o600)
    night("rm .env")
    looppool.undo()
    assert (project.path / ".env").stat().st_mode & 0o777 == 0o600


def test_from_a_subfolder_it_names_the_changes_that_it_did_not_follow(project, night):
    (folder := project.path / "sub").mkdir()
    looppool.play(str(night("echo more >> ../app", later=True)), cwd=folder)
    note = "only sub/ was followed, so it may also have changed app"
    assert looppool.undo(cwd=folder)[0].notes == looppool.diff(cwd=folder).notes == (note,)


def test_an_agents_commit_stays_and_is_pointed_out(project, night):
    night(f"{THREE}; {GIT} commit -qam Three")
    head = project.git("rev-parse", "HEAD")
    assert "may still have its work: app" in project.cli("undo").out
    assert project.git("rev-parse", "HEAD") == head and not project.git("diff", "HEAD~")


def test_an_earlier_run_is_taken_out_from_under_a_later_one(project, night):
    first = night(THREE)
    night("sed -i 's/line 9$/nine/' app")
    looppool.undo(first.id)
    assert "nine" in project.read("app") and "three" not in project.read("app")


def test_from_a_subfolder_it_removes_its_files_and_never_the_folder(project, night):
    (folder := project.path / "sub").mkdir()
    looppool.play(str(night("mkdir deep; touch deep/new", later=True)), cwd=folder)
    looppool.undo(cwd=folder)
    assert os.listdir(folder) == [".looppool"]


def test_a_file_whose_earlier_text_was_not_stored_refuses_it(project, night, tree):
    project.write("untracked", "mine\n")
    night("echo more >> untracked; touch new", plugins=["no:changes"])
    before = tree()
    with pytest.raises(UsageError, match="not stored of untracked"):
        looppool.undo()
    assert tree() == before


def test_a_run_that_is_going_is_refused(project, night):
    runner = project.start("play", night("touch new; until rm go; do sleep 0.02; done", later=True))
    eventually((project.path / "new").exists)
    done = project.cli("undo")
    project.write("go", "")
    assert finish(runner).code == 0 and "still going" in done.err


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize(("choice", "left"), [("undo", ""), ("spare", "?? half")])
def test_after_a_kill_the_user_says_whose_the_last_changes_are(
    project, night, choice, left, is_resumed
):
    second = f"touch half; {kill_once('k')}; touch last"
    killed(project, "play", night("touch first", second, later=True))
    if is_resumed:
        project.resume()
        assert looppool.diff().notes[0].endswith("the resume are in it too: half")
    done = project.cli("undo")
    assert done.code == 2 and "in half (`--cut-off undo`" in done.err
    assert project.cli("undo", "--cut-off", choice).code == 0
    assert project.git("status", "--porcelain") == left


@pytest.mark.parametrize(
    "moment",
    [
        "after(pathlib.Path, 'write_bytes', lambda path, _: '/undo/' in path and die())",
        "after(os, 'replace', lambda draft, _: '/undo/' in draft and die())",
        "from looppool.morning import checkout as c\nafter(c.Removal,'carry_out',lambda _: die())",
    ],
    ids=["drafted", "halfway", "before the journal"],
)
def test_an_undo_that_is_killed_is_finished_by_the_next(project, night, tree, moment):
    project.write("other", "text\n")
    before = tree()
    night(f"{THREE}; echo more >> other; touch new")
    played = tree()
    killed_undo(project, moment)
    assert looppool.undo()[0].undone and tree() == before
    project.git("apply", *looppool.open_run().folder.glob("plays/*/undone.patch"))
    assert tree() == played


def test_a_run_of_format_1_is_undone_as_far_as_its_records_allow_and_says_so(project):
    restore(project, "guard")
    done = project.cli("undo", "--cut-off", "spare")
    assert done.code == 0 and "format 1" in done.out, done.err
    assert project.read("src/a.txt") == project.git("show", "HEAD:src/a.txt") + "\n"
    assert project.git("diff", "--name-only", "checks/edited.txt")
