"""Finding the files that may have changed, by `lstat` alone.

A folder whose own ctime is unchanged has the same entries. So it is not listed again, and each of
its files has changed only if its ctime has.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from looppool.workspace.guards.ctimes import Ctimes, unchanged
from looppool.workspace.guards.scope import Scope
from looppool.workspace.stamps import lasting_stamp, stamp


class _Folder(NamedTuple):
    inner: list[str]
    stamps: dict[str, int]
    """The stamps of the folder's files, by path."""
    ctimes: Ctimes | None
    """None if the folder or a file in it is so new that another change might keep its ctime."""


class Surveyor:
    """Finds the changed files and symbolic links in a scope. No link is followed."""

    def __init__(self, root: Path, scope: Scope) -> None:
        self._root, self._scope = root, scope
        self._folders: dict[str, _Folder] = {}

    def survey(self, known: dict[str, int | None]) -> tuple[dict[str, os.stat_result], list[str]]:
        """Return the files that may differ from their `known` stamps, and the deleted ones."""
        unseen, doubtful = set(known), {}
        for folder, statuses in self._walk():
            unseen.difference_update(folder.stamps)
            if folder.stamps.items() <= known.items():
                continue
            for path in (path for path, now in folder.stamps.items() if known.get(path) != now):
                try:
                    doubtful[path] = statuses.get(path) or os.lstat(self._root / path)
                except OSError:  # it has gone since it was listed
                    unseen |= known.keys() & {path}
        return doubtful, sorted(filter(self._scope.covers, unseen))

    def _walk(self) -> Iterator[tuple[_Folder, dict[str, os.stat_result]]]:
        earlier, self._folders = self._folders, {}
        same = unchanged({place: f.ctimes for place, f in earlier.items() if f.ctimes})
        pending = [""]
        while pending:
            path, statuses = pending.pop(), dict[str, os.stat_result]()
            place = f"{self._root}/{path}"
            try:
                folder = earlier[place] if place in same else self._list(place, path, statuses)
            except OSError:
                continue
            self._folders[place] = folder
            pending += folder.inner
            yield folder, statuses

    def _list(self, place: str, folder: str, statuses: dict[str, os.stat_result]) -> _Folder:
        looked_ns, own = time.time_ns(), os.stat(place)
        scope, inner, names = self._scope, [], [b"."]
        with os.scandir(place) as entries:
            for entry in entries:
                path = folder + entry.name
                with suppress(OSError):  # it has gone since it was listed
                    if entry.is_dir(follow_symlinks=False):
                        inner += [f"{path}/"] * scope.may_hold(path)
                    elif scope.covers(path) and (entry.is_symlink() or entry.is_file()):
                        statuses[path] = entry.stat(follow_symlinks=False)
                        names.append(os.fsencode(entry.name))
        seen = [own, *statuses.values()]
        is_settled = lasting_stamp(max(seen, key=lambda s: s.st_ctime_ns), looked_ns) is not None
        stamps = {path: stamp(status) for path, status in statuses.items()}
        return _Folder(
            inner, stamps, (names, [s.st_ctime_ns for s in seen]) if is_settled else None
        )
