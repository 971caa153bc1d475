"""Packages that the old code needs, and that the work has uninstalled.

A clean copy has the packages that are installed now. Without one of its own, the old code fails
there as it never did at the start.
"""

import re
from pathlib import PurePosixPath

from looppool import Claim
from looppool.builtin.proof.layout import Layout
from looppool.builtin.proof.manifests import is_manifest
from looppool.builtin.proof.runs import Results, Runs

_MISSING = re.compile(r"(?:No module named|Cannot find (?:module|package)) ['\"](@?\w[\w-]*)")
_LIST_OF_PACKAGES = re.compile(r"(^|/)(requirements.*\.txt|setup\.py|Pipfile)$")


class LostPackages:
    def __init__(self, claim: Claim, layout: Layout, runs: Runs) -> None:
        self._claim, self._layout, self._start = claim, layout, runs.start
        missing = _missing_in(runs.start) - _missing_in(runs.own)
        self.names = missing - self._own_names() if missing and self._lists_less() else set()

    def kept_from_passing(self, test: str) -> bool:
        """True if a test got no fair run on the old code."""
        if not self.names:
            return False
        text = self._start.message(test) if self._start else self._start.output
        return not self.names.isdisjoint(_MISSING.findall(text))

    def _lists_less(self) -> bool:
        def words(path: str, *, before: bool) -> set[str]:
            return set(re.findall(r"[\w-]+", self._layout.text(path, before=before)))

        lists = (p for p in self._claim.changed if is_manifest(p) or _LIST_OF_PACKAGES.search(p))
        return any(words(path, before=True) - words(path, before=False) for path in lists)

    def _own_names(self) -> set[str]:
        paths = map(PurePosixPath, (*self._claim.files, *self._claim.changed))
        return {name for path in paths for name in (*path.parts[:-1], path.stem)}


def _missing_in(results: Results) -> set[str]:
    texts = map(results.message, results.failures) if results else [results.output]
    return {name for text in texts for name in _MISSING.findall(text)}
