"""Packages that the old code needs, and that the work may have uninstalled.

A clean copy has the packages that are installed now. Without one of its own, the old code fails
there as it never did at the start.
"""

import re
from pathlib import PurePosixPath

from looppool import Claim
from looppool.builtin.proof.layout import SuiteLayout
from looppool.builtin.proof.manifests import is_manifest
from looppool.builtin.proof.runs import Results, Runs

_MISSING = re.compile(r"(?:No module named|Cannot find (?:module|package)) ['\"](@?\w[\w-]*)")


class LostPackages:
    def __init__(self, claim: Claim, layout: SuiteLayout, runs: Runs) -> None:
        self._start = runs.start
        self.names = _missing_in(runs.start) - _missing_in(runs.own)
        if claim.first_result:
            self.names -= _missing_in(Results(claim.first_result))
        if self.names:
            self.names -= _names_of_files(claim) | _newly_listed(claim, layout)

    def kept_from_passing(self, test: str) -> bool:
        """True if a test got no fair run on the old code."""
        if not self.names or test in self._start.broken:
            return False
        text = self._start.message(test) if self._start else self._start.output
        return not self.names.isdisjoint(_MISSING.findall(text))


def _missing_in(results: Results) -> set[str]:
    texts = map(results.message, results.failures) if results else [results.output]
    return {name for text in texts for name in _MISSING.findall(text)}


def _names_of_files(claim: Claim) -> set[str]:
    paths = map(PurePosixPath, (*claim.files, *claim.changed))
    return {name for path in paths for name in (*path.parts[:-1], path.stem)}


def _newly_listed(claim: Claim, layout: SuiteLayout) -> set[str]:
    def words(*, before: bool) -> set[str]:
        lists = (path for path in claim.changed if is_manifest(path) or "requirements" in path)
        return {
            w for path in lists for w in re.findall(r"@?[\w-]+", layout.text(path, before=before))
        }

    return words(before=False) - words(before=True)
