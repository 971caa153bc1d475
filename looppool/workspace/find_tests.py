"""Finding a project's test command from its files."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from looppool.system.files import read_text
from looppool.system.globs import matching
from looppool.workspace.python import active_environment

_PYTEST_SETTINGS = {
    "pytest.ini": "",
    "conftest.py": "",
    "pyproject.toml": "[tool.pytest",
    "setup.cfg": "[tool:pytest]",
    "tox.ini": "[pytest]",
}
_TEST_FOLDERS = ("", "test*/**/", "*/", "*/test*/**/", "src/**/")
_NPM_TEST = re.compile(r'"scripts"\s*:\s*\{(?:"(?:\\.|[^"\\])*"|[^"}])*?"test"\s*:\s*"(.*)"')
_NO_TEST = re.compile(r"no test specified|--watch(?!(All)?=false)")
"""npm writes the first into a new package, and a command with the second never ends."""


def find_tests(folder: Path, env: Mapping[str, str]) -> str:
    """The first command that the project's files call for and that can be started, or `""`."""
    for command in _candidates(folder, env):
        program = command.split()[0]
        if shutil.which(folder / program if "/" in program else program, path=env.get("PATH")):
            return command
    return ""


def _candidates(folder: Path, env: Mapping[str, str]) -> Iterator[str]:
    def text(name: str) -> str:
        return read_text(folder / name, 2**26) if os.path.isfile(folder / name) else ""

    is_configured = any(
        (folder / name).exists() and sign in text(name) for name, sign in _PYTEST_SETTINGS.items()
    )
    if is_configured or _has_python_tests(folder):
        if 'name = "pytest"' in text("uv.lock"):
            yield "uv run pytest"
        if not _has_chosen_environment(folder, env):
            yield from (f"{name}/bin/pytest" for name in (".venv", "venv"))
        yield "pytest"
    if (script := _NPM_TEST.search(text("package.json"))) and not _NO_TEST.search(script[1]):
        yield "npm test"
    if (folder / "Cargo.toml").exists():
        yield "cargo test"
    if (folder / "go.mod").exists():
        yield "go test ./..."
    if re.search(r"^test[ \t]*:(?!=)", text("GNUmakefile") or text("Makefile"), re.M):
        yield "make test"


def _has_chosen_environment(folder: Path, env: Mapping[str, str]) -> bool:
    """True if a virtual environment is active, unless it is outside the project and looppool's.

    That one may be active only for looppool's sake, and has a pytest but not the project.
    """
    if "VIRTUAL_ENV" not in env:
        return False
    own = Path(sys.prefix).resolve()
    is_in_project = own.is_relative_to(env.get("LOOPPOOL_PROJECT", folder))
    return is_in_project or active_environment(os.environ) != own


def _has_python_tests(folder: Path) -> bool:
    patterns = (place + name for place in _TEST_FOLDERS for name in ("test_*.py", "*_test.py"))
    found = (path for each in patterns for path in matching(each, folder))
    return any("node_modules" not in path for path in found)
