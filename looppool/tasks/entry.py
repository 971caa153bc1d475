"""A task as it was read, with what only its reader knows of it."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from looppool.errors import UsageError
from looppool.tasks import words
from looppool.types.tasks import Task

_SLUG_CHARS = 50


class Unreadable(UsageError):
    """Tasks could not be made sense of. The message names their file, and the cause."""


@dataclass
class Entry:
    task: Task
    name: str
    """Its value in the matrix: its path if it is a whole file, and else its id."""
    place: str
    """Where it was written, for messages."""
    marked: Callable[[str], str | None] | None = None
    """Given the word for done, returns its file's text with its own status or box set."""
    blocks: tuple[str, ...] = ()
    """The tasks that it says need it."""
    doubts: list[str] = field(default_factory=list)

    def note_priority(self, written: str | None) -> None:
        if written and words.first_words(written):
            self.task = replace(self.task, priority=words.rank(written))
            if self.task.priority is None:
                way_out = "write a number, or critical, high, medium or low"
                self.doubts.append(f"the priority {written!r} is not known ({way_out})")


class Slugs:
    """Ids for tasks that have none. They are made of the title, so moving a task keeps its id."""

    def __init__(self) -> None:
        self._given: Counter[str] = Counter()

    def of(self, title: str) -> str:
        spaced = " ".join(re.findall(r"\w+", title.lower())) or "task"
        slug = textwrap.wrap(spaced[: 2 * _SLUG_CHARS], _SLUG_CHARS)[0].replace(" ", "-")
        self._given[slug] += 1
        return slug if self._given[slug] == 1 else f"{slug}--{self._given[slug]}"
