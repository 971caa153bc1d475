"""What `looppool runs --prune` must not delete."""

import pytest

import looppool
from tests.support.inner_pytest import looppool_here
from tests.support.pool import GIT, branches, playbook, worktree


def prune(project, *flags):
    """Prune the only run, and return what became of it."""
    (run,) = looppool_here(project, "runs", "--prune", "--keep", "0", "--json", *flags).json["runs"]
    return run


def test_a_run_that_is_going_stays(project):
    run = project.play("roles: {work: {run: looppool runs --prune --keep 0 --resumable}}\n")
    assert "it is running" in run.reason and looppool.open_run().id == run.id


def test_a_run_that_cannot_be_read_goes_only_when_asked(project):
    project.play("roles: {work: {run: 'true'}}\n")
    (folder := looppool.open_run().folder).joinpath("run.json").write_text("{")
    assert "cannot be read" in prune(project)["reason"] and folder.exists()
    assert prune(project, "--resumable")["pruned"]
    assert not list(project.path.rglob("journal.jsonl"))


def test_a_run_whose_plays_are_elsewhere_stays(project):
    class Elsewhere:
        @looppool.hookimpl
        def looppool_executor(self):
            return lambda handover: None

    playbook(project, "true")
    project.play("p.yml", plugins=[Elsewhere()])
    assert "on other machines" in prune(project, "--resumable")["reason"]


@pytest.mark.parametrize(
    "work",
    [
        "touch work",
        "touch work; git add work",
        f"touch work; git add work; {GIT} commit -qm Work",
        "touch work; rm .git; git init -q",
    ],
    ids=["untracked", "staged", "on no branch", "no longer a worktree"],
)
def test_a_worktree_that_holds_what_no_branch_does_stays(project, work):
    project.commit()
    playbook(project, f"git checkout -q --detach HEAD~; {work}")  # so no commit is made for it
    project.play("p.yml")
    assert "holds uncommitted work" in prune(project, "--resumable")["reason"]
    assert (worktree(project) / "work").exists()


def test_a_branch_that_has_the_name_of_a_merged_plays_is_the_users(project):
    playbook(project, "touch new", merge=True, branch="work")
    project.play("p.yml")
    project.git("branch", "work")
    assert prune(project, "--branches")["pruned"] and branches(project) == ["main", "work"]


def test_a_worktree_stays_if_git_cannot_tell_what_it_holds(project):
    project.commit()
    playbook(project, "git checkout -q --detach HEAD~; touch work")
    project.play("p.yml")
    (index,) = project.path.glob(".git/worktrees/*/index")
    index.write_text("damaged")
    assert "could not be deleted" in prune(project, "--resumable")["reason"]
    assert (worktree(project) / "work").exists()
