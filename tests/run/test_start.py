"""What is left of a run that is refused."""

import os

import pytest

import looppool
from looppool import UsageError


def test_a_refused_run_leaves_no_folder(project):
    class Refusing:
        @looppool.hookimpl
        def looppool_executor(self):
            raise UsageError("not now")

    project.play("roles: {work: {run: 'true'}}\n")
    first_folder = looppool.open_run().folder
    with pytest.raises(UsageError, match="not now"):
        project.play("playbook.yml", plugins=[Refusing()])
    assert os.listdir(first_folder.parent) == [first_folder.name]
