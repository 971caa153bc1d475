"""Files as git knows them, each a mode and a content, and writing them into a folder."""

import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from looppool.system.files import make_private_folder, remove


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
    clear(root, *files)
    for path, file in files.items():
        if file:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            file.write(root / path)


def clear(root: Path, *paths: str) -> None:
    """Remove files with their compiled forms, and any link or file that is in their way."""
    inside: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        folder, _, name = path.rpartition("/")
        inside[folder].append(name)
    on_the_way = {above for folder in inside for above in (Path(folder), *Path(folder).parents)}
    outermost_first = [root / folder for folder in sorted(on_the_way - {Path()})]
    for place in outermost_first:
        if place.is_symlink() or place.is_file():
            place.unlink()
    for folder, names in inside.items():
        _remove_from(root / folder, names)
    for place in reversed(outermost_first):
        # Python would import an emptied folder as a package.
        if place.is_dir() and {*os.listdir(place)} <= {"__pycache__"}:
            remove(place)


def _remove_from(folder: Path, names: list[str]) -> None:
    for name in names:
        remove(folder / name)
    modules = tuple(name.removesuffix("py") for name in names if name.endswith(".py"))
    if modules:
        for cached in folder.glob("__pycache__/*.pyc"):
            if cached.name.startswith(modules):
                cached.unlink()


def copy_files(paths: Collection[str], source: Path, target: Path) -> None:
    for path in paths:
        make_private_folder((target / path).parent)
        remove(target / path)
        shutil.copy2(source / path, target / path, follow_symlinks=False)
