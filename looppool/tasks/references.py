"""Which task a dependency means. It may give an id, a path, a file's stem, or how one begins."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import unquote

from looppool.tasks.entry import Entry

_KIND = re.compile(r"^(?:task|ticket|issue|story) +(?=#?\d)|^#", re.I)
_LEADING_ID = re.compile(r"[a-z]*-?\d+(?:\.\d+)*(?![^\W_])")
_ID = re.compile(r"(?<![\w#/.-])(?:#|[a-z]++-?)\d+(?:\.\d+)*(?![\w-])", re.I)
_NUMBER_AND_REMARK = re.compile(r"(\d+(?:\.\d+)*)(?:\.$|\s*[(:–—]| - )|(0\d+) ")
_NUMBERS = re.compile(r"\d++[\s+][\d\s+]++")
_RANGE = re.compile(
    r"([a-z]*+-?)(\d{1,9}) *+(?:through|thru|to|\.\.\.?|[-–—]) *+#?\1?(\d{1,9})", re.I
)
_LONGEST_RANGE = 1000
_SUBTASK = re.compile(r"\.\d+$")


class References:
    """An index of tasks, by all the names that another task may call them."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._by_name: defaultdict[tuple[str | None, str], list[Entry]] = defaultdict(list)
        """The tasks that go by a name in one file, or under None in any file."""
        self._by_beginning: defaultdict[str, list[Entry]] = defaultdict(list)
        """The tasks that are whole files, by the id that their name or title begins with."""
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
        """The tasks that a reference names: as a whole, or else by the ids among its words."""
        folder = os.path.dirname(by.task.path or "")
        as_link = os.path.normpath(os.path.join(folder, unquote(written)))
        bare = _KIND.sub("", written)
        names = [as_link, os.path.normpath(written), bare]
        row = _numbers_in(bare)
        if not row and (number := _NUMBER_AND_REMARK.match(bare)):
            names.append(number[1] or number[2])
        for name in names:
            if found := self._named(name, by):
                return found
        ids = row or _ID.findall(re.sub(r"\([^()]*+\)", "", written))
        ids = ids or [_SUBTASK.sub("", written)]
        named = (entry for id in ids for entry in self._named(id.removeprefix("#"), by))
        return [entry for entry in named if entry is not by]

    def _named(self, name: str, by: Entry) -> list[Entry]:
        """Those in the same file come before all others."""
        name, path = _plain(name), by.task.path
        own = self._by_name.get((path, name)) if by.name != path else None
        return own or self._by_name.get((None, name)) or self._by_beginning.get(name, [])


def _numbers_in(written: str) -> list[str]:
    """The ids in a reference such as `1 2 3` or `T1 to T3`. There are none in any other."""
    if span := _RANGE.fullmatch(written):
        numbers = range(int(span[2]), int(span[3]) + 1)
        return [f"{span[1]}{number}" for number in numbers[:_LONGEST_RANGE]]
    return re.findall(r"\d+", written) if _NUMBERS.fullmatch(written) else []


def _plain(name: str) -> str:
    """`TASK-02` and `task-2` are one name."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", name.casefold())
