"""Finding the files that may have changed, by `lstat` alone.

A folder whose own stamp is as it was has the same entries. So it is not listed again, and each of
its files has changed only if its ctime has.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from looppool.builtin.guards.scope import Scope
from looppool.builtin.guards.versions import Version, lasting_stamp, stamp


class _Folder(NamedTuple):
    stamp: int | None
    """None if it, or a file in it, is too new for a later change to be sure to show."""
    inner: list[str]
    names: list[bytes]
    ctimes_ns: list[int]
    stamps: dict[str, int]
    """Of its files, by path."""

    def is_unchanged(self, fd: int) -> bool:
        with suppress(OSError):
            return self.stamp == stamp(os.fstat(fd)) and self.ctimes_ns == [
                os.lstat(name, dir_fd=fd).st_ctime_ns for name in self.names
            ]
        return False


class Surveyor:
    """Of the files and symbolic links in a scope. No link is followed."""

    def __init__(self, root: Path, scope: Scope) -> None:
        self._root, self._scope = root, scope
        self._folders: dict[str, _Folder] = {}

    def survey(self, known: Mapping[str, Version]) -> tuple[dict[str, os.stat_result], list[str]]:
        """The files that may differ from those that are known, and those that have gone."""
        unseen, doubtful = dict(known), {}
        for folder, statuses in self._walk():
            for path, now in folder.stamps.items():
                if (version := unseen.pop(path, None)) is None or version.stamp != now:
                    try:
                        doubtful[path] = statuses.get(path) or os.lstat(self._root / path)
                    except OSError:  # it has gone since it was listed
                        unseen |= {path: version} if version else {}
        return doubtful, list(filter(self._scope.covers, unseen))

    def _walk(self) -> Iterator[tuple[_Folder, dict[str, os.stat_result]]]:
        pending = [""]
        while pending:
            path, statuses = pending.pop(), dict[str, os.stat_result]()
            try:
                fd = os.open(f"{self._root}/{path}", os.O_RDONLY | os.O_DIRECTORY)
            except OSError:
                continue
            try:
                if not (folder := self._folders.get(path)) or not folder.is_unchanged(fd):
                    folder = self._folders[path] = self._list(path, fd, statuses)
            finally:
                os.close(fd)
            pending += folder.inner
            yield folder, statuses

    def _list(self, folder: str, fd: int, statuses: dict[str, os.stat_result]) -> _Folder:
        looked_ns, own = time.time_ns(), os.fstat(fd)
        scope, inner, names = self._scope, [], []
        with os.scandir(fd) as entries:
            for entry in entries:
                path = folder + entry.name
                try:
                    if entry.is_dir(follow_symlinks=False):
                        inner += [f"{path}/"] * scope.may_hold(path)
                    elif scope.covers(path) and (entry.is_symlink() or entry.is_file()):
                        statuses[path] = entry.stat(follow_symlinks=False)
                        names.append(os.fsencode(entry.name))
                except OSError:  # it has gone since it was listed
                    continue
        newest = max([own, *statuses.values()], key=lambda status: status.st_ctime_ns)
        return _Folder(
            None if lasting_stamp(newest, looked_ns) is None else stamp(own),
            inner,
            names,
            [status.st_ctime_ns for status in statuses.values()],
            {path: stamp(status) for path, status in statuses.items()},
        )
