"""Finding the files that may have changed, by `lstat` alone.

A folder whose own ctime is unchanged has the same entries. So it is not listed again, and each of
its files has changed only if its ctime has.
"""

import functools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from looppool.workspace.guards.ctimes import Ctimes, unchanged
from looppool.workspace.guards.scope import Scope
from looppool.workspace.stamps import FileStatus, file_status, is_settled

Statuses = dict[str, FileStatus]


class Survey(NamedTuple):
    doubtful: Statuses
    """The files that may differ from their known stamps."""
    gone: list[str]


class _Folder(NamedTuple):
    inner: list[str]
    files: Statuses
    stamps: dict[str, int]
    """The stamps of `files`, kept apart so that they can be compared all at once."""
    ctimes: Ctimes | None
    """None if the folder or a file in it is so new that another change might keep its ctime."""


class Surveyor:
    """Finds the changed files and symbolic links in a scope. No link is followed."""

    def __init__(self, root: Path, scope: Scope) -> None:
        self._root, self._scope = root, scope
        self._folders: dict[str, _Folder] = {}
        self._covers_unseen = functools.cache(scope.covers)
        """Each survey asks this again of all the files that only other roles are held to."""

    def survey(self, known: dict[str, int | None]) -> Survey:
        """Compare the files with their `known` stamps."""
        unseen = set(known)
        doubtful: Statuses = {}
        for folder in self._walk():
            unseen.difference_update(folder.stamps)
            if not folder.stamps.items() <= known.items():
                for path, status in folder.files.items():
                    if known.get(path) != status.stamp:
                        doubtful[path] = status
        return Survey(doubtful, sorted(filter(self._covers_unseen, unseen)))

    def _walk(self) -> Iterator[_Folder]:
        earlier, self._folders = self._folders, {}
        same = unchanged({place: f.ctimes for place, f in earlier.items() if f.ctimes})
        pending = [""]
        while pending:
            path = pending.pop()
            place = f"{self._root}/{path}"
            try:
                folder = earlier[place] if place in same else self._list(path)
            except OSError:  # its files then count as deleted
                continue
            self._folders[place] = folder
            pending += folder.inner
            yield folder

    def _list(self, folder: str) -> _Folder:
        looked_ns = time.time_ns()
        inner, names, files = [], ["."], {}
        with _opened(f"{self._root}/{folder}") as fd, os.scandir(fd) as entries:
            ctimes = [os.fstat(fd).st_ctime_ns]
            for entry in entries:
                path = folder + entry.name
                try:
                    if entry.is_dir(follow_symlinks=False):
                        if self._scope.may_hold(path):
                            inner.append(f"{path}/")
                    elif self._scope.covers(path) and (entry.is_symlink() or entry.is_file()):
                        files[path] = file_status(entry.stat(follow_symlinks=False))
                        names.append(entry.name)
                except OSError:  # it has gone since it was listed
                    continue
        stamps = {path: status.stamp for path, status in files.items()}
        ctimes += [status.ctime_ns for status in files.values()]
        if not is_settled(max(ctimes), looked_ns):
            return _Folder(inner, files, stamps, None)
        return _Folder(inner, files, stamps, (os.fsencode("/".join(names)), ctimes))


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    """The system finds a file more quickly from its open folder than by its whole path."""
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield fd
    finally:
        os.close(fd)
