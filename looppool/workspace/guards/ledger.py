"""What a guard remembers, kept in the play's folder so that it outlives the runner.

It is a numbered series of files, each written whole or not at all, and each holding only what has
changed since the one before. Like the journal, it is only ever changed by applying them.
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
    """While the file's stamp is this, it need not be read."""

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
    """It has not been judged."""
    breaches: dict[bytes, str] = {}
    """Kept because the files, once they are put back, no longer show them."""
    branch: str | None = None
    """The branch that was checked out before it. It is None where that is not known."""


class PackedCopy(Struct, frozen=True, array_like=True):
    """Where the copy of an original is."""

    pack: str
    start: int
    stop: int


class Delta(Struct, omit_defaults=True):
    frozen: FrozenRules | None = None
    watches: list[Watch] = []
    paths: bytes = b""
    """With NUL between them. They need not be UTF-8."""
    versions: list[FileState | None] = []
    """One for each path. None is a file that has gone."""
    copies: dict[str, PackedCopy] = {}


class Ledger:
    def __init__(self, name: str) -> None:
        self.name = name
        self.frozen: FrozenRules | None = None
        self.watches: dict[LanePath, Watch] = {}
        self.files: dict[str, FileState] = {}
        self.stamps: dict[str, int | None] = {}
        """Of `files`, apart, so that a whole folder's can be compared at once."""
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
        for path, version in zip(
            os.fsdecode(delta.paths).split("\0"), delta.versions, strict=False
        ):
            if version:
                self.files[path], self.stamps[path] = version, version.stamp
            else:
                del self.files[path], self.stamps[path]
        self._deltas += 1
