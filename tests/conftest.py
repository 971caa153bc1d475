import dataclasses
import os
import signal
from contextlib import ExitStack, suppress

import psutil
import pytest

from looppool.run.start import start
from looppool.testing.model_server import ModelServer, Reply, claude_environment
from tests.support.project import PINNED_CLAUDE, Project
from tests.support.standin import Standin, survivors


def pytest_configure():
    """`nohup make test &` ignores two signals, and the runners under test would inherit that."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project. This process gets its bare environment too, for plays that run in it."""
    for name in ("project", "home"):
        (tmp_path / name).mkdir()
    project = Project(tmp_path.resolve() / "project", tmp_path.resolve() / "home")
    for name in [name for name in os.environ if not name.startswith(("PYTEST_", "CI"))]:
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project.path)
    return project


@pytest.fixture
def model(project, monkeypatch):
    """`model(script)` points the project's claude, the real and pinned one, at a scripted model.

    The script sees only the main requests. It may return plain text.
    """
    if not PINNED_CLAUDE.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test` installs claude")

    def serve(script):
        def answer(request):
            reply = script(request) if request.kind != "title" else '{"title": "Test"}'
            return Reply(reply) if isinstance(reply, str) else reply

        server = servers.enter_context(ModelServer(answer))
        project.env |= claude_environment(PINNED_CLAUDE, server.url, project.home, project.path)
        for name, value in project.env.items():
            monkeypatch.setenv(name, value)
        return server

    with ExitStack() as servers:
        yield serve


@pytest.fixture
def standin(project, tmp_path, monkeypatch):
    """The project's claude. A test that leaves a process behind fails, and the process is ended."""
    standin = Standin(tmp_path / "standin")
    project.env["LOOPPOOL_CLAUDE"] = str(standin.path)
    monkeypatch.setenv("LOOPPOOL_CLAUDE", str(standin.path))
    yield standin
    left = survivors(project.path)
    for process in left:
        with suppress(psutil.Error):
            process.kill()
    assert not left


@pytest.fixture
def no_sleep(monkeypatch):
    """Waits are journaled, and take no time."""
    monkeypatch.setattr("looppool.api.start", lambda c: start(dataclasses.replace(c, is_test=True)))
