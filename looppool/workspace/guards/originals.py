"""The original content of guarded files.

It is left in git where git has it, and is otherwise copied into packs that are saved once.
"""

import functools
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from looppool.errors import WorkspaceError
from looppool.types.limits import MIB
from looppool.types.spawns import Host
from looppool.workspace.git import Git, in_repository
from looppool.workspace.guards.git_state import CleanBlobs, clean_blobs
from looppool.workspace.guards.ledger import FileState, Ledger, PackedCopy
from looppool.workspace.guards.survey import Statuses
from looppool.workspace.stamps import blob_id, identify, is_settled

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
        self._early_answer: Future[CleanBlobs] | None = None
        self._pending: dict[str, bytes] = {}
        self._pending_bytes = 0
        self._load = functools.lru_cache(1)(host.load)
        self.copies: dict[str, PackedCopy] = {}

    @contextmanager
    def asking_ahead(self, paths: Collection[str]) -> Iterator[None]:
        """Ask git for the blobs of files that are about to be kept, while the block runs."""
        if not self._git or len(paths) <= _FEW_FILES:
            yield
            return
        with ThreadPoolExecutor(1) as thread:
            self._early_answer = thread.submit(clean_blobs, self._git, paths)
            yield

    def keep(self, files: Statuses, looked_ns: int) -> dict[str, FileState]:
        """The version of each file, after making sure that it can be put back.

        `looked_ns` is a moment before the files were surveyed, and before git was asked.
        """
        new = {path for path, status in files.items() if not is_settled(status.ctime_ns, looked_ns)}
        in_git = self._in_git(files, has_new_files=bool(new))
        versions, rest = {}, {}
        for path, status in files.items():
            blob, size = in_git.get(path, ("", None))
            if size == status.size:  # a blob of another size was filtered, as for LFS
                versions[path] = FileState(status.mode, blob, status.stamp)
            else:
                rest[path] = status
        for path, blob in self._copy(rest).items():
            versions[path] = FileState(rest[path].mode, blob, rest[path].stamp)
        for path in new:  # another write could leave its stamp the same
            versions[path] = replace(versions[path], stamp=None)
        return versions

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

    def _in_git(self, files: Statuses, *, has_new_files: bool) -> CleanBlobs:
        sizes = (status.size for status in files.values())
        if not self._git or (len(files) <= _FEW_FILES and sum(sizes) <= _FEW_BYTES):
            return {}
        try:
            # A new file may have been written after git looked at it, and before the survey did.
            if self._early_answer and not has_new_files:
                return self._early_answer.result()
            return clean_blobs(self._git, files)
        except WorkspaceError as error:
            self._host.warn(f"guards copy the originals, since git failed: {error}")
            return {}

    def _copy(self, files: Statuses) -> dict[str, str]:
        """Copy the files into packs, as far as there is room, and return the id of each."""
        if not files:
            return {}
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
            elif not FileState(status.mode, blob, None).is_like(self._ledger.files.get(path)):
                left_out.append(path)
        self._save_pack()
        if left_out:
            more = f" and {len(left_out) - 1:,} more" if len(left_out) > 1 else ""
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
