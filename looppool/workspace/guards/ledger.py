"""What a guard remembers, kept in the play's folder so that it outlives the runner.

It is a numbered series of files, each written whole or not at all, and each holding only what has
changed since the one before. As with the journal, the state changes only by applying them.
"""

import os

import msgspec
from msgspec import Struct

from looppool.errors import StorageError
from looppool.types.spawns import Host
from looppool.workspace.guards.scope import Rules
from looppool.workspace.ignore import FrozenRules

LanePath = tuple[str, ...]


class FileState(Struct, frozen=True, array_like=True, gc=False):
    mode: int
    blob: str
    """The id that git has, or would have, for its content."""
    stamp: int | None
    """While the file still has this stamp, it need not be read again."""

    def is_like(self, other: "FileState | None") -> bool:
        return other is not None and (self.mode, self.blob) == (other.mode, other.blob)


class Watch(Struct, frozen=True):
    """The latest guarded spawn of a lane."""

    lane: LanePath
    spawn: int
    rules: Rules
    head: str | None
    """The commit that was checked out before it."""
    is_open: bool = True
    """True until the spawn's changes have been checked against its rules."""
    breaches: dict[bytes, str] = {}
    """The breaches are stored because the files no longer show them once they are restored."""
    branch: str | None = None
    """The branch that was checked out before it. It is None where that is not known."""
    was_switched: bool = False
    """True if the play was paused because the spawn ended on another branch."""
    is_shared: bool = False
    """True if another member of a `parallel` role was charged with one of its breaches."""


class PackedCopy(Struct, frozen=True, array_like=True):
    """The pack file and the byte range that hold the copy of a file's original content."""

    pack: str
    start: int
    stop: int


class Delta(Struct, omit_defaults=True):
    frozen: FrozenRules | None = None
    watches: list[Watch] = []
    paths: bytes = b""
    """The changed paths, separated by NUL. They need not be UTF-8."""
    versions: list[FileState | None] = []
    """The new state of each path. None means that the file was deleted."""
    copies: dict[str, PackedCopy] = {}


class Ledger:
    def __init__(self, name: str) -> None:
        self.name = name
        self.frozen: FrozenRules | None = None
        self.watches: dict[LanePath, Watch] = {}
        self.files: dict[str, FileState] = {}
        self.stamps: dict[str, int | None] = {}
        """The stamps of `files`, kept apart so that a whole folder can be compared at once."""
        self.copies: dict[str, PackedCopy] = {}
        self._deltas = 0

    def catch_up(self, host: Host) -> None:
        while (data := host.load(self._next_name)) is not None:
            try:
                self._apply(msgspec.msgpack.decode(data, type=Delta))
            except ValueError as error:
                raise StorageError(
                    f"{self._next_name} of {host.folder} is damaged: {error} "
                    "(play afresh, or resume without guards: -p no:guards)"
                ) from None

    def add(self, host: Host, delta: Delta) -> None:
        host.save(self._next_name, msgspec.msgpack.encode(delta))
        self._apply(delta)

    @property
    def _next_name(self) -> str:
        return f"{self.name}/{self._deltas + 1:05}.msgpack"

    def _apply(self, delta: Delta) -> None:
        self.frozen = delta.frozen or self.frozen
        self.watches |= {watch.lane: watch for watch in delta.watches}
        self.copies |= delta.copies
        paths = os.fsdecode(delta.paths).split("\0") if delta.paths else []
        for path, version in zip(paths, delta.versions, strict=True):
            if version:
                self.files[path], self.stamps[path] = version, version.stamp
            else:
                del self.files[path], self.stamps[path]
        self._deltas += 1
