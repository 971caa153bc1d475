"""The fast-forward of the user's branch spares what they have not committed."""

from tests.support.pool import GIT, before_git, files, playbook


def test_an_ignored_file_is_not_overwritten(project):
    project.write(".gitignore", "settings\n")
    playbook(project, "echo theirs > settings; git add -f settings", merge=True)
    project.write("settings", "mine\n")
    assert project.play("p.yml").outcome == "failed" and project.read("settings") == "mine\n"


def test_an_edit_is_not_stashed_though_git_is_set_to_do_so(project):
    project.write("app", "base\n")
    playbook(project, "echo theirs > app", merge=True)
    project.git("config", "merge.autoStash", "true")
    project.write("app", "mine\n")
    assert project.play("p.yml").outcome == "failed" and project.read("app") == "mine\n"


def test_a_branch_that_another_worktree_has_is_not_moved_from_under_it(project):
    move = "cd $LOOPPOOL_PROJECT; git switch -qc other; git worktree add -q $HOME/second main"
    playbook(project, f"touch new; {move}", merge=True)
    assert project.play("p.yml").outcome == "failed" and not files(project, "main")


def test_of_a_failed_fast_forward_only_what_git_wrote_is_taken_back(project, monkeypatch):
    for name in ("edited", "deleted", "mine", "unwanted"):
        project.write(name, "base\n")
    playbook(project, "echo theirs | tee edited new mine; rm deleted", merge=True)
    (project.path / "unwanted").unlink()
    gits = "echo theirs | tee edited new; rm deleted; git add edited new"
    before_git(project, monkeypatch, "--ff-only", f"{gits}; echo meanwhile > mine; exit 1")
    assert project.play("p.yml").outcome == "failed"
    assert project.git("status", "--porcelain") == "M mine\n D unwanted"
    assert project.read("mine") == "meanwhile\n"


def test_a_fast_forward_that_was_refused_leaves_the_users_deletion(project):
    for name in ("deleted", "edited"):
        project.write(name, "base\n")
    playbook(project, "echo theirs | tee deleted edited", merge=True)
    (project.path / "deleted").unlink()
    project.write("edited", "mine\n")
    assert project.play("p.yml").outcome == "failed" and not (project.path / "deleted").exists()


def test_a_commit_that_the_user_makes_at_the_last_moment_is_merged_with(project, monkeypatch):
    playbook(project, "touch new", merge=True, verify="ls > $HOME/verified")
    commit = f"touch mine; git add mine; {GIT} commit -qm Mine"
    before_git(project, monkeypatch, "--ff-only", f"test -f mine || {{ {commit}; }}")
    assert project.play("p.yml").plays[0].merged and files(project) == {"mine", "new"}
    assert "mine" in project.read("../home/verified")
