"""Which files a role's guards are about."""

import functools
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from looppool.workspace.guards.globs import Glob, any_of, parse
from looppool.workspace.ignore import CACHES, HOME, IgnoreRules

_EVERYTHING = Glob("**")


class Rules(Struct, frozen=True):
    """A role's guard keys, rendered."""

    writes: tuple[str, ...] | None
    protect: tuple[str, ...]
    append_only: tuple[str, ...]

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Rules":
        return cls(config["writes"], config["protect"], config["append_only"])


class Scope:
    """The files that some rules guard, and the folders that may hold them.

    `may_hold` must accept each folder above a file that `covers` accepts, or the file would seem
    to be deleted.
    """

    def __init__(self, rules: Rules, root: Path, ignored: IgnoreRules, any_case: bool) -> None:
        globs = functools.partial(parse, root=root, any_case=any_case)
        self._root, self._ignored = root, ignored
        self._protect = globs("protect", rules.protect)
        self._named = self._protect + globs("append_only", rules.append_only)
        writes = [_EVERYTHING] if rules.writes is None else globs("writes", rules.writes)
        self._is_writable = re.compile(any_of(writes)).match
        self._fits = re.compile(f"(?!{HOME}/)(?:(?!{any_of(writes)})|{any_of(self._named)})").match
        self.is_wide = rules.writes is not None
        """True if it is about every file but those that are named."""
        self.may_hold = functools.cache(self._may_hold)

    def covers(self, path: str) -> bool:
        if not self._fits(f"{path}/") or path in self._ignored.outputs:
            return False
        return path in self._ignored.tracked or self.key_for(path) is not None

    def key_for(self, path: str) -> str | None:
        """Return the strictest guard key that applies to a file, if any does."""
        named = [glob for glob in self._named if glob.fits(path) and self._sees(glob, path)]
        if named and named[0] in self._protect:
            return "protect"
        if not self._is_writable(f"{path}/") and (named or self._sees(_EVERYTHING, path)):
            return "writes"
        return "append_only" if named else None

    def links(self) -> Iterator[str]:
        """Yield the symlinks that a glob names or passes through. Their targets are unguarded."""
        for glob in self._named:
            for path in (Path(glob.prefix), *Path(glob.prefix).parents)[:-1]:
                if os.path.islink(self._root / path):
                    yield str(path)

    def _may_hold(self, folder: str) -> bool:
        globs = [glob for glob in self._named if glob.reaches(folder)]
        if not self._is_writable(f"{folder}/"):
            globs.append(_EVERYTHING)
        if not globs or folder == HOME:
            return False
        holds_tracked = self._ignored.holds_tracked(folder)
        return holds_tracked or any(self._sees(glob, f"{folder}/") for glob in globs)

    def _sees(self, glob: Glob, path: str) -> bool:
        """False for caches and ignored files, unless the glob names them or their folder."""
        ignored = self._ignored
        if path in ignored.tracked or len(path.removesuffix("/")) <= len(glob.prefix):
            return True
        if not CACHES.isdisjoint(path[len(glob.prefix) :].split("/")):
            return False
        if not ignored.hides(path) or (glob.prefix and ignored.hides(f"{glob.prefix}/any")):
            return True
        folder, _, name = path.rpartition("/")
        return bool(name) and glob.picks(name) and not (folder and ignored.hides(f"{folder}/"))
