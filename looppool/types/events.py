"""What an agent does during a spawn, as it happens."""

from typing import Any

from msgspec import Struct


class ToolCall(Struct, frozen=True, omit_defaults=True):
    """A tool that an agent used. Once it has returned, it has an `output` or an `error`."""

    name: str
    """The tool's name, such as `Edit`."""
    input: Any = None
    """The arguments that the agent gave it."""
    output: str | None = None
    """What it returned, if it succeeded."""
    error: str | None = None
    """What it returned, if it failed or was denied."""


class Event(Struct, frozen=True, tag=True):
    """The base of all events. Later releases may add kinds, so ignore those you do not know."""


class SessionOpened(Event, frozen=True):
    """The conversation has an id. It is journaled at once, so that it outlives a crash."""

    session_id: str
    """The agent's id for the conversation."""


class Said(Event, frozen=True):
    """The model wrote some text, which may or may not be its reply."""

    text: str
    """What it wrote."""


class ToolStarted(Event, frozen=True):
    """The agent has called a tool."""

    call: ToolCall
    """The call, which has no `output` or `error` yet."""


class ToolFinished(Event, frozen=True):
    """A tool has returned."""

    call: ToolCall
    """The call, with its `output` or its `error`."""


class Status(Event, frozen=True, omit_defaults=True):
    """A notice from the agent's program and not from its model, such as a retried request."""

    text: str
    """The notice, for people."""
    retry_seconds: float | None = None
    """Set if a request to the service has failed, and is made again after so many seconds.

    That pause, and the time since the last event, are not counted towards the role's timeout.
    """


AnyEvent = SessionOpened | Said | ToolStarted | ToolFinished | Status
