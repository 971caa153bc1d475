"""`looppool test`: pytest, for the playbooks' tests alone."""

import os
from collections.abc import Sequence

from looppool.cli.arguments import Parser

# A project's own pytest settings, conftest.py and Python tests are for its own environment,
# which need not be the one that looppool is installed in.
_PLAYBOOKS_ALONE = (
    *("-c", os.devnull, "--rootdir=.", "--noconftest", "-o", "python_files="),
    *("-p", "looppool", "-p", "no:doctest", "--assert=plain", "--no-header"),
)


def parser() -> Parser:
    parser = Parser("test", epilog="Other flags go to pytest: -k, -x, --lf, -v, --junitxml, …")
    parser.add_argument(
        "paths", metavar="PATH", nargs="*", help="a test_*.yml, or a folder (default: this one)"
    )
    parser.add_argument(
        "--require-routes", action="store_true", help="fail if there is a route that no case took"
    )
    return parser


def main(argv: Sequence[str]) -> int:
    if "-h" in argv or "--help" in argv:
        parser().print_help()
        return 0
    import pytest

    exit_code = pytest.main([*_PLAYBOOKS_ALONE, *argv])
    if exit_code == pytest.ExitCode.NO_TESTS_COLLECTED:
        print("No case was selected from any test_*.yml (`looppool init` writes one).")
    return int(exit_code)
