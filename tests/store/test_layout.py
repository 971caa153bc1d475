"""Where runs are stored, and the links to them."""

import json
import shutil
from pathlib import Path

import pytest

import looppool
from tests.support.inner_pytest import looppool_here

ASKS = "roles: {gate: {ask: Go on}}\n"


def test_runs_outlive_git_clean_and_any_command_links_them_again(project):
    project.commit()
    ids = [project.play(ASKS).id, project.play(ASKS).id]
    project.git("clean", "-xffd")
    assert not (project.path / ".looppool").exists()

    listed = json.loads(looppool_here(project, "runs", "--json").out)["runs"]

    assert [run["run"] for run in listed] == ids
    for run in listed:
        assert Path(run["path"]).is_relative_to(project.path / ".git")
        assert (project.path / ".looppool/runs" / run["run"]).samefile(run["path"])
    assert project.git("status", "--porcelain") == ""
    assert project.resume(approve=True).outcome == "completed"


def test_each_folder_of_a_checkout_and_each_worktree_has_its_own_runs(project):
    playbook = project.write("app/p.yml", ASKS)
    project.commit()
    project.git("worktree", "add", "-q", "../other")
    folders = [project.path, project.path / "app", project.path.parent / "other"]
    ids = [looppool.play(playbook, cwd=folder).id for folder in folders]
    for folder, own in zip(folders, ids, strict=True):
        shutil.rmtree(folder / ".looppool")
        assert looppool.open_run(cwd=folder).id == own
        assert [link.name for link in (folder / ".looppool/runs").iterdir()] == [own]


@pytest.mark.parametrize("moved", ["project", "project/app"])
def test_a_run_resumes_after_its_folder_was_renamed(project, moved):
    project.write("app/p.yml", ASKS)
    project.commit()
    looppool.play("p.yml", cwd=project.path / "app")
    old = project.path.parent / moved
    new = old.rename(old.with_name("renamed"))
    cwd = new / "app" if moved == "project" else new
    assert looppool.resume(cwd=cwd, approve=True).outcome == "completed"


def test_a_run_from_outside_git_is_moved_out_of_reach_once_there_is_a_repository(project):
    first = project.play(ASKS).id
    assert looppool.open_run().folder == project.path / ".looppool/runs" / first
    project.commit()
    project.play(ASKS)
    project.git("clean", "-xffd")
    assert looppool.resume(first, approve=True).outcome == "completed"


def test_pruning_leaves_no_link_behind(project):
    project.commit()
    project.play("roles: {a: {run: 'true'}}\n")
    folder = looppool.open_run().folder
    assert looppool_here(project, "runs", "--prune", "--keep", "0").code == 0
    assert not folder.exists() and not list((project.path / ".looppool/runs").iterdir())
