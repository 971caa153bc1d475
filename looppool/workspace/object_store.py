"""A private store of git objects: the trees of one play's snapshots, and the files that changed.

Git is run on it with a repository of its own, in a scratch folder. So none of the user's settings,
attributes, filters or hooks apply, and nothing of theirs is written. A file that no spawn changed
is not copied: it is only borrowed from the user's repository.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from looppool.system.files import make_private_folder
from looppool.workspace.git import SUBMODULE_MODE, Git

_CONFIG = """\
[core]
repositoryformatversion = 1
sharedRepository = 0600
fsync = loose-object
compression = 1
quotePath = false
[extensions]
objectformat = {}
"""
_ATTRIBUTES = "* -text -filter -ident !working-tree-encoding !diff\n"
_STAND_IN = b"\0looppool kept no copy of this file\0"


class TreeEntry(Struct, frozen=True, gc=False):
    """A file in a tree. There is one for each file, and a struct is the quickest kind to make."""

    mode: str
    id: str


Entries = dict[str, TreeEntry]
NewFile = tuple[str | None, str, bytes | None]
"""A path, a mode and a content. No content deletes the path. With no path, it is only stored."""
Difference = dict[str, tuple[TreeEntry | None, TreeEntry | None]]
"""What each path held in one tree and holds in the next. None is no file."""


def entries_of(git: Git, tree: str) -> Entries:
    """List the files and the submodules of a tree or a commit."""
    entries = {}
    for line in git.paths("ls-tree", "-rz", tree):
        facts, _, path = line.partition("\t")
        mode, _, id = facts.split()
        entries[path] = TreeEntry(mode, id)
    return entries


def under(scope: str, entries: Entries) -> Entries:
    """The entries inside a folder, by their paths from there."""
    if not scope:
        return entries
    return {path[len(scope) :]: e for path, e in entries.items() if path.startswith(scope)}


def deletions_first(files: Iterable[NewFile]) -> list[NewFile]:
    """Put files in the order that `ObjectStore.write` needs."""
    return sorted(files, key=lambda file: file[2] is not None)


def stand_in(id: str, size: int, why: str) -> bytes:
    """What is stored in the place of a file that is not kept. It differs whenever the file does."""
    return _STAND_IN + f"{id} {size} {why}".encode()


def read_stand_in(content: bytes) -> tuple[str, int, str] | None:
    if not content.startswith(_STAND_IN):
        return None
    id, size, why = content.removeprefix(_STAND_IN).decode(errors="replace").split(" ", 2)
    return id, int(size), why


class ObjectStore:
    def __init__(
        self,
        objects: Path,
        scratch: Path,
        algorithm: str,
        borrowed: Path | None,
        held_fds: Sequence[int] = (),
    ) -> None:
        """`borrowed` is the folder of the user's objects. `scratch` is emptied."""
        self.scratch = scratch
        self.remove_scratch()
        for folder in (objects, scratch / "refs", scratch / "info"):
            make_private_folder(folder)
        (scratch / "HEAD").write_text("ref: refs/heads/unused\n")
        (scratch / "config").write_text(_CONFIG.format(algorithm))
        (scratch / "info/attributes").write_text(_ATTRIBUTES)
        env = dict.fromkeys(("GIT_DIR", "HOME", "XDG_CONFIG_HOME"), str(scratch))
        env |= {"GIT_OBJECT_DIRECTORY": str(objects), "GIT_CONFIG_NOSYSTEM": "1"}
        self._own = Git(scratch, held_fds, env | {"GIT_CONFIG_GLOBAL": os.devnull})
        alternates = (
            {"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(str(borrowed))} if borrowed else {}
        )
        self.git = replace(self._own, env={**self._own.env, **alternates})

    def remove_scratch(self) -> None:
        if self.scratch.exists():
            shutil.rmtree(self.scratch)

    def listing(self, tree: str) -> Entries:
        return entries_of(self.git, tree)

    def differences(self, trees: Sequence[str]) -> list[Difference]:
        """The difference between each tree and the next."""
        pairs = [f"{old} {new}\n" for old, new in pairwise(trees)]
        if not pairs:
            return []
        said = self.git("diff-tree", "--stdin", "-r", "-z", stdin="".join(pairs).encode())
        found: list[Difference] = []
        at = 0
        for pair in pairs:  # git repeats each pair, and then lists its files
            at += len(pair)
            found.append({})
            while said.startswith(":", at):
                middle = said.index("\0", at)
                end = said.index("\0", middle + 1)
                old_mode, new_mode, old, new, _ = said[at + 1 : middle].split()
                found[-1][said[middle + 1 : end]] = _file(old_mode, old), _file(new_mode, new)
                at = end + 1
        return found

    def patch(self, old: str, new: str, prefix: str, left_out: Collection[str]) -> str:
        """A unified diff, whose paths start at `prefix` unless that is empty."""
        options = ("-p", "-M", "--ignore-submodules", *([f"--relative={prefix}"] if prefix else []))
        excluded = (f":(exclude,literal){path}" for path in left_out)
        patch = self.git.raw("diff-tree", *options, old, new, "--", *excluded)
        return patch.decode(errors="replace")

    def own_folders(self, tree: str) -> None:
        """Copy a tree's folders, without their files, out of the reach of the user's `git gc`."""
        options = ("-q", "--revs", "--filter=blob:none", "--window=0", "--stdout")
        pack = self.git.raw("pack-objects", *options, stdin=f"{tree}\n".encode())
        self._own("index-pack", "--stdin", stdin=pack)

    def write(self, tree: str, files: Iterable[NewFile]) -> str:
        """Store a tree that differs from another, whose folders the store must own.

        Deletions must come first, since a folder may replace a file.
        """
        with (self.scratch / "import").open("w+b") as stream:
            changes = [f'M 040000 {tree} ""\n']
            for mark, (path, mode, content) in enumerate(files, 1):
                if content is not None:
                    stream.write(b"blob\nmark :%d\ndata %d\n%b\n" % (mark, len(content), content))
                if path is not None:
                    action = "D" if content is None else f"M {mode} :{mark}"
                    changes.append(f"{action} {_quoted(path)}\n")
            commit = "commit refs/draft\ncommitter <> 0 +0000\ndata 0\n"
            stream.write(
                "".join([commit, *changes, 'ls ""\n\nreset refs/draft\n\ndone\n']).encode()
            )
            stream.seek(0)
            return self._own("fast-import", "--quiet", "--done", stdin=stream).split()[2]


def _file(mode: str, id: str) -> TreeEntry | None:
    return None if mode in ("000000", SUBMODULE_MODE) else TreeEntry(mode, id)


def _quoted(path: str) -> str:
    """A path as git reads it where any byte must be possible."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'
