"""What is left of a run that is refused."""

import pytest

import looppool
from looppool import UsageError


def test_a_refused_run_leaves_the_one_before_it_as_the_latest(project):
    class Refusing:
        @looppool.hookimpl
        def looppool_executor(self):
            raise UsageError("not now")

    first = project.play("roles: {work: {run: 'true'}}\n")
    with pytest.raises(UsageError, match="not now"):
        project.play("playbook.yml", plugins=[Refusing()])
    assert looppool.open_run().id == first.id
