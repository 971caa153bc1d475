"""The agents' spawns, each as the journal has it and as the stand-in logged it."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from looppool import records

Entry = dict[str, Any]
"""A line of the stand-in's log."""


@dataclass
class Spawn:
    play: str
    started: records.SpawnStarted
    allowed_after: float
    """The time of the play's record before `started`. The budgets were checked later than that."""
    failures_before: int
    finished: records.SpawnFinished | None = None
    decided: records.Decided | None = None
    ends_a_runner: bool = False
    """True if its runner died while the spawn was in flight."""
    following: "Spawn | None" = None
    prompts: list[Entry] = field(default_factory=list)
    reply: Entry | None = None

    @property
    def heard(self) -> Entry | None:
        """The stand-in's reply, unless a kill or a timeout kept it from the runner."""
        return self.reply if self.finished and not self.finished.result.timed_out else None

    def __str__(self) -> str:
        return f"spawn {self.started.spawn} of {self.play}"


def spawns_of(play: str, journal: Sequence[records.Record]) -> list[Spawn]:
    spawns: list[Spawn] = []
    numbered: dict[int | None, Spawn] = {}
    failures, in_flight = 0, None
    for before, record in pairwise(journal):
        match record:
            case records.SpawnStarted(kind="agent"):
                in_flight = numbered[record.spawn] = Spawn(play, record, before.at, failures)
                if spawns:
                    spawns[-1].following = in_flight
                spawns.append(in_flight)
            case records.SpawnFinished(kind="agent"):
                numbered[record.spawn].finished, in_flight = record, None
            case records.Decided():
                failures = record.failures
                if record.spawn in numbered:
                    numbered[record.spawn].decided = record
            case records.Resumed():
                if in_flight:
                    in_flight.ends_a_runner = True
                failures, in_flight = 0, None
            case records.Ended():
                in_flight = None
    if spawns and not isinstance(journal[-1], records.Ended):  # a problem has cut the night short
        spawns[-1].ends_a_runner = True
    return spawns


def matched(
    journals: Mapping[str, Sequence[records.Record]], log: Sequence[Entry]
) -> tuple[list[Spawn], list[Entry]]:
    """Give each prompt to the spawn that its play had last begun. Also returns those with none."""
    plays = {play: spawns_of(play, journal) for play, journal in journals.items()}
    replies = {(entry["key"], entry["turn"]): entry for entry in log if entry["what"] == "paid"}
    strays = []
    for prompt in (entry for entry in log if entry["what"] == "began"):
        spawns = plays.get(prompt["play"], [])
        if not (count := bisect_right(spawns, prompt["at"], key=lambda spawn: spawn.started.at)):
            strays.append(prompt)
            continue
        spawns[count - 1].prompts.append(prompt)
        spawns[count - 1].reply = replies.get((prompt["key"], prompt["turn"]))
    return [spawn for spawns in plays.values() for spawn in spawns], strays
