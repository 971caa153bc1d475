"""The paths that a sandbox makes read-only for `protect`, so that no guard has to undo them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from looppool.workspace.git import Git, in_repository
from looppool.workspace.guards.case import ignores_case
from looppool.workspace.guards.globs import any_of, parse

_MOST_PATHS = 200
"""Each path is a mount, which every command pays for. The guard still holds the others."""


def protected_pattern(globs: Sequence[str], root: Path) -> str:
    """A pattern that matches the start of `path + "/"` if the path, from `root`, is protected."""
    return any_of(parse("protect", globs, root, bool(globs) and ignores_case(root)))


def protected_paths(globs: Sequence[str], root: Path) -> list[Path]:
    """The files that exist and are protected, or the folders that are protected whole."""
    match = re.compile(protected_pattern(globs, root)).match
    matched = (found[0] for file in _files(root) if (found := match(f"{file}/")))
    paths = (root / name for name in dict.fromkeys(matched))
    return [path for path in paths if path.exists() and path == path.resolve()][:_MOST_PATHS]


def _files(root: Path) -> Iterator[str]:
    if in_repository(root):
        yield from Git(root).paths("ls-files", "-zco", "--exclude-standard")
    else:
        for folder, _, names in os.walk(root):
            yield from (os.path.relpath(os.path.join(folder, name), root) for name in names)
