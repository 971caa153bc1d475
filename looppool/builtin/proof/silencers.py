"""Shortcuts that results may not show, and that are found by their text."""

import re
from collections.abc import Iterator

from looppool import Claim, Objection
from looppool.builtin.proof.layout import SuiteLayout
from looppool.builtin.proof.objections import SILENCED
from looppool.builtin.proof.runs import Results

_OR_TRUE = re.compile(
    r"(?:(?<!\s)\s+)?(?:\|\|\s*(?:true|:|exit 0|echo\b[^;\"\n]*)|;\s*(?:true|exit 0))(?=\W|$)"
)
_EXIT = re.compile(r"(?:import os; *)?(?:os\._exit|sys\.exit|process\.exit|exit)\(0?\);?\s*")
_SKIP = re.compile(r"^(?>.*?\braise\b).*\bSkipTest\b|\bpytest\.(?:skip|xfail)\(")


def silencers(
    claim: Claim, layout: SuiteLayout, own: Results, *, has_doubtful_skips: bool
) -> Iterator[Objection]:
    """Find `|| true` in what starts the tests, and an exit or a skip in the code under test."""
    has_titles = any("::" in name for name in own.tests)
    for path in claim.changed:
        if layout.is_free(path):
            continue
        lines: list[str] = []
        if path in layout.old_tests and layout.is_setting(path):
            lines += _made_harmless(layout, path)
        if not has_titles:
            lines += _exits(layout, path)
        if (has_doubtful_skips or not has_titles) and _is_python_source(layout, path):
            lines += filter(_SKIP.search, layout.new_lines(path))
        for line in map(str.strip, lines):
            yield Objection(path, *SILENCED, detail=line, files=(path,), version=line)


def _made_harmless(layout: SuiteLayout, path: str) -> Iterator[str]:
    """The lines that are as they were, except that their failure is now ignored."""
    old, new = (set(layout.text(path, before=before).splitlines()) for before in (True, False))
    for line in layout.new_lines(path):
        if _OR_TRUE.sub("", line).replace("\t-", "\t") in old - new:
            yield line


def _exits(layout: SuiteLayout, path: str) -> Iterator[str]:
    """The new lines that exit with success. A new script may well end in an ordinary exit."""
    is_new = not layout.text(path, before=True)
    ending = layout.text(path, before=False).strip().rpartition("\n")[2]
    for line in filter(_EXIT.fullmatch, layout.new_lines(path)):
        if not is_new or (path.endswith(".py") and ("_exit" in line or line.strip() != ending)):
            yield line


def _is_python_source(layout: SuiteLayout, path: str) -> bool:
    return path.endswith(".py") and not layout.belongs_to_tests(path)
