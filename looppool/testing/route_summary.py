"""The routes that no case took, gathered from the reports of a whole pytest session."""

from collections import Counter
from pathlib import Path
from typing import Any, TypedDict

import pytest

RouteLocation = tuple[str, int, str]
"""A route's file, line and description. These are plain values, so that xdist can send them."""


class Coverage(TypedDict):
    """The routes that one test took, and those that its playbook has."""

    taken: list[RouteLocation]
    offered: list[RouteLocation]
    file_cases: int
    """The number of cases in the test's file, or 0 for a Python test, which requires no route."""


COVERAGE = pytest.StashKey[Coverage]()


class RouteSummary:
    def __init__(self, required: bool) -> None:
        self._required = required
        self._offered: set[RouteLocation] = set()
        self._taken: set[RouteLocation] = set()
        self._not_run: Counter[str] = Counter()
        """How many cases of each test file have not been played."""

    @pytest.hookimpl
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        coverage: Coverage | None = getattr(report, "looppool_routes", None)
        if coverage:
            self._offered.update((file, line, text) for file, line, text in coverage["offered"])
            self._taken.update((file, line, text) for file, line, text in coverage["taken"])
            if coverage["file_cases"]:
                left = self._not_run.get(report.fspath, coverage["file_cases"])
                self._not_run[report.fspath] = max(left - 1, 0)

    @pytest.hookimpl
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worker = hasattr(session.config, "workerinput")  # an xdist worker sees only a part
        if self._required and self._offered - self._taken and not is_worker:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl
    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if not self._offered:
            return
        write = terminalreporter.write_line
        missed = sorted(self._offered - self._taken)
        count = f"{len(self._offered) - len(missed)} of {len(self._offered)} routes taken"
        if not missed:
            write(count, green=True)
        elif self._not_run.total() and not self._required:
            write(f"{count} so far (the rest are listed once every case is played)")
        else:
            from looppool.system.terminal import printable

            colour = {"red" if self._required else "yellow": True}
            terminalreporter.section("routes that no case took", **colour)
            for file, line, text in missed:
                write(printable(f"{_relative(Path(file), config)}:{line}: {text}"))
            write(f"FAILED: {count}, under --require-routes" if self._required else count, **colour)


def _relative(file: Path, config: pytest.Config) -> Path:
    folder = config.invocation_params.dir
    return file.relative_to(folder) if file.is_relative_to(folder) else file
