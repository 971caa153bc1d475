"""Which of the user's stashes are given back after a play."""

from tests.support.pool import playbook


def test_an_older_stash_of_untracked_files_is_given_back(project):
    playbook(project, "git stash pop stash@{1}", merge=True)
    for name in ("older", "newer"):
        project.write(name, f"{name}\n")
        project.git("stash", "push", "--include-untracked", "-qm", name)
    result = project.play("p.yml")
    assert result.outcome == "failed" and "your stash 'On main: older'" in result.reason
    assert project.git("stash", "list", "--format=%gs") == "On main: older\nOn main: newer"
