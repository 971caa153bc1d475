"""What an undo in the user's own folder deletes beside the play's files, and what it spares."""

import os

import pytest

import looppool
from looppool import UsageError
from looppool.morning import undo


def test_a_modules_bytecode_goes_with_it_and_its_neighbours_stays(project, night):
    project.write("package/old.py", "")
    night("touch package/new.py")
    for name in ("old", "new"):
        project.write(f"package/__pycache__/{name}.cpython-311.pyc", "")
    looppool.undo()
    assert os.listdir(project.path / "package/__pycache__") == ["old.cpython-311.pyc"]


def test_a_folder_that_it_made_stays_if_the_user_has_put_a_file_there(project, night):
    night("mkdir folder; touch folder/new")
    project.write("folder/mine", "")
    looppool.undo()
    assert os.listdir(project.path / "folder") == ["mine"]


def test_a_file_comes_back_in_the_place_of_empty_folders(project, night):
    night("rm app; mkdir -p app/empty")
    looppool.undo()
    assert not project.git("status", "--porcelain")


def test_a_file_that_the_user_has_deleted_does_not_come_back(project, night):
    night("echo more >> app")
    (project.path / "app").unlink()
    looppool.undo()
    assert project.git("status", "--porcelain") == "D app"


@pytest.mark.parametrize("added", ["more", "\\0"], ids=["text", "binary"])
def test_a_mode_that_the_user_has_changed_stays(project, night, added):
    text = project.read("app")
    night(f"printf '{added}' >> app")
    (project.path / "app").chmod(0o755)
    looppool.undo()
    assert project.read("app") == text and os.access(project.path / "app", os.X_OK)


def test_it_follows_no_link_to_a_file_like_the_plays(project, night):
    night("mkdir folder; touch folder/new")
    (project.path / "folder").rename(project.home / "moved")
    (link := project.path / "folder").symlink_to(project.home / "moved")
    looppool.undo()
    assert (link / "new").exists()


def test_an_answer_that_took_the_user_into_the_files_is_not_the_plays_work(project, night):
    def answer(request):
        project.write("mine", "")
        return looppool.SpawnResult("")

    night("touch new", {"ask": "Go on?"}, replies={"step1": answer})
    looppool.undo()
    assert project.git("status", "--porcelain") == "?? mine"


def test_a_play_whose_changes_were_not_all_noted_is_refused(project, night):
    night("touch new")
    for baseline in looppool.open_run().folder.glob("plays/*/snapshots"):
        baseline.rename(baseline.with_name("lost"))
    with pytest.raises(UsageError, match="nothing was changed"):
        looppool.undo()


def test_a_run_that_was_resumed_while_it_was_being_read_is_refused(project, night, monkeypatch):
    def resumed_first(*args, lock=undo.RunStore):
        project.resume(approve=True)
        return lock(*args)

    night("touch first", {"ask": "Go on?"}, "touch last")
    monkeypatch.setattr(undo, "RunStore", resumed_first)
    with pytest.raises(UsageError, match="resumed meanwhile"):
        looppool.undo()
    assert (project.path / "first").exists()


def test_a_second_undo_spares_the_same_edit_made_by_the_user(project, night):
    night("touch new")
    looppool.undo()
    project.write("new", "")
    assert not looppool.undo()[0].undone and (project.path / "new").exists()


def test_a_link_comes_back_and_its_target_keeps_its_mode(project, night):
    target = project.write("../home/target", "")
    target.chmod(0o640)
    (link := project.path / "link").symlink_to(target)
    night("ln -sf app link")
    looppool.undo()
    assert link.readlink() == target and target.stat().st_mode & 0o777 == 0o640


def test_the_drafts_of_a_killed_undo_are_not_used(project, night):
    night("rm app")
    project.write(".looppool/undo/0", "half").chmod(0o755)
    looppool.undo()
    assert not project.git("status", "--porcelain")


def test_a_new_file_whose_text_is_only_in_the_folder_is_taken_out(project, night):
    night("echo text > new", plugins=["no:changes"])
    looppool.undo()
    assert not project.git("status", "--porcelain")
