"""What a worktree has and lacks, and where it is."""

import os
import shutil
import subprocess

import pytest

import looppool
from looppool import UsageError
from tests.support.pool import (
    agent,
    branches,
    files,
    kill_once,
    killed,
    playbook,
    warnings,
    worktree,
)
from tests.support.project import Project


def test_a_worktree_is_outside_the_project_and_nothing_is_left_there(project):
    playbook(project, "touch new; pwd", merge=True, verify="true")
    assert project.play("p.yml").reason.startswith(f"{project.worktrees}/")
    assert os.listdir(project.worktrees) == []
    assert len(project.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("variable", ["LOOPPOOL_WORKTREES", "XDG_STATE_HOME"])
def test_a_variable_moves_worktrees(project, monkeypatch, variable):
    monkeypatch.setenv(variable, str(project.home / "a place"))
    playbook(project, "pwd")
    assert project.play("p.yml").reason.startswith(f"{project.home}/a place/")


@pytest.mark.parametrize("place", ["project/inside", "home/file/below"])
def test_a_place_that_cannot_be_used_is_refused_if_it_was_named(project, place):
    playbook(project, "pwd")
    (project.home / "file").touch()
    project.env["XDG_STATE_HOME"] = folder = str(project.path.parent / place)
    done = project.cli("play", "p.yml")
    assert done.code == 0 and "worktrees are made in .looppool/" in done.err + done.out
    project.env["LOOPPOOL_WORKTREES"] = folder
    done = project.cli("play", "p.yml")
    assert done.code == 2 and "set LOOPPOOL_WORKTREES" in done.err


@pytest.mark.parametrize("in_worktree", [True, False])
def test_every_program_is_told_where_it_stands(project, in_worktree):
    log = "echo $LOOPPOOL_PROJECT $LOOPPOOL_RUN $LOOPPOOL_PLAY $LOOPPOOL_WORKER >> $HOME/log"
    roles = {"first": agent(f"{log}; touch new", next="second"), "second": log}
    playbook(project, roles, setup=log, verify=log, publish=log)
    result = project.play("p.yml", set={} if in_worktree else {"workspace": None})
    lines = (project.home / "log").read_text().splitlines()
    assert lines == [f"{project.path} {result.id} p 0"] * (6 if in_worktree else 2)


def test_plays_side_by_side_have_workers_of_their_own(project):
    meet = "touch $HOME/$LOOPPOOL_WORKER; until test -f $HOME/0 -a -f $HOME/1; do sleep 0.01; done"
    work = {"run": f"{meet}; echo $LOOPPOOL_WORKER", "timeout": 60}
    playbook(project, {"work": work}, matrix={"item": ["a", "b"]})
    assert {play.reason for play in project.play("p.yml", workers=2).plays} == {"0", "1"}


@pytest.fixture
def secrets(project):
    project.write(".gitignore", ".env\n*.db\nCLAUDE.local.md\n")
    for name in (".env", "data/a.db", "data/deep/b.db", "other.db", "CLAUDE.local.md"):
        project.write(name, name)
    project.write("data/README", "")
    return "test -f .env -a -f data/a.db -a -f data/deep/b.db -a ! -f other.db"


@pytest.mark.parametrize(
    "patterns", [[".env", "data/**/*.db"], ["./.env", "data/"], ["{{ more }}"]]
)
def test_copy_brings_ignored_files_to_the_play_and_to_verify(project, secrets, patterns):
    more = {"more": [".env", "*.db", "!/other.db"]}
    work = f"{secrets} && touch new"
    playbook(project, work, copy=patterns, verify=secrets, merge=True, vars=more)
    assert project.play("p.yml").plays[0].merged
    assert files(project) == {".gitignore", "data/README", "new"} and not warnings(project)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_worktreeinclude_is_read_as_people_save_it(project, secrets, encoding):
    (project.path / ".worktreeinclude").write_text(".env\r\n# Data\r\ndata/ \r\n", encoding)
    playbook(project, secrets)
    assert project.play("p.yml").outcome == "completed"


def test_unasked_a_worktree_gets_claudes_notes_but_no_secrets_and_the_run_warns(project, secrets):
    playbook(project, "test -f CLAUDE.local.md -a ! -f .env")
    assert project.play("p.yml").outcome == "completed"
    assert "worktrees lack .env" in warnings(project)
    project.play("p.yml", set={"workspace.copy": [".evn"]})
    assert "workspace.copy finds no .evn" in warnings(project)


def test_a_copied_file_is_the_worktrees_own(project, secrets):
    playbook(project, "echo changed >> .env", copy=[".env"])
    project.play("p.yml")
    assert project.read(".env") == ".env"


def test_links_among_copied_packages_lead_to_the_copy_or_where_they_did(project):
    project.write("package.json", "{}")
    project.write("own/index.js", "checkout")
    (project.path.parent / "outside").write_text("outside")
    (modules := project.path / "node_modules").mkdir()
    (modules / "absolute").symlink_to(project.path / "own")
    (modules / "outside").symlink_to("../../outside")
    project.write("node_modules/.bin/tool", f"{project.path}/own")
    project.write(".gitignore", "node_modules\n")
    show = "cat node_modules/absolute/index.js node_modules/outside $(cat node_modules/.bin/tool)/*"
    playbook(project, f"echo copy > own/index.js; {show}")
    assert project.play("p.yml").reason.split() == ["copy", "outsidecopy"]


@pytest.fixture
def submodule(project):
    inner = Project(project.home / "inner", project.home)
    inner.write("helper.py", "ANSWER = 42\n")
    inner.commit()
    project.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.path, "sub")
    shutil.rmtree(inner.path)
    return "python -c 'import sub.helper'"


@pytest.mark.parametrize("recurse", ["false", "true"])
def test_submodules_come_along(project, submodule, recurse):
    project.git("config", "submodule.recurse", recurse)
    work = f"{submodule} && touch {{{{ item }}}}"
    playbook(project, work, verify=submodule, merge="squash", matrix={"item": ["a", "b"]})
    assert [play.merged for play in project.play("p.yml").plays] == [True, True]
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("is_checked_out", [True, False])
def test_work_in_a_submodule_is_refused_and_kept(project, submodule, is_checked_out):
    playbook(project, "echo work > sub/new.py; touch other", merge=True)
    if not is_checked_out:
        project.git("submodule", "deinit", "-q", "sub")
    (play,) = project.play("p.yml").plays
    assert (play.outcome, play.merged) == ("failed", False) and "sub is a repository" in play.reason
    assert (worktree(project) / "sub/new.py").read_text() == "work\n"
    pruned = project.cli("runs", "--prune", "--keep", "0", "--resumable")
    assert "uncommitted work" in pruned.out


def test_a_run_in_an_ignored_folder_is_refused(project):
    project.write(".gitignore", "scratch/\n")
    playbook(project, "touch work", merge=True)
    (folder := project.path / "scratch/deep").mkdir(parents=True)
    with pytest.raises(UsageError, match=r"git ignores .*scratch/deep"):
        looppool.play(str(project.path / "p.yml"), cwd=folder)


def test_a_run_in_a_subfolder_works_there(project):
    project.write("app/.gitignore", ".env\n")
    project.write("app/.env", "")
    playbook(
        project, "cat .env > new", merge="squash", copy=["/.env"], verify="test -f new -a -f .env"
    )
    result = looppool.play(str(project.path / "p.yml"), cwd=project.path / "app")
    assert result.outcome == "completed" and "app/new" in files(project)


def test_a_sparse_checkout_gets_whole_worktrees(project):
    for name in ("seen/a", "unseen/b"):
        project.write(name, "")
    work = "test -f unseen/b && touch unseen/new seen/new"
    playbook(project, work, merge="squash", verify="test -f unseen/new")
    project.git("sparse-checkout", "set", "seen")
    assert project.play("p.yml").outcome == "completed"
    assert {"unseen/new", "seen/new"} <= files(project) and not (project.path / "unseen").exists()
    assert project.git("status", "--porcelain") == ""


def test_a_worktree_that_loses_its_git_cannot_reach_the_users_files(project):
    """The user's home is a repository too, as it is for those who keep their settings in git."""
    home = Project(project.home, project.home)
    for place in (project, home):
        place.write("mine", "committed")
    playbook(project, "rm -rf .git; git reset --hard; touch new", merge=True)
    home.commit()
    for place in (project, home):
        place.write("mine", "edited")
    assert project.play("p.yml").plays[0].merged
    assert (project.read("mine"), home.read("mine")) == ("edited", "edited")


def test_a_worktree_that_was_made_a_repository_of_its_own_is_kept(project):
    playbook(project, "rm -rf .git; git init -q; touch new", merge=True)
    assert "is no longer a worktree" in project.play("p.yml").reason
    shutil.rmtree(worktree(project) / ".git")
    assert project.resume().outcome == "completed" and "new" in files(project)


def test_a_repository_of_another_owner_gets_gits_own_reason(project):
    playbook(project, "true")
    project.env["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    done = project.cli("play", "p.yml")
    assert done.code and "safe.directory" in done.err and "no commit" not in done.err


def moved(project):
    return Project(project.path.with_name("moved"), project.home)


def test_a_project_that_was_moved_resumes(project):
    roles = {
        "first": agent("touch first", next="second"),
        "second": agent(kill_once("k") + "; touch second"),
    }
    playbook(project, roles, merge="squash")
    killed(project, "play", "p.yml")
    project.path.rename(moved(project).path)
    assert moved(project).cli("resume").code == 0
    assert files(moved(project)) == {"first", "second"} and branches(moved(project)) == ["main"]


def test_a_copy_of_the_project_does_not_take_the_originals_worktree(project):
    playbook(project, f"touch new; {kill_once('k')}", merge="squash")
    killed(project, "play", "p.yml")
    subprocess.run(["cp", "-a", project.path, moved(project).path], check=True)
    assert "belongs to another copy" in moved(project).cli("resume", "--json").play["reason"]
    assert project.resume().outcome == "completed" and files(project) == {"new"}


@pytest.mark.parametrize("place", ["worktree", "checkout", "no repository"])
def test_a_project_that_is_moved_during_a_run_pauses_and_repeats_nothing(project, place):
    move = f"echo >> $HOME/spawns; mv {project.path} {moved(project).path}"
    move += "; touch first; sleep 0.1; echo Done"
    roles = {"first": agent(move, next="second"), "second": "test -f first"}
    playbook(project, roles, merge="squash")
    if place == "no repository":
        shutil.rmtree(project.path / ".git")

    done = project.cli(
        "play", "p.yml", "--json", *(["--set", "workspace=null"] * (place != "worktree"))
    )

    assert done.code == 5 and "is no longer at" in done.play["reason"], done.err
    assert not project.path.exists()
    assert moved(project).cli("resume", "--json").play["path"] == ["first", "second"]
    assert (moved(project).path / "first").exists()
    assert (project.home / "spawns").read_text() == "\n"


def test_a_project_that_is_moved_during_the_last_spawn_is_merged_on_resume(project):
    playbook(project, f"mv {project.path} {moved(project).path}; touch work", merge="squash")
    done = project.cli("play", "p.yml", "--json")
    assert done.code == 5 and "is no longer at" in done.play["reason"], done.err
    assert moved(project).cli("resume").code == 0 and files(moved(project)) == {"work"}


@pytest.mark.parametrize(
    ("workspace", "said", "code"),
    [
        ({"setup": "pip install -e ."}, "installs into your Python", 0),
        ({"setup": "ln -s $LOOPPOOL_PROJECT/.venv ."}, "links your own packages", 0),
        ({"setup": "python -m venv .venv && .venv/bin/pip install -e ."}, None, 0),
        ({"copy": ["../secrets"]}, "copy cannot hold '../secrets'", 2),
        ({"merge": "sqash"}, "write true or false or squash", 2),
        ({"on_conflict": "wrok"}, "did you mean 'work'", 2),
        ({"on_conflict": "complete"}, "resolves nothing", 2),
        ({"branch": "{{ tickit }}"}, "unknown variable 'tickit'", 2),
        ({"commit": "{{ tickit }}"}, "unknown variable 'tickit'", 2),
        ({"publish": "echo {{ tickit }}"}, "unknown variable 'tickit'", 2),
    ],
)
def test_check_finds_what_would_go_wrong_in_a_worktree(project, workspace, said, code):
    playbook(project, "true", **workspace)
    done = project.cli("check", "p.yml")
    text = done.out + done.err
    assert done.code == code and (said in text if said else "warning" not in text), text


def test_a_risky_setup_is_found_in_a_variable_too(project):
    project.write("tickets/1.md", "Do it")
    project.commit()
    given = ("-e", "test_command=true", "-e", "setup_command=pip install -e .")
    done = project.cli("check", "backlog", *given)
    assert "installs into your Python" in done.out + done.err
