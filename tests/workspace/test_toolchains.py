"""Real projects, installed by the real pip, uv, npm and pnpm, with no network.

In each, one play writes a syntax error and another a correct new module with its test. A playbook
has no setting for the toolchain, unless its test says so.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import looppool
from looppool.testing.scratch import write_files
from tests.support.installing import Environment
from tests.support.project import ROOT

PNPM = ROOT / ".tools/pnpm/node_modules/.bin/pnpm"
NODE = shutil.which("node")
BACKENDS = {
    "setuptools": "setuptools.build_meta",
    "hatchling": "hatchling.build",
    "uv_build": "uv_build",
}
PLAYBOOK = """
vars: {test: null}
matrix: {change: CHANGES}
workspace: {merge: squash, verify: "{{ test | unquoted }}"}
roles:
  work: {prompt: Go, permissions: edit, next: tests}
  tests: {run: "{{ test | unquoted }}", pass: complete, fail: {to: complete, warn: red}}
"""


@pytest.fixture
def shell(project, monkeypatch):
    """Runs a command in the checkout. `shell.set` changes the user's environment."""

    def run(command):
        done = subprocess.run(
            command, shell=True, cwd=project.path, env=project.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def set(**variables):
        project.env |= {name: str(value) for name, value in variables.items()}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    run.set = set
    run.put_first = lambda folder: set(PATH=f"{folder}{os.pathsep}{project.env['PATH']}")
    set(PYTEST_DISABLE_PLUGIN_AUTOLOAD=1, UV_OFFLINE=1, UV_PYTHON=sys.executable, PIP_NO_INDEX=1)
    set(npm_config_offline="true", npm_config_update_notifier="false")
    return run


def contents(*folders):
    files = (file for folder in folders for file in folder.rglob("*"))
    return {
        file: file.readlink() if file.is_symlink() else file.read_bytes()
        for file in files
        if (file.is_symlink() or file.is_file()) and "__pycache__" not in file.parts
    }


def assert_only_the_correct_change_is_merged(
    project, test, broken, correct, environments, setup=None
):
    """The play's own tests must tell them apart, and so must `verify`. `broken` may be a list."""
    before = contents(*environments)
    changes = [*(broken if isinstance(broken, list) else [broken]), correct]

    def work(request):
        write_files(request.cwd, changes[request.vars["change"]])
        return "Written."

    project.write("p.yml", PLAYBOOK.replace("CHANGES", str([*range(len(changes))])))
    project.commit()
    given = {"vars": {"test": test}, "set": {"workspace.setup": setup} if setup else {}}
    *refused, last = plays = project.play("p.yml", **given, replies={"work": work}).plays

    for play in refused:
        assert (play.outcome, play.ending.cause) == ("failed", "workspace.verify"), play.reason
    assert (last.outcome, last.merged) == ("completed", True), last.reason
    routes = [project.records(looppool.records.Decided, play.id)[-1].route for play in plays]
    assert routes == ["fail"] * (len(changes) - 1) + ["pass"]
    assert project.git("show", "--format=", "--name-only").split() == sorted(correct)
    assert project.git("status", "--porcelain") == ""
    assert contents(*environments) == before


def python_package(project, folder, name, backend, layout, more=""):
    manifest = f"""
        [build-system]
        requires = ["{backend}"]
        build-backend = "{BACKENDS[backend]}"
        [project]
        name = "{name}"
        version = "1"
    """
    project.write(f"{folder}/pyproject.toml", manifest + more)
    project.write(f"{folder}/{layout}/{name}/__init__.py", "")
    project.write(f"{folder}/{layout}/{name}/core.py", "ANSWER = 42\n")
    project.write(".gitignore", "__pycache__\n*.egg-info\n.venv/\nbuild/\n_version.py\n")
    project.write(f"tests/test_{name}.py", python_test(f"{name}.core"))


def python_test(module):
    return (
        f"import unittest, {module}\n"
        "class Test(unittest.TestCase):\n"
        f"    def test_it(self): assert {module}.ANSWER == 42\n"
    )


def python_changes(package):
    new = {f"{package}/new.py": "ANSWER = 42\n"}
    test = {"tests/test_new.py": python_test(f"{Path(package).name}.new")}
    return {f"{package}/core.py": "def (\n"}, new | test


def pip_environment(path, *installs):
    environment = Environment(path)
    environment.install(*installs)
    environment.add_pytest_command()
    return environment


@pytest.mark.parametrize(
    ("backend", "layout", "command"),
    [
        ("setuptools", "src/", "absolute"),
        ("setuptools", "", "active"),
        ("hatchling", "src/", "relative"),
        ("hatchling", "", "sourced"),
    ],
)
def test_pip_with_an_editable_install(project, shell, backend, layout, command):
    """Each kind of install takes one of the ways to reach its environment."""
    python_package(project, ".", "shop", backend, layout)
    environment = pip_environment(project.path / ".venv", "-e", project.path)
    if command == "active":
        shell.put_first(environment.bin)
    test = {
        "active": "pytest -q",
        "absolute": shlex.quote(str(environment.bin / "pytest")),
        "relative": ".venv/bin/pytest",
        "sourced": ". .venv/bin/activate && pytest",
    }[command]
    changes = python_changes(f"{layout}shop")
    assert_only_the_correct_change_is_merged(project, test, *changes, [environment.bin.parent])


@pytest.mark.parametrize("how", ["copied", "from another clone", "strict"])
def test_pip_with_another_kind_of_install(project, shell, how):
    python_package(project, ".", "shop", "setuptools", "src")
    project.commit()
    project.git("clone", "-q", ".", "../clone")
    installs = {
        "copied": [project.path],
        "from another clone": ["-e", project.path.with_name("clone")],
        "strict": ["-e", project.path, "--config-settings=editable_mode=strict"],
    }[how]
    environment = pip_environment(project.home / "venv", *installs)
    shell.put_first(environment.bin)
    changes = python_changes("src/shop")
    assert_only_the_correct_change_is_merged(project, "pytest", *changes, [environment.bin.parent])


def test_pip_with_several_packages(project, shell):
    python_package(project, "packages/shop", "shop", "hatchling", "src")
    python_package(project, "packages/till", "till", "setuptools", "")
    installs = ["-e", project.path / "packages/shop", "-e", project.path / "packages/till"]
    environment = pip_environment(project.home / "venv", *installs)
    shell.put_first(environment.bin)
    broken = [
        {"packages/till/till/core.py": "def (\n"},
        {"packages/till/till/core.py": None},
        {"packages/shop/src/shop": None},
    ]
    _, correct = python_changes("packages/shop/src/shop")
    assert_only_the_correct_change_is_merged(
        project, "pytest", broken, correct, [project.home / "venv"]
    )


def test_a_module_that_the_build_made_comes_along(project, shell):
    python_package(project, ".", "shop", "hatchling", "src")
    project.write("src/shop/__init__.py", "from shop._version import version\n")
    project.write("src/shop/_version.py", "version = '1'\n")
    shell.put_first(pip_environment(project.home / "venv", "-e", project.path).bin)
    assert_only_the_correct_change_is_merged(project, "pytest", *python_changes("src/shop"), [])


@pytest.mark.parametrize(
    ("installer", "where"),
    [
        ("python -m pip", "roles.work.run"),
        ("uv pip", "roles.work.run"),
        ("uv pip", "workspace.setup"),
    ],
)
def test_an_install_in_a_worktree_leaves_the_users_environment_alone(
    project, shell, where, installer
):
    python_package(project, ".", "shop", "setuptools", "src")
    environment = pip_environment(project.home / "venv", "-e", project.path)
    shell.put_first(environment.bin)
    shell.set(VIRTUAL_ENV=environment.bin.parent, UV_PYTHON="")
    project.write("p.yml", "workspace: {verify: pytest}\nroles: {work: {run: pytest}}")
    project.commit()
    before = contents(environment.bin.parent)

    install = f"{installer} install --no-build-isolation --no-deps -e . && pytest"
    result = project.play("p.yml", set={where: install})

    assert result.outcome == "completed", result.reason
    assert contents(environment.bin.parent) == before


def test_a_setup_that_copies_the_project_into_its_own_environment(project, shell):
    python_package(project, ".", "shop", "setuptools", "src")
    environment = pip_environment(project.path / ".venv", "-e", project.path)
    setup = ".venv/bin/python -m pip install -q --no-build-isolation --no-deps ."
    assert_only_the_correct_change_is_merged(
        project, ".venv/bin/pytest", *python_changes("src/shop"), [environment.bin.parent], setup
    )


def test_the_users_own_sitecustomize_still_runs_and_their_pythonpath_leads_to_the_copy(
    project, shell
):
    project.write("tools/sitecustomize.py", "import os\nos.environ['SEEN'] = __file__\n")
    shell.set(PYTHONPATH=project.path / "tools")
    show = "python3 -c 'import os; print(os.path.relpath(os.environ[\"SEEN\"]))'"
    project.write("p.yml", json.dumps({"workspace": {}, "roles": {"work": {"run": show}}}))
    project.commit()
    assert project.play("p.yml").reason == "tools/sitecustomize.py"


@pytest.mark.parametrize("kind", ["src", "flat", "workspace", "active", "named"])
def test_uv(project, shell, kind):
    package, more = "src/shop", ""
    if kind == "flat":
        package, more = "shop", '    [tool.uv.build-backend]\n        module-root = ""\n'
    if kind == "workspace":
        python_package(project, "packages/till", "till", "uv_build", "src")
        package = "packages/till/src/till"
        more = """    dependencies = ["till"]
        [tool.uv]
        workspace = {members = ["packages/*"]}
        sources = {till = {workspace = true}}
        """
    python_package(project, ".", "shop", "uv_build", "" if kind == "flat" else "src", more)
    environment = project.home / "named" if kind == "named" else project.path / ".venv"
    if kind == "named":
        shell.set(UV_PROJECT_ENVIRONMENT=environment)
    shell("uv sync")
    if kind == "active":
        shell.put_first(environment / "bin")
        shell.set(VIRTUAL_ENV=environment)
    test = "uv run python -m unittest discover -s tests"
    assert_only_the_correct_change_is_merged(project, test, *python_changes(package), [environment])


@pytest.fixture
def node(project, shell):
    """Installs the project's packages with npm or pnpm. `pad` is a dependency from outside."""
    if not (NODE and PNPM.exists()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test` installs pnpm")
    shell.put_first(f"{Path(NODE).parent}{os.pathsep}{PNPM.parent}")
    for name in ("pad", "extra"):
        manifest = {"name": name, "version": "1.0.0", "bin": {name: "cli.js"}}
        files = {"index.js": "module.exports = 42", "cli.js": "#!/usr/bin/env node\n"}
        write_files(project.home / name / "package", files | {"package.json": json.dumps(manifest)})
        shutil.make_archive(project.home / name, "gztar", project.home / name, "package")
    project.write(".gitignore", "node_modules/\n")


def package_json(project, folder, name, **keys):
    pad = {"pad": f"file:{project.home / 'pad.tar.gz'}"}
    keys["dependencies"] = pad | keys.get("dependencies", {})
    project.write(f"{folder}/package.json", json.dumps({"name": name, "version": "1.0.0", **keys}))
    project.write(f"{folder}/index.js", "module.exports = require('pad')\n")


def node_test(module):
    return f"require('node:assert').equal(require('{module}'), 42)\n"


@pytest.mark.parametrize("tool", ["npm", "pnpm"])
def test_a_single_javascript_package(project, shell, node, tool):
    package_json(project, ".", "shop", scripts={"test": "pad && node --test"})
    project.write("test/index.js", node_test(".."))
    shell(f"{tool} install")
    correct = {"new.js": "module.exports = require('pad')\n", "test/new.js": node_test("../new")}
    modules = [project.path / "node_modules"]
    assert_only_the_correct_change_is_merged(
        project, f"{tool} test", {"index.js": "function (\n"}, correct, modules
    )


@pytest.mark.parametrize("tool", ["npm", "pnpm"])
def test_javascript_workspaces(project, shell, node, tool):
    workspaces = {"workspaces": ["packages/*"]} if tool == "npm" else {}
    test = {"test": "cd packages/shop && node --test"}
    package_json(project, ".", "top", private=True, scripts=test, **workspaces)
    package_json(project, "packages/till", "till")
    till = {"till": "*" if tool == "npm" else "workspace:*"}
    package_json(project, "packages/shop", "shop", dependencies=till)
    project.write("pnpm-workspace.yaml", "packages: [packages/*]\n")
    project.write("packages/shop/test/till.js", node_test("till"))
    shell(f"{tool} install")
    correct = {
        "packages/till/new.js": "module.exports = require('pad')\n",
        "packages/shop/test/new.js": node_test("till/new"),
    }
    modules = [project.path / "node_modules", *project.path.glob("packages/*/node_modules")]
    assert_only_the_correct_change_is_merged(
        project, f"{tool} test", {"packages/till/index.js": "function (\n"}, correct, modules
    )


@pytest.mark.parametrize("tool", ["npm", "pnpm"])
def test_a_new_dependency_leaves_the_users_packages_alone_and_needs_a_setup(
    project, shell, node, tool
):
    package_json(project, ".", "shop")
    shell(f"{tool} install")
    add = f"echo x >> node_modules/pad/cli.js && {tool} add $HOME/extra.tar.gz"
    workspace = {"merge": "squash", "verify": "node -e 'require(\"extra\")'"}
    project.write("p.yml", json.dumps({"workspace": workspace, "roles": {"work": {"run": add}}}))
    project.commit()
    before = contents(project.path / "node_modules")

    result = project.play("p.yml")

    assert "The play changed package" in result.reason and "workspace.setup" in result.reason
    assert contents(project.path / "node_modules") == before
    result = project.resume(set={"workspace.setup": f"{tool} install"})
    assert result.plays[0].merged, result.reason
