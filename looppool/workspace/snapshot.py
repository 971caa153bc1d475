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
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

import msgspec

from looppool.errors import WorkspaceError
from looppool.system.files import replace_file
from looppool.types.limits import MIB
from looppool.workspace.changes import Baseline, SnapshotReader, text_of
from looppool.workspace.file_watch import FileWatch, IndexCopy
from looppool.workspace.format_1 import files_at_start, read_lines
from looppool.workspace.git import Checkout, Git, in_repository
from looppool.workspace.ignore import FrozenRules, IgnoreRules, freeze
from looppool.workspace.object_store import (
    Entries,
    NewFile,
    ObjectStore,
    TreeEntry,
    stand_in,
    under,
)
from looppool.workspace.stamps import blob_id, file_status, identify, unread_id

_FILE_BYTES = 8 * MIB
_START_BYTES = 32 * MIB
"""This much is kept of the files that differ from git's index at the start, smallest first."""
_PLAY_BYTES = 1024 * MIB
"""This much is kept of the play's changes. It is counted afresh on each resume."""


class Snapshots:
    """Takes the snapshots of one play. One is taken at once, and `latest` is its id.

    The first that was ever taken is the play's start.
    """

    latest: str
    _watch: FileWatch

    def __init__(
        self,
        cwd: Path,
        play_folder: Path,
        scratch: Path,
        *,
        whole_checkout: bool = False,
        keeps_text: bool = True,
        is_late: bool = False,
        reports: Sequence[Path] = (),
        mask: Callable[[str], str] = str,
        held_fds: Sequence[int] = (),
    ) -> None:
        """They cover `cwd`, or with `whole_checkout` all of the worktree that it is in.

        `is_late` says that the play has had spawns already, in case it has no start yet.
        `reports` are files that the run writes itself.
        """
        self._checkout = checkout = Checkout.of(cwd)
        baseline = Baseline.read(play_folder)
        self._folder, self._keeps_text, self._mask = play_folder, keeps_text, mask
        self._root = checkout.top / ("" if whole_checkout else checkout.prefix)
        # The trees keep the folder's first name, even if it is renamed before a resume.
        self._scope = "" if whole_checkout else (baseline or checkout).prefix
        self._store = ObjectStore(
            Baseline.objects(play_folder), scratch, checkout.algorithm, checkout.objects, held_fds
        )
        index = IndexCopy(checkout, self._store, self._root)
        frozen = baseline.rules if baseline else freeze(self._root, checkout)
        has_new_output = IgnoreRules(frozen).note_own_output(self._root, reports)
        self._room = _START_BYTES
        self._is_start = baseline is None
        if baseline:
            self._follow(baseline.start, index, frozen)
        else:
            self._begin(index, frozen)
            if old_start := files_at_start(play_folder, Git(self._root), checkout.algorithm):
                self._follow(self._store.write(self.latest, old_start), index, frozen)
            baseline = Baseline(self.latest, checkout.prefix, frozen, is_late and old_start is None)
        self.baseline = baseline
        self._room = _PLAY_BYTES
        if has_new_output or self._is_start:
            replace_file(Baseline.path(play_folder), msgspec.msgpack.encode(baseline))
        is_up_to_date = self._is_start and not is_late
        self._is_start = False
        if not is_up_to_date:
            self.take()

    def take(self) -> str:
        """The id of the files as they are now."""
        files = self._new_files(self._watch.look())
        if first := next(files, None):
            self.latest = self._store.write(self.latest, chain([first], files))
        return self.latest

    def move_start(self) -> None:
        """Count the play's changes from the files as they are now."""
        self.baseline = msgspec.structs.replace(self.baseline, moved_start=self.take())
        replace_file(Baseline.path(self._folder), msgspec.msgpack.encode(self.baseline))

    def reader(self) -> SnapshotReader:
        return SnapshotReader(self._folder, self.baseline, self._store)

    def close(self) -> None:
        self._store.remove_scratch()

    def _begin(self, index: IndexCopy, frozen: FrozenRules) -> None:
        """Take the first snapshot: git's index, under the files that differ from it."""
        tree = index.tree()
        self._store.own_folders(tree)
        self._follow(tree, index, frozen, index.entries)
        self.take()

    def _follow(
        self, tree: str, index: IndexCopy, frozen: FrozenRules, entries: Entries | None = None
    ) -> None:
        """Watch the folder for what differs from a tree."""
        self.latest = tree
        self._entries = dict(entries) if entries else under(self._scope, self._store.listing(tree))
        self._watch = FileWatch(
            self._root, IgnoreRules(frozen, self._entries), index, self._entries
        )

    def _new_files(self, looked: dict[str, os.stat_result | None]) -> Iterator[NewFile]:
        """Yield what the store is to be given of a look, and bring `_entries` up to date."""
        files = {path: status for path, status in looked.items() if status and _mode(status)}
        replaced = {self._entries[path] for path in looked.keys() & self._entries.keys()}
        for path in sorted(looked.keys() - files.keys()):
            if self._entries.pop(path, None):
                yield self._scope + path, "", None
        for path in sorted(files, key=lambda path: files[path].st_size):
            if (content := self._read(path, files[path])) is not None:
                yield self._scope + path, self._entries[path].mode, content
        if self._keeps_text and not self._is_start:
            replaced.difference_update(map(self._entries.get, looked))
            yield from self._copies({entry.id for entry in replaced if entry.id})

    def _read(self, path: str, status: os.stat_result) -> bytes | None:
        """Note a file's new entry, and give its content or stand-in. None if it is unchanged."""
        known = self._entries.get(path)
        size, algorithm = status.st_size, self._checkout.algorithm
        # A file that is not read is known by its stamp, so touching it counts as a change.
        unread = stand_in(unread_id(status), size, "too large to keep")
        entry, content = TreeEntry(_mode(status), blob_id(unread, algorithm)), unread
        if entry != known and size <= min(self._room, _FILE_BYTES):
            id, read = identify(self._root / path, file_status(status), algorithm, _FILE_BYTES)
            entry = TreeEntry(entry.mode, id)
            why = "unreadable" if self._keeps_text else "not kept, under -p no:changes"
            content = read if read is not None and self._keeps_text else stand_in(id, size, why)
        if entry == known:
            return None
        self._entries[path] = entry
        if content is not unread:
            self._room -= size
            self._note_secrets(entry.id, content)
        return content

    def _copies(self, ids: set[str]) -> Iterator[NewFile]:
        """The versions that have just been replaced, which may only be borrowed."""
        sizes = self._store.git.blob_sizes(ids) if ids else {}
        wanted = [id for id, size in sizes.items() if size <= _FILE_BYTES]
        for id, content in self._store.git.each_blob(wanted):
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
    if not (Baseline.read(play_folder) or any(read_lines(play_folder))):
        raise WorkspaceError("it has no snapshot of its start")
    with closing(Snapshots(cwd, play_folder, scratch, keeps_text=False, is_late=True)) as snapshots:
        return list(snapshots.reader().steps([snapshots.latest])[0])


def _mode(status: os.stat_result) -> str:
    """The mode that git would give a file. It is empty for what git cannot hold."""
    if stat.S_ISREG(status.st_mode):
        return "100755" if status.st_mode & stat.S_IXUSR else "100644"
    return "120000" if stat.S_ISLNK(status.st_mode) else ""
