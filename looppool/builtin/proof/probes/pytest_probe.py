"""A pytest plugin that writes down each test's result.

looppool installs it for one run, by a folder on `PYTHONPATH`. It takes that folder out of the
environment again, so that a pytest which a test starts is left alone. It runs in the user's
Python, 3.8 or later, so it imports nothing of looppool.
"""

from __future__ import annotations

import ast
import builtins
import json
import os
import re
import shlex
import sys
import time
from collections.abc import Generator
from types import ModuleType
from typing import Any

import pytest

_HERE = os.path.dirname(os.path.abspath(__file__))
_SESSION = "pytest"
_RANKS = ("passed", "skipped", "failed", "broken")
_MISSING = "__looppool_missing__"

with open(os.path.join(_HERE, "settings.json"), encoding="utf-8") as _file:
    _SETTINGS = json.load(_file)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> None:
    """The options in the environment are only for a pytest that cannot find this plugin."""
    for option in _SETTINGS["options"]:
        if option in args:
            args.remove(option)
    for name, ours in (("PYTEST_ADDOPTS", shlex.join(_SETTINGS["options"])), ("PYTHONPATH", _HERE)):
        os.environ[name] = re.sub(f"[ :]?{re.escape(ours)}", "", os.environ.get(name, ""))
        if not os.environ[name]:
            del os.environ[name]
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    early_config.pluginmanager.register(Recorder(early_config))


class Recorder:
    def __init__(self, config: Any) -> None:
        self._config = config
        self._statuses: dict[str, int] = {}
        path = os.path.join(_SETTINGS["folder"], f"{time.time_ns()}.jsonl")
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._write, self._dumps = os.write, json.dumps  # the user's tests may patch these

    def _note(self, name: str, status: str | None, message: str = "") -> None:
        """A later line for one name replaces an earlier, and a status of None takes it back."""
        line = self._dumps({"name": name, "status": status, "message": message[:2000]})
        self._write(self._fd, f"{line}\n".encode())

    def _name(self, nodeid: str) -> str:
        path, colons, rest = nodeid.partition("::")
        root = str(getattr(self._config, "rootpath", None) or self._config.rootdir)
        return os.path.relpath(os.path.join(root, path), _SETTINGS["cwd"]) + colons + rest

    def _add(self, report: Any, status: str) -> None:
        name = self._name(report.nodeid)
        if _RANKS.index(status) >= self._statuses.get(name, 0):
            self._statuses[name] = _RANKS.index(status)
            self._note(name, status, _message(report) if status != "passed" else "")

    def pytest_configure(self, config: Any) -> None:
        if _SETTINGS["is_clean"]:
            config.option.maxfail, config.option.continue_on_collection_errors = 0, True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_report_header(self) -> Generator[None, Any, None]:
        for lines in (yield).get_result():
            if isinstance(lines, list):
                kept = (re.sub(r"looppool-probe-1, |(, )?looppool-probe-1", "", x) for x in lines)
                lines[:] = [line for line in kept if line != "plugins: "]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._note(_SESSION, "broken", "The process ended before the tests did.")

    def pytest_sessionfinish(self) -> None:
        self._note(_SESSION, None)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._add(report, "broken" if report.failed else "skipped")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if (name := self._name(nodeid)) not in self._statuses:
            self._note(name, "failed", "The test did not end.")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome in _RANKS and (report.when == "call" or not report.passed):
            self._add(report, report.outcome)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        """A name that the code lacks is to fail the tests that use it, and not their whole file."""
        if not (_SETTINGS["is_mixed"] and type(collector) is pytest.Module):
            yield
            return
        plain = builtins.__import__
        builtins.__import__ = _lenient(plain, str(getattr(collector, "path", "")))
        try:
            report = (yield).get_result()
        finally:
            builtins.__import__ = plain
        names = vars(collector.obj) if report.passed else {}
        for name in [name for name, value in names.items() if type(value) is _Missing]:
            del names[name]


def _message(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2])
    said = re.findall(r"^E +(.+)", str(report.longrepr), re.M)
    return getattr(report, "wasxfail", "") or (said[0] if said else "")


class _Missing:
    """Stands for what could not be imported, while a file of tests is being loaded."""

    def __getattr__(self, name: str) -> _Missing:
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return self


def _lenient(plain: Any, file: str) -> Any:
    """Wrap `__import__`. An import inside a `try` or a function is left to fail."""

    def lenient(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        caller = sys._getframe(1)
        if caller.f_code.co_filename != file or caller.f_lineno not in _import_lines(file):
            return plain(name, globals, locals, fromlist, level)
        try:
            module = plain(name, globals, locals, fromlist, level)
        except ModuleNotFoundError:
            module = None
        if not fromlist or "*" in fromlist:
            return module or (ModuleType(name) if fromlist else _Missing())
        wanted = {each: getattr(module, each, _Missing()) for each in fromlist}
        partial = ModuleType(name)
        vars(partial).update(wanted)
        return partial

    return lenient


def _import_lines(file: str) -> set[int]:
    with open(file, "rb") as source:
        statements = ast.parse(source.read()).body
    return {each.lineno for each in statements if isinstance(each, (ast.Import, ast.ImportFrom))}
