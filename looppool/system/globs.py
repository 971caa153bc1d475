"""Globs as the standard library reads them, except that `**` cannot go round a circle of links."""

import glob
import os
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def matching(pattern: str, root: Path, *, hidden: bool = False) -> list[str]:
    """List the paths that match, sorted. With `hidden`, wildcards match a leading dot too."""
    stretches: list[list[str]] = [[]]  # these are the parts of the pattern between its `**`
    for part in pattern.split("/"):
        if part == "**":
            stretches.append([])
        else:
            stretches[-1].append(part)
    if len(stretches) == 1:
        return sorted(glob.glob(pattern, root_dir=root, include_hidden=hidden))

    def inside(folders: Iterable[str], parts: list[str]) -> set[str]:
        if not (rest := "/".join(parts)):
            return set(folders)
        return {
            folder + path
            for folder in folders
            for path in glob.glob(rest, root_dir=root / folder, include_hidden=hidden)
        }

    folders = {""}
    for index, parts in enumerate(stretches[:-1]):
        if index > 0:  # only in the first stretch does an empty part mean an absolute path
            parts = [part for part in parts if part]
        folders = _below(inside(folders, [*parts, ""]), root, hidden)
    *way, name = stretches[-1] or ["*"]
    return sorted(inside(folders, [*filter(None, way), name]) - {""})


def _below(starts: set[str], root: Path, hidden: bool) -> set[str]:
    """These folders and all that are below them, each with a `/` at its end.

    A link is followed last, and only to a folder that has not been reached in another way.
    """
    found: set[str] = set()
    real: set[tuple[int, int]] = set()
    pending = deque((start, False) for start in sorted(starts))
    while pending:
        folder, is_behind_link = pending.popleft()
        with suppress(OSError):
            status = os.stat(root / folder)
            if folder in found or (is_behind_link and (status.st_dev, status.st_ino) in real):
                continue
            found.add(folder)
            real.add((status.st_dev, status.st_ino))
            for entry in sorted(os.scandir(root / folder), key=lambda entry: entry.name):
                if entry.name.startswith(".") and not hidden:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.appendleft((f"{folder}{entry.name}/", is_behind_link))
                elif entry.is_symlink() and os.path.isdir(entry):
                    pending.append((f"{folder}{entry.name}/", True))
    return found
