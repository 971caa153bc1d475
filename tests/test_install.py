"""looppool as users get it: installed, and far from its checkout."""

import json
import re
import shutil
import subprocess
import sys
import tomllib

import grimp
import pytest

from tests.support.installing import Environment, copy_of_checkout
from tests.support.project import ROOT, Project


def wheel(source, environment):
    """By way of the sdist, as `python -m build` does it."""
    build = [environment.python, "-m", "hatchling", "build", "-t", "sdist"]
    subprocess.run(build, cwd=source.path, env=source.env, check=True, capture_output=True)
    dist = source.path / "dist"
    (sdist,) = dist.glob("*.tar.gz")
    environment.pip("wheel", "--no-index", "--no-deps", "--no-build-isolation", "-w", dist, sdist)
    (built,) = dist.glob("looppool_runner-*.whl")
    return built


def git_url(source, environment):
    source.commit()
    return f"git+{source.path.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_plays_supervise_by_name_from_another_folder(package, project, model, tmp_path):
    source = Project(copy_of_checkout(tmp_path / "source"), project.home)
    environment = Environment(tmp_path / "venv")
    environment.install(package(source, environment))
    shutil.rmtree(source.path)
    model(lambda request: "[COMPLETE] Seen" if "You supervise" in request.system else "Done.")

    def run(program, *args):
        command = [environment.bin / program, *args]
        done = subprocess.run(command, env=project.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    home = run("python", "-c", "import looppool; print(looppool.__file__)")
    assert home.startswith(str(environment.site))
    (play,) = json.loads(run("looppool", "play", "supervise", "A task", "--json"))["plays"]
    assert (play["outcome"], play["path"]) == ("completed", ["worker", "supervisor"])
    if package is wheel:
        run("looppool", "init", "supervise")
        assert " passed" in run("looppool", "test")


def test_every_library_that_the_package_imports_is_a_dependency():
    graph = grimp.build_graph("looppool", include_external_packages=True, cache_dir=None)
    imported = {name for name in graph.modules if "." not in name} - sys.stdlib_module_names
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert imported - {re.split(r"\W", name)[0] for name in declared} <= {"looppool"}
