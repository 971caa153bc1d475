"""The live view of `looppool watch`, which is fed from a run's files as they grow."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

import msgspec

from looppool.errors import StorageError
from looppool.store import layout
from looppool.store.codec import JournalReader
from looppool.store.stored_run import StoredRun
from looppool.system.lines import Tail
from looppool.types.events import AnyEvent
from looppool.types.records import Ended, Record, Resumed, SpawnFinished, SpawnStarted
from looppool.types.runs import RunInfo
from looppool.views.terminal.displays import LogDisplay
from looppool.views.terminal.lines import Line, notice
from looppool.views.terminal.live_view import LiveView
from looppool.views.terminal.progress import PlayProgress

if TYPE_CHECKING:
    from looppool.views.terminal.role_screen import RoleScreen

_events: msgspec.json.Decoder[AnyEvent] = msgspec.json.Decoder(AnyEvent)


class Follower:
    """Reads the journals of some of a run's plays, and then what is added to them."""

    def __init__(self, run: StoredRun, play_ids: Sequence[str]) -> None:
        self._plays_folder = run.layout.play(play_ids[0]).parent
        self._readers = {
            layout.slug(play_id): (play_id, JournalReader(run.layout.journal(play_id)))
            for play_id in play_ids
        }
        """A reader for each journal that may still grow, by the name of its folder."""

    def new_records(self) -> list[tuple[str, Record]]:
        """Return the records that were added since the last call, each after its play's id.

        They are in order of time, but each play's order is kept even if the clock was put back.
        """
        found: list[tuple[float, str, Record]] = []
        with suppress(OSError):  # the folder is not there until a play has started
            for name in sorted(self._readers.keys() & os.listdir(self._plays_folder)):
                play_id, reader = self._readers[name]
                latest = 0.0
                with suppress(StorageError):  # the summary says where the journal is damaged
                    for record in reader.read():
                        latest = max(latest, record.at)
                        found.append((latest, play_id, record))
                        if isinstance(record, Ended) and not record.ending.outcome.resumable:
                            self._readers.pop(name, None)
        return [(play_id, record) for _, play_id, record in sorted(found, key=lambda f: f[0])]


class WatchView(LiveView):
    """A live view that learns of plays from their records, and of events from their files."""

    def __init__(
        self, run: RunInfo, stream: TextIO, verbosity: int, screen: "RoleScreen | None"
    ) -> None:
        self._screen = screen
        self._screen_lines: Sequence[Line] | None = None
        self._resumable: dict[str, PlayProgress] = {}
        self._event_files: dict[tuple[str, tuple[str, ...]], Tail] = {}
        super().__init__(run, stream, verbosity)

    @property
    def is_gone(self) -> bool:
        """True once nothing more can be written, as when a pipe's reader has left."""
        return self._display.outlet.is_gone

    def catch_up(self, records: Iterable[tuple[str, Record]]) -> None:
        """Show new records, and then what the spawns that are going have done since."""
        for play_id, record in records:
            self._follow(play_id, record)
            if self._screen:
                self._screen.record(play_id, record)
        for (play_id, lane), file in self._event_files.items():
            self._show_events(play_id, lane, file, time.time())
        if self._screen:
            self._show_screen(self._screen)

    def keep_screen(self) -> None:
        """Write the role's last screen above the panel, which is about to be taken away."""
        if not isinstance(self._display, LogDisplay):
            self._display.add(self._screen_lines or [])

    def _follow(self, play_id: str, record: Record) -> None:
        if (play := self._progress.going.get(play_id)) is None:
            folder = self._progress.stored.layout.play(play_id)
            play = self._resumable.pop(play_id, None) or PlayProgress(play_id, folder)
            with self._lock:
                self._progress.start(play, record.at)
        files = self._event_files
        if isinstance(record, SpawnStarted) and record.kind == "agent":
            files[play_id, record.lane] = Tail(layout.events(play.folder, record.spawn))
        elif isinstance(record, SpawnFinished):
            file = files.pop((play_id, record.lane), None)
            if file and file.offset:  # otherwise the tool calls are taken from the record
                self._show_events(play_id, record.lane, file, record.at)
        elif isinstance(record, Resumed | Ended):
            self._event_files = {key: file for key, file in files.items() if key[0] != play_id}
        self.record(play_id, record)
        if isinstance(record, Ended):
            self._play_ended(play.result, record.at)
            if record.ending.outcome.resumable:
                self._resumable[play_id] = play

    def _show_events(self, play_id: str, lane: tuple[str, ...], file: Tail, at: float) -> None:
        for line in file.lines():
            with suppress(msgspec.DecodeError):  # a later release may have more kinds of event
                self._event(play_id, lane, _events.decode(line), at)

    def _show_screen(self, screen: "RoleScreen") -> None:
        """A terminal shows the screen in its panel. A log gets it whenever a spawn has ended."""
        if not screen.title and self._screen_lines is None:
            how = "--set roles.ROLE.session=terminal gives a role one"
            self._display.add(notice("no screen yet", how, "yellow"))
            self._screen_lines = []
        is_logged = screen.spawn_has_ended and isinstance(self._display, LogDisplay)
        if lines := screen.new_lines():
            self._screen_lines = lines
            self._display.add(lines if is_logged else [])  # even no lines have a panel redrawn

    def _panel(self, columns: int, rows: int) -> Sequence[Line]:
        lines = super()._panel(columns, rows)
        screen = self._screen_lines or []
        room = rows - len(lines)
        if len(screen) > room:  # keep the title and the foot, where the latest output is
            screen = [screen[0], *screen[1 - room :]] if room > 2 else []
        return [*screen, *lines]
