"""Finding the files that may have changed since the last look, without reading any.

A folder whose stamp is as it was has the same entries, so it is not listed again. In a large
repository, git compares the tracked files with a copy of the user's index, which is quicker than
Python is. Every other file is *watched*: its stamp is taken here. In a small repository all files
are, since starting git would take longer than a quick spawn does.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from looppool.workspace.git import Checkout, Git
from looppool.workspace.ignore import IgnoreRules, freeze
from looppool.workspace.object_store import Entries, ObjectStore, TreeEntry
from looppool.workspace.stamps import lasting_stamp, stamp, tick_ns

_FEW_FILES = 1000
_FILTERS = ("filter", "ident", "working-tree-encoding")
_LINE_ENDS = ("text", "eol", "crlf")


class IndexCopy:
    """A private copy of the user's index, whose entries are never brought up to date.

    Apart from `tree`, it speaks only of the files under `root`, by their paths from there.
    """

    def __init__(self, checkout: Checkout, store: ObjectStore, root: Path) -> None:
        self._checkout, self._root = checkout, root
        self._file = store.scratch / checkout.index_file.name
        for file in (checkout.index_file, *checkout.index_file.parent.glob("sharedindex.*")):
            with suppress(FileNotFoundError):  # a new repository has no index
                shutil.copy2(file, store.scratch)  # git needs its time, to doubt the newest entries
        env = {**store.git.env, "GIT_WORK_TREE": str(checkout.top)}
        self._git = replace(store.git, cwd=root, env=env)
        self.entries: Entries = {}
        self._unchecked, unmerged = set[str](), set[str]()
        for line in self._git.paths("ls-files", "-zsv", ":/"):
            facts, _, path = line.partition("\t")
            tag, mode, id, stage = facts.split()
            if stage != "0":
                unmerged.add(path)
            if not path.startswith("../"):
                self.entries[path] = TreeEntry(mode, id if stage == "0" else "")
                if tag != "H" or stage != "0":  # git does not look, as under `--assume-unchanged`
                    self._unchecked.add(path)
        if unmerged:  # or git would make no tree
            paths = os.fsencode("\0".join(unmerged))
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=paths)

    def tree(self) -> str:
        return self._git("write-tree", "--missing-ok")

    def differing(self) -> list[str]:
        """The files that differ from their entries. One that was given once may not be again.

        Git reads every file that is as new as its index, which in a new worktree is most of them.
        Once it has, the index is dated to that look, since a later write shows in a file's time.
        """
        looked_ns = time.time_ns()
        options = ("-z", "--name-only", "--ignore-submodules", "--relative")
        paths = self._git.paths("diff-files", *options)
        self._unchecked.update(paths)
        if self.entries:
            settled_ns = looked_ns - tick_ns(self._root.stat().st_ctime_ns)
            os.utime(self._file, ns=(settled_ns, settled_ns))
        return paths

    def unreliable(self) -> set[str]:
        """The paths whose bytes may differ from their entry's blob, though git says nothing."""

        def having(*attributes: str) -> set[str]:
            """Git can only be asked for the files that lack them all, so those are excluded."""
            pathspec = f":(exclude,attr:{' '.join(f'!{name}' for name in attributes)})"
            return self.entries.keys() & Git(self._root).paths("ls-files", "-z", pathspec)

        converts_all = self._checkout.converts_line_ends or not self.entries
        paths = set(self.entries) if converts_all else having(*_FILTERS, *_LINE_ENDS)
        found = self._unchecked | (having(*_FILTERS) if paths else set())
        paths -= found
        if paths:  # a change of line ends always shows in the size
            sizes = self._git.blob_sizes({self.entries[path].id for path in paths})
            for path in paths:
                status = _status(f"{self._root}/{path}")
                if status and status.st_size != sizes.get(self.entries[path].id):
                    found.add(path)
        return found


class FileWatch:
    """Watches the files that count under `root`."""

    def __init__(self, root: Path, rules: IgnoreRules, index: IndexCopy, known: Entries) -> None:
        """The first look reports at least the files that differ from `known`."""
        self._root, self._rules = root, rules
        self._index: IndexCopy | None = index
        self._folders: dict[str, tuple[int | None, list[str]]] = {}
        """The stamp of each folder at the last look, and the folders in it."""
        same = (path for path, entry in known.items() if index.entries.get(path) == entry)
        self._vouched = set(same) - index.unreliable()
        """The files that git speaks for."""
        self._watched: dict[str, int | None] = dict.fromkeys(known.keys() - self._vouched)
        if len(known) <= _FEW_FILES:
            now_ns = time.time_ns()
            for path in self._vouched:
                status = _status(f"{root}/{path}")
                self._watched[path] = lasting_stamp(status, now_ns) if status else None
            if self._vouched:
                self._watched |= dict.fromkeys(self._vouched.intersection(index.differing()))
            self._index, self._vouched = None, set()

    def look(self) -> dict[str, os.stat_result | None]:
        """Each file that may have changed since the last look. None is one that is gone."""
        now_ns = time.time_ns()
        changed: dict[str, os.stat_result | None] = {}
        if self._index:
            differing = self._vouched.intersection(self._index.differing())
            self._vouched -= differing
            self._watched |= dict.fromkeys(differing)
        self._list_folders(now_ns)
        for path, known in list(self._watched.items()):
            is_in_folder = path[: path.rfind("/") + 1] in self._folders  # and so not behind a link
            status = _status(f"{self._root}/{path}") if is_in_folder else None
            if status is None:
                del self._watched[path]
                changed[path] = None
            elif path in self._rules.outputs:
                del self._watched[path]
            elif stamp(status) != known:
                self._watched[path] = lasting_stamp(status, now_ns)
                changed[path] = status
        return changed

    def _list_folders(self, now_ns: int) -> None:
        """Begin to watch the new files in every folder that has changed."""
        earlier, self._folders = self._folders, {}
        pending = [""]
        while pending:
            folder = pending.pop()
            if not (status := _status(f"{self._root}/{folder}")):
                continue
            known, inner = earlier.get(folder, (None, []))
            if stamp(status) != known:
                paths = _entries(self._root, folder)
                new = [p for p in paths if p not in self._vouched and self._rules.counts(p)]
                inner = [path for path in new if path.endswith("/")]
                for path in new:
                    if not path.endswith("/"):
                        self._watched.setdefault(path, None)
            self._folders[folder] = lasting_stamp(status, now_ns), inner
            pending += inner


def touched_since(root: Path, checkout: Checkout | None, moment_ns: int) -> bool:
    """Whether a file that counts was written or removed since a moment.

    This needs no look beforehand, and so serves where there are no snapshots, as outside git.
    """

    def is_new(path: str) -> bool:
        status = _status(f"{root}/{path}")
        return status is not None and status.st_ctime_ns >= moment_ns

    rules, pending = IgnoreRules(freeze(root, checkout)), [""]
    rules.note_own_output(root)
    while pending:
        folder = pending.pop()
        paths = list(_entries(root, folder))
        counting = set(filter(rules.counts, paths))
        if any(is_new(path) for path in counting if not path.endswith("/")):
            return True
        # A removal shows only in its folder's time, but so does a new cache.
        if is_new(folder) and not any(map(is_new, set(paths) - counting - rules.outputs)):
            return True
        pending += (path for path in counting if path.endswith("/"))
    return False


def _entries(root: Path, folder: str) -> Iterator[str]:
    """The paths in a folder. One that cannot be read holds nothing, as it does for git."""
    with (
        suppress(FileNotFoundError, NotADirectoryError, PermissionError),
        os.scandir(f"{root}/{folder}") as entries,
    ):
        for entry in entries:
            path = folder + entry.name
            yield f"{path}/" if entry.is_dir(follow_symlinks=False) else path


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
