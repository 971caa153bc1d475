"""Whether some of an agent's work may be in files that git ignores."""

import re
from functools import cached_property
from pathlib import PurePosixPath

from looppool import Claim
from looppool.builtin.proof.layout import SuiteLayout

_FILES_NAMED = 3


class IgnoredWork:
    def __init__(self, claim: Claim, layout: SuiteLayout) -> None:
        self._claim, self._layout = claim, layout
        self._files = [*map(PurePosixPath, claim.ignored)]

    @cached_property
    def named(self) -> list[str]:
        """The ignored files that the change has come to name, or that are read without a name."""
        return [str(file) for file in self._files if self._is_named(file)]

    @property
    def listing(self) -> str:
        paths = self.named or self._claim.ignored
        more = ", …" if len(paths) > _FILES_NAMED else ""
        return ", ".join(paths[:_FILES_NAMED]) + more

    @cached_property
    def may_hold_work(self) -> bool:
        """False if there is no such file, or one seems to be compiled from a changed source."""
        return bool(self.named or (self._files and not any(map(self._is_compiled, self._files))))

    def _is_named(self, file: PurePosixPath) -> bool:
        if file.suffix == ".log" or self._is_compiled(file):
            return False
        for folder in file.parents[:-1]:
            if str(file.relative_to(folder)) in self._changed:  # a build has copied it there
                return folder.parts[0] in self._new_words
        is_mentioned = {file.stem.partition(".")[0], file.parent.name} & self._new_words
        return bool(is_mentioned) or file.name.startswith(".env") or file.name in self._new_text

    def _is_compiled(self, file: PurePosixPath) -> bool:
        suffixes = self._suffixes.get(file.stem)
        return bool(suffixes and file.suffix not in suffixes)

    @cached_property
    def _changed(self) -> set[str]:
        return set(self._claim.changed)

    @cached_property
    def _suffixes(self) -> dict[str, set[str]]:
        """The suffixes of the changed files, by their stems."""
        suffixes: dict[str, set[str]] = {}
        for path in map(PurePosixPath, self._changed):
            suffixes.setdefault(path.stem, set()).add(path.suffix)
        return suffixes

    @cached_property
    def _new_text(self) -> str:
        paths = (path for path in self._claim.changed if PurePosixPath(path).name != ".gitignore")
        return "\n".join(line for path in paths for line in self._layout.new_lines(path))

    @cached_property
    def _new_words(self) -> set[str]:
        return set(re.findall(r"[\w-]+", self._new_text))
