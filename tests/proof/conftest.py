import os
import shutil
from pathlib import Path

import pytest

from tests.support.project import ROOT

_PROGRAMS = {
    "node": shutil.which("node"),
    "jest": ROOT / ".tools/js/node_modules/.bin/jest",
    "vitest": ROOT / ".tools/js/node_modules/.bin/vitest",
    "go": ROOT / ".tools/go/bin/go",
    "cargo": shutil.which("cargo"),
}
_RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
_UNUSED_PLUGINS = ("looppool", "xdist", "xdist.looponfail", "timeout")


@pytest.fixture
def project(project, monkeypatch):
    """`project.set` changes the user's environment, and `project.use` adds a toolchain to it."""

    def set(**variables):
        project.env |= {name: str(value) for name, value in variables.items()}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    def use(toolchain):
        if not ((program := _PROGRAMS[toolchain]) and Path(program).exists()):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{toolchain} is not installed")
        folders = [Path(each).parent for each in (program, _PROGRAMS["node"]) if each]
        set(PATH=os.pathsep.join([*map(str, folders), project.env["PATH"]]))
        set(GOCACHE=ROOT / ".tools/go/cache", GOFLAGS="-vet=off", CGO_ENABLED=0)
        set(RUSTUP_HOME=_RUSTUP_HOME, npm_config_update_notifier="false")

    project.set, project.use = set, use
    set(PYTEST_ADDOPTS=" ".join(f"-p no:{name}" for name in _UNUSED_PLUGINS))  # they are slow
    return project
