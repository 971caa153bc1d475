"""Reading a run's journals, and the events of its spawns, as they grow."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from looppool.errors import StorageError
from looppool.rules.state import State, apply
from looppool.store import layout
from looppool.store.codec import JournalReader
from looppool.store.stored_run import StoredRun
from looppool.system.lines import Tail
from looppool.types.events import AnyEvent
from looppool.types.records import Ended, Record, Resumed, SpawnFinished, SpawnStarted
from looppool.views.terminal.live_view import View

if TYPE_CHECKING:
    from looppool.views.terminal.role_screen import Screen

News = list[tuple[str, Record]]
"""Records, each with its play's id."""

_events: msgspec.json.Decoder[AnyEvent] = msgspec.json.Decoder(AnyEvent)


class Follower:
    def __init__(self, run: StoredRun, play_ids: Sequence[str]) -> None:
        self._plays_folder = run.layout.play(play_ids[0]).parent
        self._folders = {play_id: run.layout.play(play_id) for play_id in play_ids}
        self._readers = {
            folder.name: (play_id, JournalReader(run.layout.journal(play_id)))
            for play_id, folder in self._folders.items()
        }
        """Of the journals that may yet grow, by the name of their folder."""
        self._states: dict[str, State] = {}
        self._in_hand: set[str] = set()
        self._spawns: dict[tuple[str, tuple[str, ...]], Tail] = {}

    @property
    def has_plays_in_hand(self) -> bool:
        return bool(self._in_hand)

    def new_records(self) -> News:
        """By time, but each play's in its own order even if the clock was put back."""
        news: list[tuple[float, str, Record]] = []
        with suppress(OSError):
            for name in self._readers.keys() & os.listdir(self._plays_folder):
                (play_id, reader), at = self._readers[name], 0.0
                try:
                    news += ((at := max(at, r.at), play_id, r) for r in reader.read())
                except StorageError:  # the summary says where it is damaged
                    del self._readers[name]
        return [(play_id, record) for _, play_id, record in sorted(news, key=lambda n: n[0])]

    def show(self, news: Iterable[tuple[str, Record]], view: View, screen: "Screen | None") -> None:
        for play_id, record in news:
            self._show_record(play_id, record, view)
            if screen:
                screen.record(play_id, record)
        for (play_id, lane), events in self._spawns.items():
            _show_events(play_id, lane, events, view)
        if screen:
            screen.catch_up()

    def _show_record(self, play_id: str, record: Record, view: View) -> None:
        state = self._states.setdefault(play_id, State())
        with suppress(AssertionError, KeyError):  # a record that does not follow, as above
            state = self._states[play_id] = apply(state, record)
        self._in_hand.add(play_id)
        if isinstance(record, SpawnStarted) and record.kind == "agent":
            path = layout.events(self._folders[play_id], record.spawn)
            self._spawns[play_id, record.lane] = Tail(path)
        elif isinstance(record, SpawnFinished):
            events = self._spawns.pop((play_id, record.lane), None)
            if events and events.offset:  # otherwise the record has its tool calls
                _show_events(play_id, record.lane, events, view, record.at)
        elif isinstance(record, Resumed | Ended):
            self._spawns = {key: tail for key, tail in self._spawns.items() if key[0] != play_id}
        view.record(play_id, record)
        if isinstance(record, Ended):
            view.play_ended(state.result(play_id), record.at)
            self._in_hand.remove(play_id)
            if not record.ending.outcome.resumable:
                self._readers.pop(self._folders[play_id].name, None)
                del self._states[play_id]


def _show_events(
    play_id: str, lane: tuple[str, ...], events: Tail, view: View, at: float | None = None
) -> None:
    for line in events.lines():
        with suppress(msgspec.DecodeError):  # a kind from a later release
            view.event(play_id, lane, _events.decode(line), at)
