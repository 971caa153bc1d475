"""A task as it was read, with what only its reader knows of it."""

import re
import textwrap
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Collection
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
    role: str | None = None
    doubts: list[str] = field(default_factory=list)
    """The ways in which it may have been misread. They become warnings if it is played."""

    def note_priority(self, written: str | None) -> None:
        if written and words.first_words(written):
            self.task = replace(self.task, priority=words.rank(written))
            if self.task.priority is None:
                way_out = "write a number, or critical, high, medium or low"
                self.doubts.append(f"the priority {written!r} is not known ({way_out})")


def slug(title: str) -> str:
    """An id for a task that has none. It is made of the title, so moving the task keeps it."""
    spaced = _only_words(title) or "task"
    return textwrap.wrap(spaced[: 2 * _SLUG_CHARS], _SLUG_CHARS)[0].replace(" ", "-")


def tell_apart(entries: Collection[Entry]) -> None:
    """Lengthen each slug that several entries share by a checksum of the task's text.

    A count would pass to another task when one is deleted, so only copies are counted.
    """
    shared = Counter(entry.name for entry in entries)
    given: Counter[str] = Counter()
    for entry in entries:
        if shared[entry.name] > 1:
            name = f"{entry.name}--{zlib.crc32(_only_words(entry.task.text).encode()):08x}"
            given[name] += 1
            entry.name = name if given[name] == 1 else f"{name}-{given[name]}"
            entry.task = replace(entry.task, id=entry.name)


def _only_words(text: str) -> str:
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFC", text).lower()))
