"""A `Sandbox`'s paths as the `filesystem` table of a permission profile.

On Linux, codex cannot show a readable path inside a folder that it denies, such as a toolchain in
the home folder. Such a folder is a gap: it is hidden by listing all that is around it instead.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from looppool import Sandbox

_ROOT = Path("/")
_MADE_BY_CODEX = (Path("/dev"), Path("/proc"))
_MINIMAL = (Path("/etc"), Path("/usr"), Path("/nix/store"))
"""`:minimal` shows these whole. It is needed for links such as /bin, which codex would resolve."""
_UNNAMEABLE = re.compile(r"[][*?\ud800-\udfff]")
"""codex takes a path with one of these for a glob, or cannot decode it."""


def filesystem(sandbox: Sandbox) -> dict[str, str]:
    """Raises `OSError` if codex cannot be told of a path that is to be written or hidden."""
    gaps = [path for path in sandbox.hidden if _is_gap(sandbox, path)]
    table: dict[Path, str] = dict.fromkeys(_shown(sandbox, gaps, _ROOT), "read")
    for path, reach in sandbox.paths.items():
        if reach == "readable":
            table |= dict.fromkeys(_shown(sandbox, gaps, path), "read")
        elif _UNNAMEABLE.search(str(path)):
            raise OSError(f"codex's sandbox cannot name {path} (rename it, without [, ], * or ?)")
        elif reach == "writable":
            table[path] = "write"
        elif any(parent in table for parent in path.parents):  # otherwise it is not shown anyway
            table[path] = "deny"
    named = {":root" if path == _ROOT else str(path): access for path, access in table.items()}
    return {":minimal": "read", **named}


def left_writable(sandbox: Sandbox) -> list[Path]:
    """The protected paths that codex cannot be told of."""
    paths = (path for path in sandbox.readable if _UNNAMEABLE.search(str(path)))
    return [path for path in paths if sandbox.reach(path.parent) == "writable"]


def _is_gap(sandbox: Sandbox, hidden: Path) -> bool:
    """True if a hidden folder has a readable path inside, and can be hidden by leaving it out."""
    shown_whole = (*sandbox.writable, *_MINIMAL)
    if sys.platform != "linux" or any(hidden.is_relative_to(folder) for folder in shown_whole):
        return False
    inside = (path for path in sandbox.readable if path.is_relative_to(hidden))
    return any(sandbox.reach(path.parent) == "hidden" for path in inside)


def _shown(
    sandbox: Sandbox, gaps: list[Path], path: Path, outer: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """Yield a path if it can be shown whole, or else those of its parts that can.

    codex mounts the target of a link in the link's place, where nothing in it would be denied. So
    behind a link every hidden path is a gap. `outer` holds the folders that led here, since a link
    may lead back to one.
    """
    real = Path(os.path.realpath(path))
    if sandbox.reach(real) == "hidden" or real in (*outer, *_MADE_BY_CODEX):
        return
    if _UNNAMEABLE.search(str(path)):
        return
    left_out = gaps if real == path else sandbox.hidden
    if not any(each.is_relative_to(real) for each in left_out):
        yield path
    elif os.access(path, os.R_OK):
        for part in sorted(path.iterdir()):
            yield from _shown(sandbox, gaps, part, (*outer, real))
