import os

import pytest

from tests.support.project import ROOT


@pytest.fixture
def forge_tools(project, monkeypatch):
    """Put the pinned gh, actionlint and jq on the project's PATH."""
    if not (folder := ROOT / ".tools/forge/bin").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test` installs gh")
    project.env["PATH"] = f"{folder}{os.pathsep}{project.env['PATH']}"
    monkeypatch.setenv("PATH", project.env["PATH"])
