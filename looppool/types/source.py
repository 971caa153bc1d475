"""A playbook as it was written, and the places in it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from looppool.errors import UsageError

KeyPath = tuple[str | int, ...]
KeyProblem = tuple[KeyPath, str]
"""The path of a key, and what is wrong with it. It becomes a `Problem` once it has a place."""


class Place(Struct, frozen=True, order=True, array_like=True):
    """Where a key of a playbook was written."""

    file: str
    """The path of the file."""
    line: int = 0
    """The key's line, counted from 1. It is 0 for a value that came from the command line."""
    text_line: int = 0
    """The line on which the value's text begins. For a block, that is below its key."""

    def within(self, line: int) -> "Place":
        """Return the place of a line, counted from 1, within the value at this place."""
        return Place(self.file, self.text_line + line - 1) if self.text_line else self

    def __str__(self) -> str:
        file = self.file.removeprefix(os.getcwd() + os.sep)
        return f"{file}:{self.line}" if self.line else file


class Problem(Struct, frozen=True, order=True):
    """A mistake in a playbook, or a warning about it."""

    place: Place
    text: str
    """The problem, followed in brackets by how to fix it."""
    warning: bool = False

    def __str__(self) -> str:
        return f"{self.place}: {'warning: ' if self.warning else ''}{self.text}"


class PlaybookError(UsageError):
    """An error that lists every problem found, one on each line."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


def pointer(path: KeyPath) -> str:
    """Write a key path as a JSON Pointer, which can be a key in stored JSON."""
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in path)


class Source(Struct, kw_only=True, omit_defaults=True):
    """YAML data with the place of every key. For a playbook, it holds all that playing needs."""

    file: str
    """The path of the YAML file."""
    data: Any
    """Its content, as plain data."""
    places: dict[str, Place]
    """The place of each key, by its JSON Pointer."""
    templates: dict[str, str] = {}
    """The text of each template file, by absolute path."""
    children: dict[str, "Source"] = {}
    """The playbooks of `playbook` roles, by absolute path."""
    path_names: tuple[str, ...] = ()
    """The matrix variables that a role's `template` or `playbook` path depends on."""
    variants: list[tuple[dict[str, Any], "Source"]] = []
    """For each combination of those variables' values, the playbook with the files it selects."""

    @property
    def name(self) -> str:
        """The file's name without its extension."""
        return os.path.splitext(os.path.basename(self.file))[0]

    @property
    def has_worktrees(self) -> bool:
        """True if the playbook has a `matrix` or a `workspace`."""
        return bool(self.data.get("matrix")) or self.data.get("workspace") is not None

    def variant(self, values: Mapping[str, Any]) -> "Source":
        """Return the playbook of the play that has these values from the matrix."""
        fitting = (own for key, own in self.variants if key.items() <= values.items())
        return next(fitting, self)

    def place(self, path: KeyPath) -> Place:
        """Find a key, or else its nearest parent. A role's key may be found under `defaults`."""
        if path[:1] == ("roles",) and pointer(path[:3]) not in self.places:
            inherited = ("defaults", *path[2:])
            path = inherited if path[2:] and pointer(inherited[:2]) in self.places else path
        for length in range(len(path), -1, -1):
            if place := self.places.get(pointer(path[:length])):
                return place
        return Place(self.file, 1)

    def family(self) -> Iterator["Source"]:
        """Yield this playbook, its variants, and every playbook that their roles lead to."""
        yield self
        for child in (*self.children.values(), *(own for _, own in self.variants)):
            yield from child.family()
