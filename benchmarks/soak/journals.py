"""The journals of a run, as they are seen from outside while its runners come and go."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import looppool
from looppool.store.codec import JournalReader
from looppool.types.records import Record


class Journals:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._readers: dict[str, JournalReader] = {}
        self._bytes: dict[str, bytes] = {}
        self._damage: dict[str, str] = {}
        self.records: dict[str, list[Record]] = defaultdict(list)

    @property
    def is_stored(self) -> bool:
        """False for as long as every runner was killed before it had stored the run."""
        if not self._readers:
            with suppress(looppool.UsageError):
                run = looppool.open_run(cwd=self._project)
                self._readers = {
                    play: JournalReader(run.layout.journal(play)) for play in run.manifest.plays
                }
        return bool(self._readers)

    def read(self) -> list[Record]:
        """The records that are new since the last call."""
        new = []
        for play, reader in self._readers.items() if self.is_stored else ():
            try:
                new += (records := list(reader.read()))
                self.records[play] += records
            except looppool.LooppoolError as error:
                self._damage[play] = str(error)
        return new

    def damage(self) -> Iterator[str]:
        """A journal must be readable, and begin with the lines that it had at the last call."""
        yield from self._damage.values()
        for play, reader in self._readers.items():
            now = reader.path.read_bytes() if reader.path.exists() else b""
            if not now.startswith(self._bytes.get(play, b"")):
                yield f"the earlier records of {play} have changed"
            self._bytes[play] = now[: now.rfind(b"\n") + 1]
