import json

import pytest

from looppool.pluginmanager.manager import Plugins
from looppool.run.collection import collect
from looppool.run.config import Config


class Backlog:
    """A playbook with tasks, whose one role adds a file that is named for its task."""

    def __init__(self, project):
        self.project = project

    def write(self, files, *, workspace=None, **axis):
        for name, content in files.items():
            content = json.dumps(content) if isinstance(content, dict | list) else content
            data = content if isinstance(content, bytes) else content.encode()
            self.project.write(name, "").write_bytes(data)
        playbook = {
            "matrix": {"t": {**(axis or {"glob": "t/*"}), "tasks": True}},
            "roles": {"work": {"run": "test ! -f $HOME/{{ t.id }} && ls > {{ t.id }}.out"}},
            "workspace": {"merge": "squash", **(workspace or {})},
        }
        self.project.write("p.yml", json.dumps(playbook))

    def commit(self, files, **keys):
        self.write(files, **keys)
        self.project.commit()

    def collect(self, files=None, **axis):
        if files is not None:
            self.write(files, **axis)
        path = self.project.path
        return collect(Config.load("p.yml", path, Plugins((), path, installed=False)))

    def names(self, files=None, **axis):
        return [values["t"] for values in self.collect(files, **axis).plays.values()]

    def break_task(self, id):
        """The play of this task fails until the file that is returned is deleted."""
        (flag := self.project.home / id).touch()
        return flag

    def play(self, **options):
        """A play that breaks is `failed`, and so can be resumed."""
        more = {"roles.work.fail": "retry", "budget.failures": 1} | options.pop("set", {})
        return self.project.play("p.yml", set=more, **options)


@pytest.fixture
def backlog(project):
    return Backlog(project)
