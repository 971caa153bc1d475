"""A play's journal, for the one runner that may add to it."""

import os
import time
from pathlib import Path

from msgspec.structs import replace

from looppool.errors import StorageError, storing
from looppool.rules.state import State, apply
from looppool.store import codec
from looppool.system.files import open_private, replace_file, sync_folder, write_all
from looppool.types.masker import Masker, texts_of
from looppool.types.records import FORMAT, Answered, Configured, Record, Told

_USER_INPUT = (Configured, Told, Answered)
"""A secret that the user typed into one of these records is also stored exactly, for `resume`."""


class Journal:
    """It is read whole when it is opened, and from then on is only added to."""

    def __init__(self, path: Path, masker: Masker) -> None:
        self.path, self.folder = path, path.parent
        self._masker = masker
        self.state = State()
        self._user_input: list[Record] = []
        self._fd: int | None = None
        reader = codec.JournalReader(path, exact=True)
        for record, state in reader.replay(State()):
            self.state = state
            if isinstance(record, _USER_INPUT):
                self._user_input.append(record)
        self.size = reader.offset
        """The number of bytes in its whole lines."""

    def append(self, record: Record) -> Record:
        """Store a record and apply it. Returns it with its secrets masked, fit to be shown.

        The play goes on with the exact text, since an agent's work may depend on it.
        """
        record = replace(record, v=FORMAT, at=time.time())
        if isinstance(record, _USER_INPUT):
            self._user_input.append(record)
        shown = exact = self._masker.within(record)
        if shown is not record:
            exact = self._masker.sparing("\n".join(texts_of(self._user_input))).within(record)
        self.write(codec.to_line(shown, exact, self._save))
        self.apply(record)
        return shown

    def apply(self, record: Record) -> None:
        self.state = apply(self.state, record)

    def write(self, lines: bytes) -> None:
        """Add all of `lines` to the file, or none of them."""
        with storing(self.path):
            if self._fd is None:
                self._fd = self._open()
            fd = self._fd
            status = os.fstat(fd)
            if not status.st_nlink or status.st_size != self.size:
                raise StorageError(
                    f"{self.path} was changed or deleted by something other than looppool, so the "
                    "play cannot go on (the project's files are as it left them: play afresh)"
                )
            try:
                write_all(fd, lines)
            except OSError:
                os.ftruncate(fd, self.size)
                raise
            self.size += len(lines)

    def sync(self) -> None:
        if self._fd is not None:
            with storing(self.path):
                getattr(os, "fdatasync", os.fsync)(self._fd)  # macOS has no `fdatasync`

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _open(self) -> int:
        fd = open_private(self.path, os.O_WRONLY | os.O_APPEND)
        if os.fstat(fd).st_size > self.size:  # the last line was torn by a crash
            os.ftruncate(fd, self.size)
        sync_folder(self.folder)
        return fd

    def _save(self, name: str, data: bytes) -> None:
        if not (path := self.folder / name).exists():  # its name is the hash of its content
            with storing(path):
                replace_file(path, data)
