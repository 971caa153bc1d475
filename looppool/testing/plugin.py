"""The pytest plugin.

Every pytest run in an environment that has looppool loads this, so it imports the rest only once
there is something of ours to test.
"""

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from looppool.testing.route_summary import COVERAGE, RouteSummary

if TYPE_CHECKING:
    from looppool.testing.playground import Playground


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("looppool").addoption(
        "--require-routes",
        action="store_true",
        help="fail if a tested playbook has a route that no case took",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "looppool: a case of a playbook's test_*.yml")
    config.pluginmanager.register(RouteSummary(config.getoption("require_routes")))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix not in (".yml", ".yaml"):
        return None
    if not (file_path.name.startswith("test_") or parent.session.isinitpath(file_path)):
        return None
    from looppool.testing.suite_detection import is_suite

    if not is_suite(file_path):
        return None
    from looppool.testing.collector import SuiteFile

    return SuiteFile.from_parent(parent, path=file_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Routes travel in the report, which is all that xdist sends back from a worker."""
    report = yield
    if report.when == "call" and COVERAGE in item.stash:
        report.looppool_routes = item.stash[COVERAGE]  # type: ignore[attr-defined]
    return report


@pytest.fixture
def playground(
    tmp_path_factory: pytest.TempPathFactory, request: pytest.FixtureRequest
) -> "Playground":
    """A scratch git repository in which to play looppool playbooks, with scripted agents."""
    from looppool.testing.playground import Playground

    return Playground(tmp_path_factory.mktemp("playground"), request.node)
