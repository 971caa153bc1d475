"""Reading what changed out of a play's snapshots: for its templates, and for views.

Paths start at the play's folder. The text of a file that is named like a key is never given.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from looppool.errors import WorkspaceError
from looppool.types.limits import KIB, MIB
from looppool.workspace.ignore import FrozenRules
from looppool.workspace.object_store import Difference, ObjectStore, TreeEntry, read_stand_in

_TEXT_BYTES = 512 * KIB
_READ_BYTES = 64 * MIB
"""One reader loads at most this much text."""
_STAND_IN_BYTES = 256
KEY_FILE = re.compile(
    r"(^|/)(\.env(\.(?!example$|sample$|template$)[^/]*)?|\.envrc|[._]netrc|\.npmrc|\.pypirc"
    r"|\.pgpass|\.htpasswd|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini))?|[^/]*\.(env|pem|key|tfvars|tfstate))$",
    re.IGNORECASE,
)

Mode = Literal["file", "executable", "link"]
MODES: dict[str, Mode] = {"100644": "file", "100755": "executable", "120000": "link"}


class Baseline(Struct, frozen=True):
    """What is fixed at a play's first snapshot. It is stored in the play's folder."""

    start: str
    """The id of that snapshot."""
    prefix: str
    """The way from the top of the repository, where the trees start, to the play's folder."""
    rules: FrozenRules
    is_late: bool = False
    """The play had had spawns by then, so their changes are not known."""
    moved_start: str | None = None
    """The start with the work that others had merged, once a conflict has brought that in."""

    @staticmethod
    def path(play_folder: Path) -> Path:
        return play_folder / "snapshots/baseline.msgpack"

    @staticmethod
    def objects(play_folder: Path) -> Path:
        return play_folder / "snapshots/objects"

    @staticmethod
    def masked(play_folder: Path, id: str) -> Path:
        return play_folder / "snapshots/masked" / id

    @classmethod
    def read(cls, play_folder: Path) -> "Baseline | None":
        try:
            return msgspec.msgpack.decode(cls.path(play_folder).read_bytes(), type=cls)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise WorkspaceError(f"{cls.path(play_folder)} is damaged: {error}") from None


class Version(Struct, frozen=True, omit_defaults=True):
    """A file at one moment. `id` is what git would call its bytes."""

    id: str
    size: int
    mode: Mode = "file"
    withheld: str | None = None
    """Why its text is not given."""


class Change(NamedTuple):
    """None is a file that is not there."""

    before: Version | None
    after: Version | None

    @property
    def is_real(self) -> bool:
        before, after = ((version.id, version.mode) if version else None for version in self)
        return before != after


def combine(steps: Iterable[Mapping[str, Change]]) -> dict[str, Change]:
    """What several changes in a row come to."""
    files: dict[str, Change] = {}
    for step in steps:
        for path, change in step.items():
            files[path] = Change(files.get(path, change).before, change.after)
    return {path: files[path] for path in sorted(files) if files[path].is_real}


def text_of(content: bytes) -> str | None:
    """A file's text, if it is one that views show."""
    with suppress(UnicodeDecodeError):
        return content.decode() if len(content) <= _TEXT_BYTES and b"\0" not in content else None
    return None


class SnapshotReader:
    def __init__(self, play_folder: Path, baseline: Baseline, store: ObjectStore) -> None:
        self._folder, self.baseline, self.store = play_folder, baseline, store
        self.texts: dict[str, str] = {}
        """The texts of the versions that have been given so far, by id."""
        self._room = _READ_BYTES
        self._not_for_git: set[Version] = set()
        """The versions that git cannot show in a diff, or must not."""

    @classmethod
    @contextmanager
    def of_play(
        cls, play_folder: Path, baseline: Baseline, borrowed: Path | None = None
    ) -> Iterator["SnapshotReader"]:
        """What changed can be read without `borrowed`, the folder of the user's objects."""
        with tempfile.TemporaryDirectory(prefix="looppool-") as scratch:
            objects, algorithm = Baseline.objects(play_folder), baseline.rules.algorithm
            yield cls(
                play_folder,
                baseline,
                ObjectStore(objects, Path(scratch, "git"), algorithm, borrowed),
            )

    @property
    def start(self) -> str:
        return self.baseline.moved_start or self.baseline.start

    def steps(self, snapshots: Sequence[str]) -> list[dict[str, Change]]:
        """What changed from the play's start to the first snapshot, and from each to the next."""
        differences = self.store.differences([self.start, *snapshots])
        ends: Difference = {}
        for difference in differences:
            ends |= {path: (ends.get(path, pair)[0], pair[1]) for path, pair in difference.items()}
        # If there is no room for every text, those of the whole change come first.
        versions = self.versions(
            (path, entry)
            for step in (ends, *differences)
            for path, pair in step.items()
            for entry in pair
            if entry
        )

        def change(path: str, pair: tuple[TreeEntry | None, TreeEntry | None]) -> Change:
            return Change(*(versions[path, entry] if entry else None for entry in pair))

        return [
            combine([{self.relative(p): change(p, pair) for p, pair in step.items()}])
            for step in differences
        ]

    def patch(self, snapshot: str, changes: Mapping[str, Change]) -> str:
        """The unified diff of `changes`, which are those from the play's start to a snapshot."""
        prefix, hidden = self.baseline.prefix, {}
        for path, change in changes.items():
            if why := [v.withheld for v in change if v in self._not_for_git and v]:
                hidden[path] = f"diff --git a/{path} b/{path}\nNot shown: it is {why[-1]}.\n"
        left_out = [os.path.normpath(prefix + path) for path in hidden]
        # In a worktree, a play can also change files outside of its folder.
        start = "" if any(path.startswith("../") for path in changes) else prefix
        return self.store.patch(self.start, snapshot, start, left_out) + "".join(hidden.values())

    def relative(self, path: str) -> str:
        prefix = self.baseline.prefix
        return path[len(prefix) :] if path.startswith(prefix) else os.path.relpath(path, prefix)

    def versions(
        self, files: Iterable[tuple[str, TreeEntry]]
    ) -> dict[tuple[str, TreeEntry], Version]:
        """Describe files of the trees, and load their texts while there is room."""
        wanted = list(dict.fromkeys(files))
        git = self.store.git
        sizes = git.blob_sizes(dict.fromkeys(entry.id for _, entry in wanted)) if wanted else {}
        to_read = []
        for id, size in sizes.items():
            if size <= min(_TEXT_BYTES, max(self._room, _STAND_IN_BYTES)):
                self._room -= size
                to_read.append(id)
        contents = git.blobs(to_read)
        return {
            (path, e): self._version(path, e, sizes.get(e.id), contents.get(e.id))
            for path, e in wanted
        }

    def _version(
        self, path: str, entry: TreeEntry, size: int | None, content: bytes | None
    ) -> Version:
        id, why = entry.id, None
        if content and (stand_in := read_stand_in(content)):
            id, size, why = stand_in
        elif KEY_FILE.search(path):
            why = "named like a file of secrets"
        elif size is None:
            why = "not among the stored files"
        version = Version(id, size or 0, MODES.get(entry.mode, "file"), why)
        if why:
            self._not_for_git.add(version)
        elif content is None:
            is_large = version.size > _TEXT_BYTES
            why = f"over {_TEXT_BYTES // KIB} KiB" if is_large else "one of too many changes"
        elif (text := text_of(content)) is None:
            why = "not UTF-8 text"
        else:
            masked = Baseline.masked(self._folder, id)
            self.texts[id] = masked.read_bytes().decode() if masked.exists() else text
        return msgspec.structs.replace(version, withheld=why)
