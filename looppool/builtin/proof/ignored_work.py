"""Whether some of an agent's work may be in files that git ignores."""

import re
from functools import cached_property
from pathlib import PurePosixPath

from looppool import Claim
from looppool.builtin.proof.layout import Layout

_FILES_NAMED = 3


class IgnoredWork:
    def __init__(self, claim: Claim, layout: Layout) -> None:
        self._claim, self._layout = claim, layout

    @cached_property
    def named(self) -> list[str]:
        """The ignored files that the change has come to name, or whose folder it has."""
        claim, text, words = self._claim, self._layout.text, set[str]()
        for path in claim.changed if claim.ignored else ():
            if PurePosixPath(path).name != ".gitignore":
                old, new = (set(text(path, before=b).splitlines()) for b in (True, False))
                words.update(re.findall(r"[\w-]+", "\n".join(new - old)))
        files = (file for file in map(PurePosixPath, claim.ignored) if file.suffix != ".log")
        return [str(file) for file in files if words & {file.stem, file.parent.name}]

    @property
    def listing(self) -> str:
        paths = self.named or self._claim.ignored
        return ", ".join(paths[:_FILES_NAMED]) + ", …" * (len(paths) > _FILES_NAMED)

    @cached_property
    def may_hold_work(self) -> bool:
        """False if there is no such file, or one seems to be compiled from a changed source."""
        changed = {PurePosixPath(path).stem: path for path in self._claim.changed}
        files = [*map(PurePosixPath, self._claim.ignored)]
        return bool(files) and all(changed.get(f.stem, f.name).endswith(f.suffix) for f in files)
