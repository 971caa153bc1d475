"""Following plays that an executor has elsewhere: `model.executors.Handover` documents this.

A play's journal still has one writer, on the other machine. The copy here only ever grows by
what that one wrote.
"""

import sys
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from looppool.errors import StorageError
from looppool.runner.play import Run
from looppool.store import codec, inbox
from looppool.store.journal import Journal
from looppool.types.executors import Executor, Files
from looppool.types.outcomes import Ending, Outcome
from looppool.types.records import AnyRecord, Ended
from looppool.types.runs import Manifest, PlayInfo

_LEFT = "its plays go on elsewhere (`looppool resume` follows them, `looppool stop` ends them)"
_UNTOLD = "a note cannot reach plays that are elsewhere (stop the run, and resume with --message)"


class Parcel(Struct, frozen=True):
    manifest: Manifest
    input: list[AnyRecord]


def within(folder: Path, name: str) -> Path:
    if (path := PurePosixPath(name)).is_absolute() or ".." in path.parts:
        raise StorageError(f"{name!r} is not a name inside a play's folder")
    return folder / path


class Dispatcher:
    def __init__(
        self, run: Run, parcel: Parcel, journals: Mapping[str, Journal], executor: Executor
    ) -> None:
        self._run, self._journals, self._executor = run, journals, executor
        self._manifest = manifest = parcel.manifest
        self._readers: dict[str, codec.JournalReader] = {}
        self._order: Literal["pause", "interrupt"] | None = None
        self.ticket = int(manifest.taken_up * 1000)
        self.parcel = codec.encode(parcel)
        self.away = dict.fromkeys(run.info.plays, self.ticket) | (manifest.away or {})
        self.halt: Ending | None = None

    def play_all(self) -> None:
        self._save()
        try:
            self._executor(self)
        except Exception as error:
            self.halt = Ending(Outcome.FAILED, self._run.explain(error))
        finally:
            self._save()
        if self.away and (ending := self.halt or self._run.control.halt_ending):
            self.halt = replace(ending, reason=f"{ending.reason}; {_LEFT}")

    def _save(self) -> None:
        self._run.store.save(replace(self._manifest, away=self.away))

    def receive(self, play_id: str, files: Files) -> None:
        run, journal = self._run, self._journals[play_id]
        vault, path = run.store.vault, run.store.layout.journal(play_id)
        reader = self._follow(play_id)
        for name, data in files.items():
            if (file := within(journal.folder, name)) != path and vault.read(file) != data:
                vault.write(file, data)
        known, lines = vault.read(path) or b"", files.get(path.name, b"")
        if not lines.startswith(known):
            raise StorageError(f"{path} differs from the journal that was sent (move it away)")
        if len(lines) > len(known):
            vault.append(path, lines[len(known) :])
            journal.release()
        for record in reader.read():
            journal.tally.add(record)
            run.hook.looppool_record(play=self._info(play_id), record=run.masker.within(record))

    def _follow(self, play_id: str) -> codec.JournalReader:
        if play_id not in self._readers:
            path = self._run.store.layout.journal(play_id)
            self._readers[play_id] = reader = codec.JournalReader(path)
            reader.offset = len(self._run.store.vault.read(path) or b"")
            self._run.hook.looppool_play_start(play=self._info(play_id))
        return self._readers[play_id]

    def hand_back(self, play_id: str, unjournaled: Ending | None = None) -> None:
        run, tally = self._run, self._journals[play_id].tally
        self.away = {other: ticket for other, ticket in self.away.items() if other != play_id}
        if unjournaled and (tally.source or unjournaled.outcome is Outcome.FAILED):
            self._follow(play_id)
            tally.add(Ended(ending=unjournaled))
        elif unjournaled:  # it was never begun, and is left for `resume`
            self.halt = self.halt or unjournaled
        if self._readers.pop(play_id, None):
            result = run.masker.within(tally.result)
            run.hook.looppool_play_end(play=self._info(play_id), result=result)

    def wait(self, seconds: float) -> Literal["pause", "interrupt", "leave"] | None:
        before = self._order
        for path, message in inbox.waiting(self._run.store.layout.inbox):
            if isinstance(message, inbox.Stop):
                self._order = "interrupt" if message.now else self._order or "pause"
            else:
                print(f"warning: {_UNTOLD}", file=sys.stderr)
            path.unlink(missing_ok=True)
        if self._order != before:
            return self._order
        return "leave" if self._run.control.interrupted.wait(seconds) else None

    def _info(self, play_id: str) -> PlayInfo:
        return PlayInfo(id=play_id, run=self._run.info, folder=self._journals[play_id].folder)
