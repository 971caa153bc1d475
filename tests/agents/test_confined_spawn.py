"""What is put right after a confined claude."""

import os

from looppool.agents.claude.confined_spawn import remove_placeholders


def test_the_users_own_files_are_not_taken_for_placeholders(project):
    project.write(".bashrc", "").chmod(0o444)
    project.write(".profile", "mine\n").chmod(0o444)
    project.write(".zshrc", "")
    remove_placeholders(project.path)
    assert sorted(os.listdir(project.path)) == [".profile", ".zshrc"]
