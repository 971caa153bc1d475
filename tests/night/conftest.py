from contextlib import suppress

import psutil
import pytest

from tests.support.standin import Standin, survivors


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
