"""A message when a run ends, pauses or needs a person. Apprise is imported only if it is needed."""

import argparse
import math
import sys
import threading
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from looppool import (
    Outcome,
    PlayInfo,
    PlayResult,
    PluginKeys,
    Program,
    RunInfo,
    RunResult,
    SpawnRequest,
    SpawnResult,
    Subcommand,
    UsageError,
    hookimpl,
    records,
)
from looppool_notify import messages, urls
from looppool_notify.messages import Message
from looppool_notify.outbox import Outbox

Occasion = Literal[
    "completed", "aborted", "exhausted", "failed", "paused", "interrupted", "waiting"
]

QUESTION_SECONDS = 2.0
"""A question is announced after this delay. If it pauses the play first, one message is enough."""
OUTAGE_SECONDS = 300.0
"""An outage that is over sooner than this is not worth a message."""


@dataclass
class Settings:
    when: list[Occasion] = field(default_factory=lambda: list(get_args(Occasion)))
    details: bool = True


class Notifier:
    def __init__(self) -> None:
        self._run: RunInfo | None = None
        """The current run, or None if no service is configured."""
        self._outbox = Outbox([])
        self._settings = Settings()
        self._has_played = False
        self._told: set[str] = set()
        """The occasions that have had their one message."""
        self._agents: dict[tuple[str, ...], str | None] = {}
        """The agent of each lane's latest spawn."""
        self._outages: dict[str | None, float] = {}
        """When each agent's outage began. It is infinite once that has been told."""
        self._lock = threading.Lock()

    @hookimpl
    def looppool_keys(self) -> PluginKeys:
        return PluginKeys("notify", playbook=Settings)

    @hookimpl
    def looppool_commands(self) -> list[Subcommand]:
        return [Subcommand("notify", f"Send a trial message to ${urls.VARIABLE}.", _try_out)]

    @hookimpl
    def looppool_secrets(self) -> list[str]:
        return [secret for url in urls.configured() for secret in urls.secrets_in(url)]

    @hookimpl
    def looppool_run_start(self, run: RunInfo) -> None:
        if not run.delegated and (configured := urls.configured()):
            self._outbox = Outbox(configured)
            self._settings = Settings(**run.config.get("notify", {}))
            self._run = run

    @hookimpl
    def looppool_before_spawn(self, request: SpawnRequest) -> None:
        request.env.pop(urls.VARIABLE, None)

    @hookimpl
    def looppool_before_program(self, program: Program) -> None:
        program.env.pop(urls.VARIABLE, None)  # `setup` and `verify` are no spawns

    @hookimpl(wrapper=True)
    def looppool_spawn(self, request: SpawnRequest) -> Generator[None, SpawnResult, SpawnResult]:
        if not self._run or request.kind != "ask" or request.answer:
            return (yield)
        timer = threading.Timer(QUESTION_SECONDS, self._send, [messages.question(request)])
        timer.start()
        try:
            return (yield)
        finally:
            timer.cancel()

    @hookimpl
    def looppool_record(self, play: PlayInfo, record: records.Record) -> None:
        lane = (play.id, *record.lane)
        match record:
            case records.SpawnStarted():
                self._agents[lane] = record.agent
            case records.Waiting(limit=True):
                self._send_once(messages.usage_limit(record))
            case records.SpawnFinished(kind="agent"):
                self._note_outage(self._agents.get(lane), record)
                if record.result.ok:  # the limit is over, so the next one is news again
                    self._told.discard("waiting")

    def _note_outage(self, agent: str | None, record: records.SpawnFinished) -> None:
        with self._lock:
            if not record.result.outage:
                self._outages.pop(agent, None)
                return
            seconds = record.at - self._outages.setdefault(agent, record.at)
            if seconds >= OUTAGE_SECONDS:
                self._send(messages.outage(record, seconds))
                self._outages[agent] = math.inf

    @hookimpl
    def looppool_play_end(self, play: PlayInfo, result: PlayResult) -> None:
        self._has_played = True
        if result.outcome is Outcome.PAUSED and len(play.run.plays) > 1:
            self._send_once(messages.paused_play(result))

    @hookimpl
    def looppool_run_end(self, result: RunResult) -> None:
        if self._has_played or result.halt:
            self._send(messages.ending(result))
        for problem in self._outbox.close():
            print(f"warning: notify: {problem}", file=sys.stderr)

    def _send_once(self, message: Message) -> None:
        """Send one message for an occasion, however many plays meet it."""
        with self._lock:
            if message.occasion not in self._told:
                self._told.add(message.occasion)
                self._send(message)

    def _send(self, message: Message) -> None:
        if self._run and message.occasion in self._settings.when:
            self._outbox.post(message.worded(self._run, self._settings.details))


def _try_out(argv: Sequence[str]) -> int:
    description = f"Send a trial message to each service in ${urls.VARIABLE}."
    argparse.ArgumentParser("looppool notify", description=description).parse_args(argv)
    if not (configured := urls.configured()):
        raise UsageError(f"${urls.VARIABLE} is not set (give it one or more Apprise URLs)")
    outbox = Outbox(configured)
    outbox.post(messages.TRIAL)
    problems = outbox.close()
    print("\n".join(problems) or "Sent.", file=sys.stderr)
    return 1 if problems else 0
