"""Which of the user's stashes are given back after a play."""

from tests.support.pool import playbook, warnings


def test_an_older_stash_of_untracked_files_is_given_back(project):
    playbook(project, "git stash pop stash@{1}", merge=True)
    for name in ("older", "newer"):
        project.write(name, f"{name}\n")
        project.git("stash", "push", "--include-untracked", "-qm", name)
    result = project.play("p.yml")
    assert result.outcome == "failed" and "your stash 'On main: older'" in result.reason
    assert project.git("stash", "list", "--format=%gs") == "On main: older\nOn main: newer"


def test_a_play_that_did_not_complete_gives_a_stash_back_and_says_so(project):
    playbook(project, "git stash pop; false", merge=True)
    project.write("mine", "mine\n")
    project.git("stash", "push", "--include-untracked", "-qm", "my idea")
    project.play("p.yml")
    assert "holds your stash 'On main: my idea'" in warnings(project) and project.git(
        "stash", "list"
    )
