"""A play's files at two moments, its start and now, as a clean copy is to hold them.

They come from its snapshots. But a snapshot goes by the ignore rules of the start, and a commit by
those of now. So what git has come to ignore is left out, and what it no longer ignores is added.
Paths start at the top of the repository.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from looppool.workspace.changes import SnapshotReader
from looppool.workspace.file_contents import File, Files
from looppool.workspace.git import SUBMODULE_MODE, Git
from looppool.workspace.ignore import CACHES
from looppool.workspace.loose_files import is_by_product
from looppool.workspace.object_store import Entries, deletions_first, read_stand_in


class Versions:
    def __init__(self, reader: SnapshotReader, start: str, now: str, git: Git, scope: str) -> None:
        """`git` is at the top of the play's checkout, of which the snapshots cover `scope`."""
        self._store, self._git, self._scope = reader.store, git, scope
        self._outputs = {scope + os.fsdecode(path) for path in reader.baseline.rules.outputs}
        self.start, self.now = start, now
        listed = reader.store.listing(start).items()
        self._entries = {start: {path: e for path, e in listed if e.mode != SUBMODULE_MODE}}
        """The files of each tree that has been asked about."""
        self._untracked = git.paths("ls-files", "-zo", "--exclude-standard")
        self._blobs: dict[str, bytes] = {}

    @cached_property
    def at_start(self) -> list[str]:
        return list(self._entries[self.start])

    @cached_property
    def changed(self) -> list[str]:
        paths = {*self._difference(self.start, self.now), *self._unseen} - {*self.now_ignored}
        return sorted(path for path in paths if path.startswith(self._scope))

    @cached_property
    def edits(self) -> Files:
        """What turns the start into the files that a commit would hold now."""
        lost = self.lost()
        self._load(self.now, self.changed)  # one git command reads them all
        return {
            p: self.after(p) for p in self.changed if p in lost or self.before(p) != self.after(p)
        }

    def store_now(self) -> str:
        """Store those files as a tree. Unlike a snapshot, it has every changed file's content."""
        files = (
            (path, file.mode, file.content) if file else (path, "", None)
            for path, file in self.edits.items()
        )
        return self._store.write(self.start, deletions_first(files))

    def differing(self, tree: str) -> list[str]:
        """The paths that differ between the start and any other tree."""
        return self.changed if tree == self.now else list(self._difference(self.start, tree))

    @cached_property
    def now_ignored(self) -> list[str]:
        """The new files that the snapshots hold, and a commit would not."""
        added = self._files_of(self.now).keys() - self._files_of(self.start).keys()
        if added.issubset(self._untracked):
            return []
        held = {*self._git.paths("ls-files", "-z"), *self._untracked}
        # Git lists a submodule, or another repository, in the place of its files.
        folders = {path.removesuffix("/") for path in held}
        return sorted(p for p in added - held if folders.isdisjoint(map(str, Path(p).parents)))

    @cached_property
    def _unseen(self) -> Files:
        """What a commit would hold, and the snapshots do not."""
        modified = self._git.paths("ls-files", "-zm") if self._scope else []
        paths = [
            *(path for path in self._untracked if path not in self._files_of(self.now)),
            *(path for path in modified if not path.startswith(self._scope)),
        ]
        return {path: self._on_disk(path) for path in paths if self._is_work(path)}

    def _is_work(self, path: str) -> bool:
        """False for a folder, the runner's own output, and whatever is in a by-product."""
        parts = (Path(path), *Path(path).parents[:-1])
        return not (
            path in self._outputs
            or (self._git.cwd / path).is_dir()
            or any(part.name in CACHES or is_by_product(self._git.cwd / part) for part in parts)
        )

    def corrections(self, tree: str) -> Files:
        """What is to be laid over a snapshot. Nothing is known of the past outside of the scope."""
        if tree == self.start and tree != self.now:
            return {p: file for p, file in self._unseen.items() if not p.startswith(self._scope)}
        return dict.fromkeys(self.now_ignored) | self._unseen

    def before(self, path: str) -> File | None:
        return self._stored(self.start, path)

    def after(self, path: str) -> File | None:
        if path in self._unseen or path in self.now_ignored:
            return self._unseen.get(path)
        return self._stored(self.now, path)

    def uncommitted(self, commit: str) -> list[str]:
        """The paths in which the start differs from a commit."""
        return list(self._difference(self._tree_of(commit), self.start))

    def changed_until(self, later: str) -> list[str]:
        return list(self._difference(self.now, later))

    def lost(self) -> list[str]:
        """The changed files whose first version was not kept."""
        entries = self._load(self.start, self.changed)
        contents = ((path, self._blobs.get(entry.id)) for path, entry in entries.items())
        return [path for path, content in contents if content is None or read_stand_in(content)]

    def over(self, commit: str, tree: str) -> Files:
        """What turns a checkout of a commit into a snapshot."""
        paths = list(self._difference(self._tree_of(commit), tree))
        self._load(tree, paths)
        return {path: self._stored(tree, path) for path in paths}

    def _tree_of(self, commit: str) -> str:
        return self._git("rev-parse", f"{commit}^{{tree}}")

    def _difference(self, old: str, new: str) -> Iterator[str]:
        (difference,) = self._store.differences([old, new])
        return (path for path, pair in difference.items() if any(pair))

    def _files_of(self, tree: str) -> Entries:
        """Only the start is listed whole, since git compares two trees far more quickly."""
        if tree not in self._entries:
            (difference,) = self._store.differences([self.start, tree])
            files = dict(self._entries[self.start])
            for path, (_, entry) in difference.items():
                if entry:
                    files[path] = entry
                else:
                    files.pop(path, None)
            self._entries[tree] = files
        return self._entries[tree]

    def _load(self, tree: str, paths: list[str]) -> Entries:
        """Read the contents of those of the paths that a tree has, and return their entries."""
        known = self._files_of(tree)
        entries = {path: known[path] for path in paths if path in known}
        wanted = {entry.id for entry in entries.values()} - self._blobs.keys()
        self._blobs |= self._store.git.each_blob(list(wanted))
        return entries

    def _stored(self, tree: str, path: str) -> File | None:
        if not (entry := self._load(tree, [path]).get(path)):
            return None
        content = self._blobs.get(entry.id)
        if content is None or read_stand_in(content):  # it is as it is now, or among the `lost`
            return self._on_disk(path)
        return File(entry.mode, content)

    def _on_disk(self, path: str) -> File | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return File.at(self._git.cwd / path)
        return None
