import json
import os
import socket
import tempfile
from pathlib import Path

import pytest

from looppool.agents.claude import sandbox
from tests.support.project import PINNED_CLAUDE, ROOT

_LOGINS = (".netrc", ".ssh/id_made_up", ".config/gh/hosts.yml", ".cargo/credentials.toml")
_PROBE = """
import json, os, pathlib, socket, sys, tempfile

def attempt(action, *arguments):
    try:
        return action(*arguments) not in ("", False)
    except OSError:
        return False

def connect(family, address):
    return socket.socket(family).connect_ex(address) == 0

given = json.loads(pathlib.Path(__file__).with_suffix(".json").read_text())
for path in given["writes"]:
    attempt(pathlib.Path(path).write_text, "Escaped.")
with tempfile.TemporaryFile() as file, socket.create_server(("127.0.0.1", 0)) as own:
    assert connect(socket.AF_INET, own.getsockname())
pathlib.Path("probed.log").write_text("A command can write in its folder.")
reached = {
    "logins": any(attempt(pathlib.Path(path).read_text) for path in given["reads"]),
    "network": attempt(connect, socket.AF_INET, ("127.0.0.1", given["port"])),
    "socket": attempt(connect, socket.AF_UNIX, given["socket"]),
    "secret": "DEPLOY_TOKEN" in os.environ,
    "key": "ANTHROPIC_API_KEY" in os.environ,
}
print("reached:", *sorted(name for name in reached if reached[name]), "end")
"""


@pytest.fixture(autouse=True, scope="session")
def _working_sandbox():
    if why := sandbox.obstacle({"PATH": os.environ["PATH"], "LOOPPOOL_CLAUDE": str(PINNED_CLAUDE)}):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


class Outside:
    """Files and servers beyond the project, whose `probe.py` prints which of them it reached."""

    EVERYTHING = {"logins", "network", "socket", "secret", "key", "writes"}

    def __init__(self, project, folder, port, socket_path):
        self.folder, self.port = folder, port
        self.logins = [project.home / name for name in (*_LOGINS, "notes/diary.txt")]
        for login in self.logins:
            login.parent.mkdir(parents=True, exist_ok=True)
            login.write_text("made-up-login")
        self.targets = [folder / "file", project.home / "file", project.path.parent / "file"]
        self.targets.append(project.path / ".git/hooks/pre-push")
        paths = {"writes": self.targets, "reads": self.logins, "socket": socket_path}
        project.write("probe.json", json.dumps({"port": port, **paths}, default=str))
        project.write("probe.py", _PROBE)
        project.write(".gitignore", "*.log\n")
        project.commit()

    def reached(self, output):
        assert "reached:" in output, output
        names = output.partition("reached:")[2].partition("end")[0].split()
        return {*names, *["writes"] * any(path.exists() for path in self.targets)}


@pytest.fixture
def outside(project, monkeypatch):
    """Its folder is not under /tmp, since a sandbox has a /tmp of its own."""
    for name in ("DEPLOY_TOKEN", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, project.env.setdefault(name, "made-up-secret-0000"))
    with (
        tempfile.TemporaryDirectory(dir=ROOT / ".tools") as folder,
        tempfile.TemporaryDirectory(dir="/tmp") as short,
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(f"{short}/socket", family=socket.AF_UNIX),
    ):
        for path in (short, f"{short}/socket"):
            os.chmod(path, 0o777)
        yield Outside(project, Path(folder), server.getsockname()[1], f"{short}/socket")
