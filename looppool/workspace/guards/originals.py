"""Keeping the original content of guarded files, and putting it back.

It is left in git where git has it, and is otherwise copied into packs that are saved once. Putting
back deletes nothing: whatever stands in the way is moved aside.
"""

import functools
import itertools
import os
import shutil
import stat
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from looppool.errors import WorkspaceError
from looppool.system.files import make_private_folder
from looppool.types.limits import MIB
from looppool.types.spawns import Host
from looppool.workspace.git import Git, in_repository
from looppool.workspace.guards.git_state import clean_blobs
from looppool.workspace.guards.ledger import FileState, Ledger, PackedCopy
from looppool.workspace.stamps import blob_id, identify, lasting_stamp

FILE_BYTES = 64 * MIB
PLAY_BYTES = 1024 * MIB
_PACK_BYTES = 8 * MIB
_FEW_FILES, _FEW_BYTES = 100, 1 * MIB
"""Copying this little is quicker than asking git for it."""


class Originals:
    """This lasts for one hook call. The caller then adds its new `copies` to the ledger."""

    def __init__(self, root: Path, git: Git | None, ledger: Ledger, host: Host) -> None:
        assert ledger.frozen, "the ledger is begun"
        self._root, self._ledger, self._host = root, ledger, host
        self._algorithm = ledger.frozen.algorithm
        self._git = git
        self._pending: dict[str, bytes] = {}
        self._pending_bytes = 0
        self._load = functools.lru_cache(1)(host.load)
        self.copies: dict[str, PackedCopy] = {}

    def keep(self, files: Mapping[str, os.stat_result], looked_ns: int) -> dict[str, FileState]:
        """The version of each file, after making sure that it can be put back."""
        is_little = len(files) <= _FEW_FILES and _size(files) <= _FEW_BYTES
        blobs = {} if is_little else self._in_git(files)
        if rest := {path: status for path, status in files.items() if path not in blobs}:
            blobs |= self._copy(rest)
        return {
            path: FileState(status.st_mode, blobs[path], lasting_stamp(status, looked_ns))
            for path, status in files.items()
        }

    def read(self, blobs: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Yield the content of each blob that is still in a pack or in git."""
        copies = self._ledger.copies
        for blob in sorted(copies.keys() & blobs, key=lambda blob: copies[blob].pack):
            copy = copies[blob]
            content = (self._load(copy.pack) or b"")[copy.start : copy.stop]
            if blob_id(content, self._algorithm) == blob:
                yield blob, content
        rest = [blob for blob in blobs if blob not in copies] if in_repository(self._root) else []
        try:
            for blob, content in Git(self._root).each_blob(rest):
                if blob_id(content, self._algorithm) == blob:
                    yield blob, content
        except WorkspaceError as error:  # the other files are still put back
            self._host.warn(f"guards could not read the originals in git: {error}")

    def _in_git(self, files: Mapping[str, os.stat_result]) -> dict[str, str]:
        """The files' blobs in git. One of another size was filtered, as for LFS, and is no use."""
        if not self._git:
            return {}
        try:
            clean = {path: blob for path, blob in clean_blobs(self._git).items() if path in files}
            sizes = self._git.blob_sizes(clean.values())
        except WorkspaceError as error:
            self._host.warn(f"guards copy the originals, since git failed: {error}")
            return {}
        return {
            path: blob for path, blob in clean.items() if sizes.get(blob) == files[path].st_size
        }

    def _copy(self, files: Mapping[str, os.stat_result]) -> dict[str, str]:
        room = PLAY_BYTES - sum(copy.stop - copy.start for copy in self._ledger.copies.values())
        blobs, left_out = {}, []
        for path, status in files.items():
            blob, content = identify(self._root / path, status, self._algorithm, FILE_BYTES)
            blobs[path] = blob
            if blob in self._ledger.copies or blob in self.copies or blob in self._pending:
                continue
            if content is not None and len(content) <= room:
                room -= len(content)
                self._add(blob, content)
            elif not FileState(status.st_mode, blob, None).is_like(self._ledger.files.get(path)):
                left_out.append(path)
        self._save_pack()
        if left_out:
            more = f" and {len(left_out) - 1:,} more" * (len(left_out) > 1)
            self._host.warn(
                f"guards cannot keep a copy of {left_out[0]!r}{more}, so a change there would fail "
                "the play (commit it, or have git ignore it)"
            )
        return blobs

    def _add(self, blob: str, content: bytes) -> None:
        self._pending[blob] = content
        self._pending_bytes += len(content)
        if self._pending_bytes >= _PACK_BYTES:
            self._save_pack()

    def _save_pack(self) -> None:
        if not self._pending:
            return
        name, at = f"{self._ledger.name}/{next(iter(self._pending))}.pack", 0
        self._host.save(name, b"".join(self._pending.values()))
        for blob, content in self._pending.items():
            self.copies[blob] = PackedCopy(name, at, at + len(content))
            at += len(content)
        self._pending, self._pending_bytes = {}, 0


def _size(files: Mapping[str, os.stat_result]) -> int:
    return sum(status.st_size for status in files.values())


def put_back(
    root: Path, earlier: Mapping[str, FileState | None], originals: Originals, aside: Path
) -> list[str]:
    """Give each path its earlier version (None: no file). Returns those that could not have it."""
    undone, wanted = set(earlier), defaultdict(list)
    for path, version in earlier.items():
        if version:
            wanted[version.blob].append((path, version.mode))
            continue
        with suppress(OSError):
            _clear(root, path, aside)
            undone.remove(path)
    for blob, content in originals.read(wanted):
        for path, mode in wanted[blob]:
            with suppress(OSError):
                _write(root / path, content, mode, _clear(root, path, aside))
                undone.remove(path)
    return sorted(undone)


def _clear(root: Path, path: str, aside: Path) -> float | None:
    """Move aside what is at a path, or stands for one of its folders. Returns its mtime."""
    for folder in Path(path).parents[-2::-1]:
        status = _status(root / folder)
        if status and stat.S_ISDIR(status.st_mode):
            if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                (root / folder).chmod(status.st_mode | stat.S_IRWXU)
            continue
        if status:  # a link, say, through which we would write somewhere else
            _move(root / folder, aside / folder)
        (root / folder).mkdir()
    if not (status := _status(root / path)):
        return None
    try:
        (root / path).rmdir()
    except OSError:
        _move(root / path, aside / path)
    return status.st_mtime


def _write(file: Path, content: bytes, mode: int, refused_mtime: float | None) -> None:
    if stat.S_ISLNK(mode):
        os.symlink(os.fsdecode(content), file)
        return
    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        stream.write(content)
    file.chmod(stat.S_IMODE(mode))
    if refused_mtime and int(refused_mtime) == int(file.stat().st_mtime):
        # Python would take the refused version's bytecode for this one's, were the sizes equal.
        os.utime(file, (time.time(), int(refused_mtime) + 1))


def _move(source: Path, target: Path) -> None:
    make_private_folder(target.parent)
    shutil.move(source, unused(target))


def unused(path: Path) -> Path:
    others = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(free for free in itertools.chain([path], others) if not os.path.lexists(free))


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except FileNotFoundError:
        return None
