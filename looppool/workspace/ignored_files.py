"""The files in a play's folder that git ignores: which were there at the start, and which are new.

A clean copy gets those of the start. What agents have written since is kept from it, since work
that needs such a file works nowhere else. Paths start at the top of the repository.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from looppool.system.files import remove, replace_file
from looppool.types.limits import MIB
from looppool.workspace.file_contents import copy_files
from looppool.workspace.git import Git
from looppool.workspace.loose_files import LooseFiles, files_under, is_by_product
from looppool.workspace.supplies import Supplies

_FILES_IN_A_FOLDER = 20_000
"""An ignored folder that has more at the start is neither watched nor copied."""
_SAVED_BYTES = 32 * MIB
_COPIED_BYTES = 512 * MIB
_INSTALLERS_NOTES = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_INSTALL_SCRIPTS_SECONDS = 60


class _Notes(Struct):
    began: float
    start: dict[bytes, int] = {}
    too_large: list[bytes] = []
    outputs: dict[bytes, int] = {}
    """What the playbook's own commands have written."""


class IgnoredFiles:
    def __init__(self, git: Git, notes_file: Path, made: LooseFiles | None) -> None:
        """`made` is what was made for a worktree, which stands for what it had at the start."""
        self._git, self._top, self._notes_file, self._made = git, git.cwd, notes_file, made
        self._notes = _Notes(time.time())
        self.has_start = notes_file.exists()
        if self.has_start:
            self._notes = msgspec.msgpack.decode(notes_file.read_bytes(), type=_Notes)

    def note_start(self) -> list[str]:
        """Note the files that are there now. Returns those to be saved, in case they change."""
        self._notes = notes = _Notes(time.time())
        entries = self._entries() if self._made is None else ()
        for entry, files in entries:
            if len(files) > _FILES_IN_A_FOLDER:
                notes.too_large.append(os.fsencode(entry))
            else:
                notes.start |= _encoded(files)
        self._save()
        return self._smallest(_SAVED_BYTES)

    @contextmanager
    def noting_outputs(self) -> Iterator[None]:
        """Take what the block writes for a command's output, and so for no agent's work."""
        before = self._survey()
        yield
        if written := dict(self._survey().items() - before.items()):
            self._notes.outputs |= _encoded(written)
            self._save()

    def written(self) -> list[str]:
        """The files that agents have added or changed."""
        start = self._notes.start if self._made is None else _encoded(self._made)
        new = _encoded(self._survey()).items() - start.items() - self._notes.outputs.items()
        return sorted(os.fsdecode(path) for path, _ in new)

    @cached_property
    def package_folders(self) -> list[str]:
        """The `node_modules` folders, as they were when this was first asked for."""
        folders = self._git.paths("ls-files", "-z", "--others", "--directory")
        return [path for path in folders if Path(path).name == "node_modules"]

    def installed_at(self) -> float:
        """When an installer last finished its work in a `node_modules`, in epoch seconds."""
        folders = (self._top / folder for folder in self.package_folders)
        notes = (folder / name for folder in folders for name in _INSTALLERS_NOTES)
        return max((file.stat().st_mtime for file in notes if file.exists()), default=0)

    def edited_packages(self) -> list[str]:
        """The files in `node_modules` that were written since the start, and by no installer."""
        since = self._notes.began
        edited: list[Path] = []
        if (installed := self.installed_at()) > since:
            since = installed + _INSTALL_SCRIPTS_SECONDS
        for packages in self.package_folders:
            for folder, inner, names in os.walk(self._top / packages):
                inner[:] = [name for name in inner if name[0] != "." or name == ".pnpm"]
                files = (Path(folder, name) for name in names if name[0] != ".")
                edited += (f for f in files if f.lstat().st_mtime > since)
        return sorted(str(file.relative_to(self._top)) for file in edited)

    def copy_to(self, root: Path, saved: Path) -> None:
        """Give a copy the files of the start. One of which none was `saved` comes as it is now."""
        supplies = Supplies(self._git, "")
        for path in self._smallest(_COPIED_BYTES):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            remove(root / path)
            supplies.copy(path, root / path, root)
        kept = (path for path in map(os.fsdecode, self._notes.start) if (saved / path).is_file())
        copy_files([path for path in kept if not (saved / path).is_symlink()], saved, root)

    def _smallest(self, room_bytes: int) -> list[str]:
        """As many of the files of the start as there is room for."""
        paths = (
            p for p in map(os.fsdecode, self._notes.start) if os.access(self._top / p, os.R_OK)
        )
        sizes = sorted(((self._top / path).lstat().st_size, path) for path in paths)
        fitting = []
        for size, path in sizes:
            room_bytes -= size
            if room_bytes < 0:
                break
            fitting.append(path)
        return fitting

    def _survey(self) -> LooseFiles:
        return {path: stamp for _, files in self._entries() for path, stamp in files.items()}

    def _entries(self) -> Iterator[tuple[str, LooseFiles]]:
        """Yield each ignored file or folder, with the stamps of its files."""
        left_out = tuple(os.fsdecode(entry) + "/" for entry in self._notes.too_large)
        for entry in self._git.paths("ls-files", "-zoi", "--exclude-standard", "--directory"):
            folders = (self._top / folder for folder in Path(entry).parents[:-1])
            if not (entry.startswith(left_out) or any(map(is_by_product, folders))):
                path = entry.removesuffix("/")
                yield path, dict(islice(files_under(self._top, path), _FILES_IN_A_FOLDER + 1))

    def _save(self) -> None:
        replace_file(self._notes_file, msgspec.msgpack.encode(self._notes))


def _encoded(files: LooseFiles) -> dict[bytes, int]:
    """A path is stored as bytes, since it need not be UTF-8."""
    return {os.fsencode(path): stamp for path, stamp in files.items()}
