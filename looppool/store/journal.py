"""A run's folder, in the hands of its one runner."""

import os
import time
from pathlib import Path

from msgspec.structs import replace

from looppool.errors import StorageError, UsageError
from looppool.store import codec
from looppool.store.layout import Layout
from looppool.store.lock import Lock
from looppool.store.tally import USER_INPUT, Tally
from looppool.store.vault import Vault
from looppool.system.files import make_private_folder
from looppool.system.processes import Keepers
from looppool.types.masker import Masker, texts_of
from looppool.types.records import FORMAT, Record
from looppool.types.runs import Manifest

_LEFTOVER_SECONDS = 30.0
SAVED = "saved"
"""The folder, in a play's, of what plugins save."""


def new_run_id() -> str:
    """Ids sort by age: UTC to the millisecond, then two characters of chance."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    moment = time.strftime("%Y%m%d-%H%M%S", time.gmtime(seconds))
    return f"{moment}-{nanoseconds // 10**6:03}{os.urandom(1).hex()}"


class RunStore:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        try:
            make_private_folder(layout.inbox)
            self._lock = Lock(layout.lock)
            self._work_lock = Lock(layout.folder / "work-lock")
            self.vault = Vault()
        except OSError as error:
            complaint = f"cannot make {layout.folder}: {error.strerror}"
            raise StorageError(f"{complaint} (make room, or allow writing there)") from None
        if not self._lock.acquire(patience_seconds=0.2):  # a reader may be looking at it
            self._release()
            raise UsageError(
                f"run {layout.run_id} is being played by another runner "
                "(`looppool watch` follows it, and `looppool stop` pauses it)"
            )
        # A killed runner's keepers and git commands hold this one until they are done.
        self._work_lock.acquire(_LEFTOVER_SECONDS)
        try:
            self.vault.write(layout.ignore_file, b"*\n")
        except StorageError:
            self._release()
            raise

    def __enter__(self) -> "RunStore":
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    def _release(self) -> None:
        self.vault.close()
        self._work_lock.close()
        self._lock.close()

    @property
    def held_fds(self) -> tuple[int, ...]:
        """For processes that the next runner must wait for."""
        return (self._work_lock.fd,)

    def keepers(self) -> Keepers:
        """Keepers that the next runner waits for, and that look after the run's files meanwhile."""
        return Keepers(self.held_fds, self.vault.spool.fd)

    def save(self, manifest: Manifest) -> None:
        self.vault.write(self.layout.manifest, codec.encode(manifest))

    def heal(self, *, everything: bool = False) -> None:
        """Write out again whatever an agent has deleted or edited."""
        self.vault.heal(self.layout.manifest, self.layout.ignore_file, everything=everything)
        self._lock.renew()
        self._work_lock.renew()

    def journal(self, play_id: str, masker: Masker) -> "Journal":
        return Journal(self.vault, self.layout.journal(play_id), play_id, masker)


class Journal:
    """One play's records. It is read whole when it is opened, and then only added to."""

    def __init__(self, vault: Vault, path: Path, play_id: str, masker: Masker) -> None:
        self._vault, self._path, self._masker = vault, path, masker
        self.folder = path.parent
        self.tally = Tally(play_id)
        if path.exists():
            reader = codec.JournalReader(path, exact=True)
            self.tally.catch_up(reader)
            vault.adopt(path, reader.offset)
            for name in (codec.BLOBS, codec.EXACT, SAVED):
                for file in filter(Path.is_file, (self.folder / name).rglob("*")):
                    vault.adopt(file)

    def append(self, record: Record) -> Record:
        """Store a record and apply it. Returns it with its secrets masked, fit to be shown.

        The play goes on with the exact text, since an agent's work may depend on it.
        """
        record = replace(record, v=FORMAT, at=time.time())
        shown = exact = self._masker.within(record)
        if shown is not record:
            typed = [*self.tally.user_input, record if isinstance(record, USER_INPUT) else None]
            exact = self._masker.sparing("\n".join(texts_of(typed))).within(record)
        self._vault.append(self._path, codec.to_line(shown, exact, self._save))
        self.tally.add(record)
        return shown

    def sync(self) -> None:
        self._vault.sync(self._path)

    def release(self) -> None:
        self._vault.release(self.folder)

    def _save(self, name: str, data: bytes) -> None:
        if (path := self.folder / name) not in self._vault:
            self._vault.write(path, data)
