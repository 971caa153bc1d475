"""What a guard remembers, kept in the play's folder so that it outlives the runner.

It is a numbered series of files, each written whole or not at all, and each holding only what has
changed since the one before. Like the journal, it is only ever changed by applying them.
"""

import os

import msgspec
from msgspec import Struct

from looppool import Host
from looppool.errors import StorageError
from looppool.workspace.guards.scope import Rules
from looppool.workspace.ignore import Frozen
from looppool.workspace.stamps import Version

Lane = tuple[str, ...]


class Watch(Struct, frozen=True):
    """The latest guarded spawn of a lane."""

    lane: Lane
    spawn: int
    rules: Rules
    head: str | None
    """The commit that was checked out before it."""
    is_open: bool = True
    """It has not been judged."""
    breaches: dict[bytes, str] = {}
    """Kept because the files, once they are put back, no longer show them."""


class Shelf(Struct, frozen=True, array_like=True):
    """Where the copy of an original is."""

    pack: str
    start: int
    stop: int


class Delta(Struct, omit_defaults=True):
    frozen: Frozen | None = None
    watches: list[Watch] = []
    paths: bytes = b""
    """With NUL between them. They need not be UTF-8."""
    versions: list[Version | None] = []
    """One for each path. None is a file that has gone."""
    copies: dict[str, Shelf] = {}


class Ledger:
    def __init__(self, name: str) -> None:
        self.name = name
        self.frozen: Frozen | None = None
        self.watches: dict[Lane, Watch] = {}
        self.files: dict[str, Version] = {}
        self.stamps: dict[str, int | None] = {}
        """Of `files`, apart, so that a whole folder's can be compared at once."""
        self.copies: dict[str, Shelf] = {}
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
