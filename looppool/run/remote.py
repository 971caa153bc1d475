"""Plays on other machines: both halves of what `types.executors` describes.

Where the run was started, a `RemoteScheduler` hands its plays to an executor and follows them.
Where a play is played, `take_over` runs it. Its journal has one writer, which is on that machine,
and the copy at home only ever grows by what that one wrote.
"""

import dataclasses
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from looppool.errors import StorageError, storing
from looppool.rules.needs import Queue, frees_others
from looppool.run.config import Config, plugins_of
from looppool.run.control import STOPPED
from looppool.run.run import Run
from looppool.store import codec, inbox
from looppool.store.formats import refuse_newer
from looppool.store.layout import inside
from looppool.store.run_store import RunStore
from looppool.store.stored_run import StoredRun
from looppool.system.files import replace_file
from looppool.types.executors import Executor, FolderFiles, Uplink
from looppool.types.outcomes import Ending, Outcome, RunResult
from looppool.types.records import AnyRecord, Ended
from looppool.types.runs import Manifest, PlayInfo
from looppool.types.source import Source

_PLUGINS_OFF = ("no:console", "no:reports")
"""These serve the user, who is where the run was started."""
_LEFT = "its plays go on elsewhere (`looppool resume` follows them, `looppool stop` ends them)"
_UNTOLD = "a note cannot reach plays that are elsewhere (stop the run, and resume with --message)"


def take_over(
    parcel: bytes,
    play_id: str,
    files: FolderFiles,
    *,
    cwd: Path,
    uplink: Uplink,
    plugins: Sequence[str | object] = (),
    again: bool = False,
    worker: int = 0,
) -> RunResult:
    """Play one play of a run that an executor was handed, from its `files` if it has any.

    `cwd` is the project in a checkout of the run's first commit, which has the play's branch if
    it has one. The play gets a worktree there. Give `again` once `files` hold a record that was
    written under this parcel, so that the user's input is not taken twice. `plugins` is as for
    `play`: one that implements `looppool_record` can send the play's folder home. `worker` is
    the play's `LOOPPOOL_WORKER`, which should differ among those that one machine plays at once.
    """
    refuse_newer(msgspec.json.decode(parcel)["manifest"]["v"], Path("the run"))
    sent = msgspec.json.decode(parcel, type=Parcel)
    project = cwd.resolve()
    manifest = _moved(sent.manifest, play_id, project)
    maxfail = manifest.options.maxfail
    if maxfail and not again and uplink.elsewhere().unsuccessful >= maxfail:
        return RunResult(id=manifest.id, plays=(), pending=(play_id,))
    with closing(RunStore(project, manifest.id)) as store:
        store.save(manifest)
        _write_files(store.layout.play(play_id), files)
        stored = StoredRun(project, manifest.id)
        config = Config.of_run(stored, plugins_of(stored, [*_PLUGINS_OFF, *plugins]))
        config.require_sound()
        run = Run(dataclasses.replace(config, until=sent.until), store, manifest, uplink)
        run.first_worker = worker
        return run.play([play_id], input=() if again else sent.input)


def _write_files(folder: Path, files: FolderFiles) -> None:
    for name, data in files.items():
        with storing(path := inside(folder, name)):
            if not path.is_file() or path.read_bytes() != data:
                replace_file(path, data)


def _moved(manifest: Manifest, play_id: str, project: Path) -> Manifest:
    """The run as it is here: one play, with the project's own plugin files in this checkout."""

    def here(path: str) -> str:
        is_inside = Path(path).is_relative_to(manifest.project)
        return str(project / Path(path).relative_to(manifest.project)) if is_inside else path

    def with_plugins_here(source: Source) -> Source:
        places = {
            key: replace(place, file=here(place.file)) if key.startswith("/plugins") else place
            for key, place in source.places.items()
        }
        children = {file: with_plugins_here(child) for file, child in source.children.items()}
        variants = [(values, with_plugins_here(own)) for values, own in source.variants]
        return replace(source, places=places, children=children, variants=variants)

    now, options = time.time(), manifest.options
    flags = options.flags | {"verbosity": None}
    return replace(
        manifest,
        plays={play_id: manifest.plays[play_id]},
        source=with_plugins_here(manifest.source),
        options=replace(options, plugins=tuple(map(here, options.plugins)), flags=flags),
        away=None,
        backlog=manifest.backlog and replace(manifest.backlog, needs={}),  # they have been met
        worktrees=None,  # this checkout is the worker's own, and is deleted with all that it holds
        taken_up=now,
        earlier_seconds=manifest.seconds_until(now),
    )


class Parcel(Struct, frozen=True):
    """What `Handover.parcel` holds."""

    manifest: Manifest
    input: list[AnyRecord]
    until: float | None = None


class RemoteScheduler:
    """The `Handover` that an executor is given, which documents the methods."""

    def __init__(self, run: Run, input: Sequence[AnyRecord], executor: Executor) -> None:
        self._run, self._journals, self._executor = run, run.journals, executor
        self._readers: dict[str, codec.JournalReader] = {}
        self._order: Literal["pause", "interrupt"] | None = None
        """What `looppool stop` has asked for."""
        self.ticket = int(run.manifest.taken_up * 1000)
        self.parcel = codec.encode(Parcel(run.manifest, list(input), run.info.until))
        self.away = dict(run.manifest.away or {})
        self.halt: Ending | None = None
        self._queue = Queue(run.needs(), run.info.plays)
        self._release()

    def play_all(self) -> None:
        self._save()
        try:
            self._execute()
        except Exception as error:
            self.halt = Ending(Outcome.FAILED, self._run.explain(error))
        finally:
            self._save()
        if self.away and (ending := self.halt or self._run.control.halt_ending):
            self.halt = replace(ending, reason=f"{ending.reason}; {_LEFT}")

    def _execute(self) -> None:
        """An executor need not look for the plays that are freed meanwhile, so it may run again."""
        while True:
            given = set(self.away)
            self._executor(self)
            if self.away.keys() <= given or self._run.control.halt_ending:
                return

    def _release(self) -> None:
        """Add the plays that are ready to those that the executor has."""
        away = dict(self.away)  # the executor may be going through the old one
        while self._queue.next:
            away.setdefault(self._queue.take(), self.ticket)
        self.away = away

    def _save(self) -> None:
        self._run.store.save(replace(self._run.manifest, away=self.away))

    def receive(self, play_id: str, files: FolderFiles) -> None:
        run, journal = self._run, self._journals[play_id]
        reader = self._follow(play_id)
        path = journal.path
        known = path.read_bytes()[: journal.size] if journal.size else b""
        if not (lines := files.get(path.name, b"")).startswith(known):
            raise StorageError(f"{path} differs from the journal that was sent (move it away)")
        _write_files(journal.folder, {name: files[name] for name in files.keys() - {path.name}})
        if len(lines) > len(known):
            with closing(journal):
                journal.write(lines[len(known) :])
        for record in reader.read():
            journal.apply(record)
            run.hook.looppool_record(play=self._info(play_id), record=run.masker.within(record))

    def _follow(self, play_id: str) -> codec.JournalReader:
        """The reader of what arrives for a play. Plugins hear of its start when that is made."""
        if play_id not in self._readers:
            journal = self._journals[play_id]
            self._readers[play_id] = reader = codec.JournalReader(journal.path)
            reader.offset = journal.size
            self._run.hook.looppool_play_start(play=self._info(play_id))
        return self._readers[play_id]

    def hand_back(self, play_id: str, unjournaled: Ending | None = None) -> None:
        run, journal = self._run, self._journals[play_id]
        self.away = {other: ticket for other, ticket in self.away.items() if other != play_id}
        if unjournaled and (journal.state.source or unjournaled.outcome is Outcome.FAILED):
            self._follow(play_id)
            journal.apply(Ended(ending=unjournaled))
        elif unjournaled:  # it was never begun, and is left for `resume`
            self.halt = self.halt or unjournaled
        if self._readers.pop(play_id, None):
            result = run.masker.within(journal.state.result(play_id))
            run.hook.looppool_play_end(play=self._info(play_id), result=result)
        if self._queue.left and frees_others(journal.state.result(play_id)):
            self._queue.free(play_id)
            if self._queue.next and self._order:
                self.halt = self.halt or STOPPED
            elif self._queue.next:
                self._release()
                self._save()  # before the executor starts them, so that a kill loses none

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
        folder = self._journals[play_id].folder
        task = self._run.manifest.task_of(play_id)
        return PlayInfo(id=play_id, run=self._run.info, folder=folder, task=task)
