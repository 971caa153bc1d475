"""Snapshots: a play's files at one moment, as a git tree in the play's own object store.

They are the one answer to what a play has changed. Stall detection, denials, templates, reports,
recordings and executors all go by them.

Invariants:
- A snapshot holds the bytes that are on the disk, whatever git is told to ignore or convert later.
  So the same files give the same id, and two ids differ only if a file that counts has changed.
- The user's index, refs, stash and objects are only read.
- Once a file has changed, the store has its own copy of both versions, or a stand-in that says why
  it has not. So the user's `git gc` cannot take a diff away.
"""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

import msgspec

from looppool.errors import WorkspaceError
from looppool.system.files import replace_file
from looppool.types.limits import MIB
from looppool.workspace.changes import Baseline, SnapshotReader, text_of
from looppool.workspace.file_watch import FileWatch, IndexCopy
from looppool.workspace.format_1 import files_at_start
from looppool.workspace.git import Checkout, in_repository
from looppool.workspace.ignore import IgnoreRules, freeze
from looppool.workspace.object_store import Entry, NewFile, ObjectStore, stand_in
from looppool.workspace.stamps import identify, stamp

_FILE_BYTES = 8 * MIB
_HASHED_BYTES = 128 * MIB
"""A larger file is not even read: it counts as changed whenever it is written."""
_PLAY_BYTES = 1024 * MIB
"""This is counted afresh on each resume."""
_READ_AT_ONCE = 100


class Snapshots:
    """Takes the snapshots of one play. One is taken at once, and `latest` is its id.

    The first that was ever taken is the play's start.
    """

    def __init__(
        self,
        cwd: Path,
        play_folder: Path,
        scratch: Path,
        *,
        whole_checkout: bool = False,
        keeps_text: bool = True,
        is_late: bool = False,
        mask: Callable[[str], str] = str,
        held_fds: Sequence[int] = (),
    ) -> None:
        """They cover `cwd`, or with `whole_checkout` all of the worktree that it is in.

        `is_late` says that the play has had spawns already, in case it has no start yet.
        """
        checkout, baseline = Checkout.of(cwd), Baseline.read(play_folder)
        self._folder, self._keeps_text, self._mask = play_folder, keeps_text, mask
        self._scope = "" if whole_checkout else checkout.prefix
        self._root, self._algorithm = checkout.top / self._scope, checkout.algorithm
        self._room = _PLAY_BYTES
        self._store = store = ObjectStore(
            Baseline.objects(play_folder), scratch, checkout.algorithm, checkout.objects, held_fds
        )
        index, self._owns_folders = IndexCopy(checkout, store), False
        self.latest = baseline.start if baseline else index.tree()
        old_start = None if baseline else files_at_start(play_folder, checkout.algorithm)
        if old_start:
            commit, files = old_start
            self.latest = (
                store.git("rev-parse", f"{commit}^{{tree}}") if commit else store.git("mktree")
            )
            self._write(files)
        is_new = not (baseline or old_start)
        listing = index.entries if is_new else store.listing(self.latest)
        scope, self._entries = self._scope, dict(listing)
        if scope:
            self._entries = {p[len(scope) :]: e for p, e in listing.items() if p.startswith(scope)}
        frozen = baseline.rules if baseline else freeze(self._root, checkout)
        rules = IgnoreRules(frozen, self._entries)
        has_new_output = rules.note_own_output(self._root)
        self._watch = FileWatch(self._root, scope, rules, index, self._entries)
        before = self.latest
        self.take(keeps_both=not is_new)
        self.baseline = baseline or Baseline(
            self.latest if is_new else before, checkout.prefix, frozen, is_late and is_new
        )
        if has_new_output or not baseline:
            replace_file(Baseline.path(play_folder), msgspec.msgpack.encode(self.baseline))

    def take(self, *, keeps_both: bool = True) -> str:
        """The id of the files as they are now."""
        if looked := self._watch.look():
            files = self._new_files(looked, keeps_both)
            if first := next(files, None):
                self._write(chain([first], files))
        return self.latest

    def reader(self) -> SnapshotReader:
        return SnapshotReader(self._folder, self.baseline, self._store)

    def close(self) -> None:
        self._store.remove_scratch()

    def _write(self, files: Iterable[NewFile]) -> None:
        if not self._owns_folders:
            self._store.own_folders(self.latest)
            self._owns_folders = True
        self.latest = self._store.write(self.latest, files)

    def _new_files(
        self, looked: dict[str, os.stat_result | None], keeps_both: bool
    ) -> Iterator[NewFile]:
        files = {path: status for path, status in looked.items() if status and _mode(status)}
        replaced = [self._entries[path] for path in looked.keys() & self._entries.keys()]
        for path in sorted(looked.keys() - files.keys()):
            if self._entries.pop(path, None):
                yield self._scope + path, "", None
        for path, status in files.items():
            id, content = self._read(path, status)
            if (entry := Entry(_mode(status), id)) != self._entries.get(path):
                self._entries[path] = entry
                yield (
                    self._scope + path,
                    entry.mode,
                    self._kept(entry.id, content, status.st_size, keeps_both),
                )
        if keeps_both and self._keeps_text:
            current = {self._entries.get(path) for path in looked}
            yield from self._copies(
                {entry.id for entry in replaced if entry.id and entry not in current}
            )

    def _read(self, path: str, status: os.stat_result) -> tuple[str, bytes | None]:
        if status.st_size > _HASHED_BYTES:
            return f"unread-{stamp(status)}", None
        return identify(self._root / path, status, self._algorithm, _FILE_BYTES)

    def _kept(self, id: str, content: bytes | None, size: int, is_shown: bool) -> bytes:
        """A file's content, or the stand-in for it."""
        if not self._keeps_text:
            return stand_in(id, size, "not kept, under -p no:changes")
        if content is None:
            return stand_in(
                id, size, f"over {_FILE_BYTES // MIB} MiB" if size > _FILE_BYTES else "unreadable"
            )
        if size > self._room:
            return stand_in(id, size, "one of too many changes")
        self._room -= size
        if is_shown:
            self._note_secrets(id, content)
        return content

    def _copies(self, ids: set[str]) -> Iterator[NewFile]:
        """The versions that have just been replaced, which may only be borrowed."""
        sizes = self._store.git.blob_sizes(ids) if ids else {}
        wanted = [id for id, size in sizes.items() if size <= _FILE_BYTES]
        for at in range(0, len(wanted), _READ_AT_ONCE):
            for id, content in self._store.git.blobs(wanted[at : at + _READ_AT_ONCE]).items():
                self._note_secrets(id, content)
                yield None, "", content

    def _note_secrets(self, id: str, content: bytes) -> None:
        """Keep a masked text for views, which may run where this run's secrets are not known."""
        if (text := text_of(content)) and (masked := self._mask(text)) != text:
            replace_file(Baseline.masked(self._folder, id), masked.encode())


def changed_by_now(cwd: Path, play_folder: Path, scratch: Path) -> list[str]:
    """The files that differ from the start of a play that no runner is playing."""
    if not in_repository(cwd):
        raise WorkspaceError("this is not a git repository")
    with closing(Snapshots(cwd, play_folder, scratch, keeps_text=False, is_late=True)) as snapshots:
        if snapshots.baseline.is_late:
            raise WorkspaceError("it has no snapshot of its start")
        return list(snapshots.reader().steps([snapshots.latest])[0])


def _mode(status: os.stat_result) -> str:
    """The mode that git would give a file. It is empty for what git cannot hold."""
    if stat.S_ISREG(status.st_mode):
        return "100755" if status.st_mode & stat.S_IXUSR else "100644"
    return "120000" if stat.S_ISLNK(status.st_mode) else ""
