import os
import shutil
from pathlib import Path

import pytest

from tests.support.installing import Environment
from tests.support.project import ROOT

_PROGRAMS = {
    "node": shutil.which("node"),
    "jest": ROOT / ".tools/js/node_modules/.bin/jest",
    "vitest": ROOT / ".tools/js/node_modules/.bin/vitest",
    "go": ROOT / ".tools/go/bin/go",
    "cargo": shutil.which("cargo"),
}
_RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))


@pytest.fixture(scope="session")
def users_environment(tmp_path_factory):
    """The proof starts pytest hundreds of times here, and it starts sooner than in our own."""
    environment = Environment(tmp_path_factory.mktemp("venv").resolve())
    environment.add_pytest_command()
    return environment


@pytest.fixture
def project(project, monkeypatch, users_environment):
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
    set(PATH=f"{users_environment.bin}{os.pathsep}{project.env['PATH']}")
    set(PYTEST_ADDOPTS="-p no:unraisableexception")  # it ends each run by collecting garbage
    return project
