"""Which task a dependency means. It may give an id, a path, a file's stem, or how one begins."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from looppool.tasks.entry import Entry

_KIND = re.compile(r"^(?:task|ticket|issue|story) +(?=#?\d)|^#", re.I)
_LEADING_ID = re.compile(r"[a-z]*-?\d+(?:\.\d+)*(?![^\W_])")
_ID_AND_REMARK = re.compile(
    r"([a-z#]+-?\d+(?:\.\d+)*)\W|(#?\d+(?:\.\d+)*)(?:\.$|\s*[(:–—]| - )", re.I
)


class References:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._by_name: defaultdict[tuple[str | None, str], list[Entry]] = defaultdict(list)
        """The tasks that go by a name in one file, or under None in any file."""
        self._by_beginning: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            task = entry.task
            names = {task.id, entry.name}
            if entry.name == task.path:
                file = os.path.basename(task.path)
                names |= {file, os.path.splitext(file)[0], os.path.splitext(task.path)[0]}
                leads = (_LEADING_ID.match(text.lower()) for text in (file, task.title))
                for lead in {_plain(found[0]) for found in leads if found}:
                    self._by_beginning[lead].append(entry)
            for key in {(file, _plain(name)) for name in names for file in (task.path, None)}:
                self._by_name[key].append(entry)

    def meant(self, written: str, by: Entry) -> list[Entry]:
        """The tasks that a reference fits. Those in the same file come before all others."""
        path = by.task.path
        for name in map(_plain, _readings(written, path or "")):
            own = self._by_name.get((path, name)) if by.name != path else None
            if found := own or self._by_name.get((None, name)) or self._by_beginning.get(name):
                return found
        return []


def _readings(written: str, path: str) -> Iterator[str]:
    yield os.path.normpath(os.path.join(os.path.dirname(path), unquote(written)))
    yield os.path.normpath(written)
    yield (bare := _KIND.sub("", written))
    if found := _ID_AND_REMARK.match(bare):
        yield _KIND.sub("", found[1] or found[2])


def _plain(name: str) -> str:
    """`TASK-02` and `task-2` are one name."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", name.casefold())
