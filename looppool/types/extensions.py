"""What plugins add to the playbook language and to the command line."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from looppool.types.agent import Agent
from looppool.types.tasks import Task


class PluginKeys(Struct, frozen=True):
    """What a plugin accepts under its name: at the top level of a playbook, and in a role.

    Each is a type that msgspec can convert to, such as a dataclass or `list[str]`.
    """

    name: str
    """The key under which the plugin's settings stand."""
    playbook: Any = None
    """The type of its value at the top level, or None if it is not allowed there."""
    role: Any = None
    """The type of its value in a role, or None if it is not allowed there."""


class Extensions(Struct, frozen=True):
    """What the plugins add to the playbook language."""

    agents: Mapping[str, type[Agent]] = {}
    functions: Mapping[str, Callable[..., Any]] = {}
    keys: Mapping[str, PluginKeys] = {}
    task_sources: Mapping[str, Callable[[Any], Iterable[Task]]] = {}


class Subcommand(Struct, frozen=True):
    """A command that a plugin adds, as in `looppool NAME`."""

    name: str
    """The word after `looppool`."""
    help: str
    """One line for `looppool --help`."""
    main: Callable[[Sequence[str]], int]
    """It takes the arguments after the name, and returns an exit code."""
