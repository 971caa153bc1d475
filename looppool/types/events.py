"""What an agent does during a spawn, as it happens."""

from typing import Any

from msgspec import Struct


class ToolCall(Struct, frozen=True, omit_defaults=True):
    """A tool that an agent used. Once it has returned, it has an `output` or an `error`."""

    name: str
    input: Any = None
    output: str | None = None
    error: str | None = None


class Event(Struct, frozen=True, tag=True):
    """The base of all events. Later releases may add kinds, so ignore those you do not know."""


class SessionOpened(Event, frozen=True):
    """The conversation has an id. It is journaled at once, so that it outlives a crash."""

    session_id: str


class Said(Event, frozen=True):
    text: str


class ToolStarted(Event, frozen=True):
    call: ToolCall


class ToolFinished(Event, frozen=True):
    call: ToolCall


class Status(Event, frozen=True, omit_defaults=True):
    """A notice from the agent's program and not from its model, such as a retried request."""

    text: str
    retry_seconds: float | None = None
    """Set if a request to the service has failed, and is made again after so many seconds.

    That pause, and the time since the last event, are not counted towards the role's timeout.
    """


AnyEvent = SessionOpened | Said | ToolStarted | ToolFinished | Status
