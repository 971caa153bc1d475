"""Files as git knows them, each a mode and a content, and writing them into a folder."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from looppool.system.files import remove


class File(NamedTuple):
    mode: str
    """Its mode as git gives it. A link's content is its target."""
    content: bytes

    @classmethod
    def at(cls, path: Path) -> "File":
        if path.is_symlink():
            return cls("120000", os.fsencode(path.readlink()))
        return cls("100755" if path.stat().st_mode & stat.S_IXUSR else "100644", path.read_bytes())

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"

    def write(self, path: Path) -> None:
        """Make the file, where there is none."""
        if self.is_link:
            path.symlink_to(os.fsdecode(self.content))
        else:
            path.touch(0o777 if self.mode == "100755" else 0o666)  # less the umask, as git does
            path.write_bytes(self.content)


Files = dict[str, File | None]
"""Files by their paths from the top of a copy. None is a file that is not to be there."""


def write_files(root: Path, files: Files) -> None:
    """Write and delete files, whatever is in their way. No link is followed."""
    for path in files:
        clear(root, path)
    for path, file in files.items():
        if file:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            file.write(root / path)


def clear(root: Path, path: str) -> None:
    """Remove a file with its compiled forms, or the link or the file that is in its way."""
    for folder in (root / parent for parent in Path(path).parents[-2::-1]):
        if folder.is_symlink() or folder.is_file():
            folder.unlink()
    remove(file := root / path)
    for cached in file.parent.glob("__pycache__/*.pyc") if file.suffix == ".py" else ():
        if cached.name.startswith(f"{file.stem}."):
            cached.unlink()
    for folder in (root / parent for parent in Path(path).parents[:-1]):
        # Python would import an emptied folder as a package.
        if folder.is_dir() and {*os.listdir(folder)} <= {"__pycache__"}:
            remove(folder)
