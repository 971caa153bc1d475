"""Worktrees, branches and merges."""

import re
import shutil
import signal
import threading
from pathlib import Path

import pytest

from looppool import SpawnResult, UsageError
from tests.support.project import eventually, finish

PLAYBOOK = """
matrix:
  item: [a, b]
workspace: {merge: true}
roles:
  work: {run: "echo {{ item }} > {{ item }}.txt"}
"""


@pytest.fixture(autouse=True)
def repository(project):
    project.write("p.yml", PLAYBOOK)
    project.write("shared.txt", "base\n")
    project.commit()


def branches(project):
    return project.git("branch", "--format=%(refname:short)").split()


def writing_together(name_of):
    together = threading.Barrier(2, timeout=60)

    def work(request):
        together.wait()
        (request.cwd / name_of(request.vars["item"])).write_text(request.vars["item"])
        return "Written."

    return {"work": work}


def test_plays_side_by_side_are_all_merged_and_leave_nothing_behind(project):
    result = project.play("p.yml", workers=2, replies=writing_together("{}.txt".format))
    assert [(play.outcome, play.merged) for play in result.plays] == [("completed", True)] * 2
    assert (project.read("a.txt"), project.read("b.txt")) == ("a", "b")
    assert branches(project) == ["main"] and project.git("status", "--porcelain") == ""
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_one_worker_plays_each_from_the_latest_merge(project):
    project.play("p.yml", set={"roles.work.run": "echo {{ item }} >> shared.txt"})
    assert project.read("shared.txt") == "base\na\nb\n"


def test_without_merge_the_work_stays_on_its_branch(project):
    result = project.play("p.yml", set={"workspace": None})
    assert [project.git("show", f"{p.branch}:{p.id[2]}.txt") for p in result.plays] == ["a", "b"]
    assert not (project.path / "a.txt").exists() and not result.plays[0].merged


def test_a_conflict_fails_the_play_and_keeps_its_branch(project):
    result = project.play("p.yml", workers=2, replies=writing_together(lambda _: "shared.txt"))
    winner, loser = sorted(result.plays, key=lambda play: not play.merged)
    assert (winner.outcome, loser.outcome) == ("completed", "failed")
    assert "conflict with main in shared.txt" in loser.reason and loser.branch in loser.reason
    assert project.git("show", f"{loser.branch}:shared.txt") == loser.id[2]
    assert project.read("shared.txt") == winner.id[2]


def test_verify_sees_the_merged_result_and_a_red_one_moves_nothing(project):
    verify = {"workspace.verify": "test ! -f a.txt -o ! -f b.txt || { echo Both; exit 1; }"}
    replies = writing_together("{}.txt".format)
    result = project.play("p.yml", workers=2, set=verify, replies=replies)
    (red,) = [play for play in result.plays if not play.merged]
    assert red.outcome == "failed" and "Both" in red.reason and red.branch in branches(project)
    assert not (project.path / f"{red.id[2]}.txt").exists()

    result = project.resume(set={"workspace.verify": "true"}, replies={"work": pytest.fail})
    assert result.outcome == "completed" and (project.path / f"{red.id[2]}.txt").exists()


def test_setup_runs_in_each_worktree_and_its_failure_spawns_nothing(project):
    result = project.play("p.yml", set={"workspace.setup": "test {{ item }} = a && touch ready"})
    assert [(p.outcome, p.path) for p in result.plays] == [("completed", ("work",)), ("failed", ())]
    assert "workspace.setup failed" in result.reason


@pytest.mark.parametrize("name", ["a.txt", "shared.txt"])
def test_the_users_uncommitted_work_is_never_overwritten(project, name):
    project.write(name, "Mine\n")
    result = project.play("p.yml", select="a", set={"roles.work.run": f"echo Theirs > {name}"})
    assert result.outcome == "failed" and project.read(name) == "Mine\n"
    assert project.git("show", f"{result.plays[0].branch}:{name}") == "Theirs"


def test_merges_go_to_the_first_branch_though_the_user_has_left_it(project):
    def work(request):
        project.git("checkout", "-q", "-B", "elsewhere")
        return (request.cwd / "a.txt").write_text("a") and "Written."

    assert project.play("p.yml", select="a", replies={"work": work}).outcome == "completed"
    assert project.git("show", "main:a.txt") == "a" and not (project.path / "a.txt").exists()


def test_an_interrupted_play_keeps_its_worktree_and_goes_on_in_it(project):
    work = "test -f half || { pwd > $HOME/at; touch half; sleep 600; }"
    runner = project.start("play", "p.yml", "-k", "a", "--set", f"roles.work.run='{work}'")
    eventually(lambda: list(project.worktrees.glob("*/*/half")))
    runner.terminate()
    assert finish(runner).code == 143
    assert Path((project.home / "at").read_text().strip(), "half").exists()
    pruned = project.cli("runs", "--prune", "--keep", "0", "--resumable")
    assert "uncommitted work" in pruned.out
    assert project.resume().outcome == "completed" and (project.path / "half").exists()


@pytest.mark.parametrize("moment", ["verify", "prepared", "committed"])
def test_a_kill_in_the_middle_of_a_merge_loses_nothing(project, moment):
    hold = f"test -f $HOME/{moment} || {{ touch $HOME/{moment}; kill -9 $(cat $HOME/pid); }}"
    hook = project.write(
        ".git/hooks/reference-transaction",
        f'#!/bin/sh\nif grep -q refs/heads/main && test "$1" = {moment}; then {hold}; fi; true\n',
    )
    hook.chmod(0o755)
    work = "until test -s $HOME/pid; do sleep 0.01; done; echo {{ item }} >> shared.txt"
    verify = hold if moment == "verify" else "true"
    sets = ["--set", f"roles.work.run='{work}'", "--set", f"workspace.verify='{verify}'"]
    runner = project.start("play", "p.yml", *sets)
    (project.home / "pid").write_text(str(runner.pid))
    assert finish(runner).code == -9

    result = project.resume()

    assert [(play.merged, play.path) for play in result.plays] == [(True, ("work",))] * 2
    assert project.read("shared.txt") == "base\na\nb\n"
    assert branches(project) == ["main"] and project.git("status", "--porcelain") == ""


def test_a_merge_needs_a_branch(project):
    project.git("checkout", "-q", "--detach")
    with pytest.raises(UsageError, match="HEAD is detached"):
        project.play("p.yml")


def test_a_commit_that_only_a_nested_repository_has_keeps_the_worktree(project):
    git = "git -c user.name=a -c user.email=a@localhost"
    inner = f"git init -q app; cd app; touch work; git add .; {git} commit -qm a; cd .."
    work = f"{inner}; git add .; {git} commit -qm b"
    result = project.play("p.yml", select="a", set={"roles.work.run": work})
    assert result.outcome == "failed" and "app is a repository of its own" in result.reason
    assert list(project.worktrees.glob("*/*/app/work"))


def test_a_play_whose_worktree_was_deleted_does_not_complete_without_its_work(project):
    roles = {"roles.work.pass": "then", "roles.then": {"run": "true"}}
    cut_off = SpawnResult("", -1, "interrupted", interrupted=True)

    def interrupt(request):
        signal.raise_signal(signal.SIGINT)
        eventually(lambda: request.host.interrupted)
        return cut_off

    assert (
        project.play("p.yml", select="a", set=roles, replies={"then": interrupt}).exit_code == 130
    )
    shutil.rmtree(project.worktrees)

    result = project.resume()

    assert result.outcome == "failed" and "is gone" in result.reason
    project.git(*re.search(r"`git (.*?)`", result.reason)[1].split())
    result = project.resume()
    assert result.outcome == "completed", result.reason


def test_a_merge_does_not_undo_the_users_reset(project):
    project.write("regretted", "")
    project.commit()
    reset = f"test ! -f regretted || git -C {project.path} reset -q --hard HEAD~"
    result = project.play("p.yml", select="a", set={"workspace.verify": reset})
    assert result.outcome == "failed" and "main was rewritten" in result.reason

    project.git(*re.search(r"`git (.*?)`", result.reason)[1].split())
    project.git("checkout", "-q", "main")

    result = project.resume()
    assert result.outcome == "completed", result.reason
    assert [(project.path / name).exists() for name in ("regretted", "a.txt")] == [False, True]


def test_the_users_git_set_up_does_not_change_what_merged_means(project):
    project.git("config", "branch.main.mergeOptions", "--squash")
    project.git("tag", "main")
    project.write(".git/hooks/prepare-commit-msg", "#!/bin/sh\nexit 1").chmod(0o755)
    assert project.play("p.yml", select="a").outcome == "completed"
    assert project.git("show", "refs/heads/main:a.txt") == "a"
