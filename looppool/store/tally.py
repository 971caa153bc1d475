"""Where a play stands, kept up record by record."""

from typing import Any

from looppool.rules.state import State, apply
from looppool.store.codec import JournalReader
from looppool.types.outcomes import PlayResult
from looppool.types.records import Answered, Configured, Opened, Record, SpawnFinished, Told
from looppool.types.source import Source

USER_INPUT = (Configured, Told, Answered)


class Tally:
    def __init__(self, play_id: str) -> None:
        self.play_id = play_id
        self.state = State()
        self.source: Source | None = None
        self.configured_vars: dict[str, Any] = {}
        self.user_input: list[Record] = []
        self.last_at = 0.0
        self._paths: dict[tuple[str, ...], list[str]] = {(): []}

    def add(self, record: Record) -> None:
        self.state = apply(self.state, record)
        self.last_at = record.at
        if isinstance(record, USER_INPUT):
            self.user_input.append(record)
        if isinstance(record, Configured):
            self.source = record.source
            self.configured_vars |= record.vars
        elif isinstance(record, Opened):
            self._paths[record.lane] = []
        elif isinstance(record, SpawnFinished) and not record.result.interrupted:
            path = self._paths[record.lane]
            # Lanes join the path whole and in their listed order, whichever was quickest.
            for lane in [lane for lane in self._paths if lane and lane[:-1] == record.lane]:
                path += self._paths.pop(lane)
            path.append(record.role)

    def catch_up(self, reader: JournalReader) -> None:
        for record in reader.read():
            try:
                self.add(record)
            except (AssertionError, KeyError):
                raise reader.damaged(
                    ValueError("it does not follow from those before it")
                ) from None

    @property
    def result(self) -> PlayResult:
        return PlayResult(
            id=self.play_id,
            ending=self.state.ending,
            path=tuple(role for path in self._paths.values() for role in path),
            spent=self.state.spent,
            branch=self.state.branch,
            merged=self.state.merged,
        )
