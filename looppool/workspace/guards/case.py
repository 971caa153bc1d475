"""Whether `Conftest.py` and `conftest.py` are one file, as they are by default on macOS."""

import os
from contextlib import suppress
from pathlib import Path

from looppool.errors import WorkspaceError
from looppool.workspace.git import Git, in_repository


def ignores_case(folder: Path) -> bool:
    """The disk is tried first, since there may be no git, and an agent can change its settings."""
    with suppress(OSError):  # There is no file by the other name.
        names = (name for name in os.listdir(folder) if name.isascii() and name != name.swapcase())
        name = next(names, None)
        if name and os.path.samestat(os.lstat(folder / name), os.lstat(folder / name.swapcase())):
            return True
    with suppress(WorkspaceError):  # Guards hold without git.
        if in_repository(folder):
            return Git(folder).ask("config", "--type=bool", "core.ignorecase") == "true"
    return False
