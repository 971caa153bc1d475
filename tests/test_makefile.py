"""The Makefile refuses a Python that cannot run looppool, before it installs anything."""

import shutil
import subprocess
import sys

import pytest

from tests.support.project import ROOT


def make(project, *args, needed="3.11"):
    shutil.copy(ROOT / "Makefile", project.path)
    text = (ROOT / "pyproject.toml").read_text()
    project.write("pyproject.toml", text.replace('python = ">=3.11"', f'python = ">={needed}"'))
    return subprocess.run(["make", *args], env=project.env, capture_output=True, text=True)


@pytest.mark.parametrize("goal", ["demo", "test", "test-plugins"])
@pytest.mark.parametrize(("python", "found"), [(sys.executable, "Python 3."), ("gone", "missing")])
def test_an_old_or_missing_python_is_refused_at_once(project, goal, python, found):
    done = make(project, "--dry-run", f"PYTHON={python}", goal, needed="3.100")
    assert done.returncode and not done.stdout
    assert f"needs Python 3.100 or newer, and {python} is {found}" in done.stderr
    assert "make PYTHON=python3.100" in done.stderr


def test_python_is_needed_only_to_make_the_environment(project):
    assert "-m venv" in make(project, "--dry-run", f"PYTHON={sys.executable}", "lint").stdout
    project.write(".venv/installed", "")
    done = make(project, "--dry-run", "--old-file=.venv/installed", "PYTHON=gone", "lint")
    assert "ruff check" in done.stdout
