"""Tasks as the entries of a list: in JSON, in JSON Lines, or a line each."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from looppool.system.markdown import first_line
from looppool.tasks import json_text, words
from looppool.tasks.entry import Entry, Unreadable, slug, tell_apart
from looppool.types.tasks import Task
from looppool.types.text import well_formed

JSON_LINES = (".jsonl", ".ndjson")

_NAMES = (*words.FIELDS["id"], *words.FIELDS["title"])
_LISTS = (
    "backlog",
    "tasks",
    "userstories",
    "stories",
    "issues",
    "tickets",
    "items",
    "features",
    "todos",
)
_BODIES = ("description", "body", "text", "content", "task", "prompt")
_OTHER_TASK = ("dependsonid", *words.FIELDS["id"])
_BOOKKEEPING = re.compile(r"(created|updated|closed|completed)(at|by|date)|contenthash|.*url")
_JSON = re.compile(r"\A\s*(\{|\[\s*[\[\]{\"\d])|^(\[?\{\"|[\[{]$)", re.M)
"""This matches output that is JSON, or is meant to be and has other lines before it."""


class _Item(NamedTuple):
    value: Any
    offset: int
    path: tuple[str | int, ...]
    """The way to it from the value at `offset`."""
    tag: str = ""
    """The name of its list, if there are several. Ids are unique only within one."""


def values_of(output: str, source: str) -> list[Any]:
    """What a command printed: the items of a JSON list, JSON Lines, or else its plain lines."""
    if not _JSON.search(output):
        return [line.strip() for line in output.split("\n") if line.strip()]
    values = (value for _, value in json_text.values_in(output, source))
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def printed_entries(output: str, source: str) -> list[Entry]:
    if _JSON.search(output):
        return entries_of(output, source, None)
    if output.strip() == "null":  # as Go prints an empty list
        return []
    return line_entries(values_of(output, source), source)


def line_entries(lines: list[str], source: str) -> list[Entry]:
    return [
        Entry(Task(id=line, title=line, text=line), line, source) for line in dict.fromkeys(lines)
    ]


def entries_of(text: str, source: str, path: str | None) -> list[Entry]:
    """Entries with ids of their own come in the natural order of those, and others as listed."""
    values = list(json_text.values_in(text, source))
    has_lines = len(values) > 1 or source.lower().endswith(JSON_LINES)
    items = [item for at, value in values for item in _items(value, at, has_lines)]
    with_ids: list[Entry] = []
    without: list[tuple[str, Entry]] = []
    for number, item in enumerate(items, 1):
        is_whole = path and not (has_lines or item.path)
        reader = _EntryReader(item, source if is_whole else f"{source}, entry {number}")
        entry = reader.entry(text, path)
        if path and is_whole:
            entry.name = path
        if reader.id:
            with_ids.append(entry)
        else:
            without.append((item.tag, entry))
    others = [entry for _, entry in sorted(without, key=lambda pair: words.natural(pair[0]))]
    tell_apart(others)
    return sorted(with_ids, key=lambda entry: words.natural(entry.name)) + others


def _items(value: Any, at: int, has_lines: bool) -> Iterator[_Item]:
    lists: dict[tuple[str, ...], list[Any]] = {}
    if isinstance(value, list):
        lists = {(): value}
    elif isinstance(value, dict) and not has_lines:
        lists = _lists_in(value)
    if not lists:
        yield _Item(value, at, ())
    for way, listed in lists.items():
        tag = way[0] if len(lists) > 1 else ""
        yield from (_Item(each, at, (*way, index), tag) for index, each in enumerate(listed))


def _lists_in(value: dict[str, Any]) -> dict[tuple[str, ...], list[Any]]:
    """The lists of tasks in an object or in its members. There are none if it is a task itself."""
    is_named = _has_any(value, (*_NAMES, *_BODIES))
    if is_named and _has_any(value, (*words.FIELDS["status"], "passes")):
        return {}
    members: dict[tuple[str, ...], Any] = {(): value} | {(k,): v for k, v in value.items()}
    found: dict[tuple[str, ...], list[Any]] = {
        (*way, key): listed
        for way, member in members.items()
        for key, listed in (member.items() if isinstance(member, dict) else ())
        if words.squeezed(key) in _LISTS and isinstance(listed, list)
        if not is_named or all(isinstance(each, dict) for each in listed)
    }
    is_task = _has_any(value, (*words.FIELDS["id"], "title"))
    if any(found.values()) or (found and not is_task):
        return found
    others = [key for key, listed in value.items() if _are_tasks(listed)]
    return {(others[0],): value[others[0]]} if len(others) == 1 and not is_task else {}


def _has_any(value: Any, keys: Iterable[str]) -> bool:
    return isinstance(value, dict) and not {*map(words.squeezed, value)}.isdisjoint(keys)


def _are_tasks(value: Any) -> bool:
    is_list = isinstance(value, list) and bool(value)
    return is_list and all(_has_any(each, (*_NAMES, *_BODIES)) for each in value)


class _EntryReader:
    def __init__(self, item: _Item, place: str) -> None:
        self._item, self._place = item, place
        self._fields = {"title": item.value} if isinstance(item.value, str) else item.value
        if not isinstance(self._fields, dict):
            shown = json.dumps(item.value)[:40]
            raise Unreadable(f"{place}: {shown} is not a task (write an object with a title)")
        self._keys = {
            words.squeezed(key): key for key, value in self._fields.items() if value is not None
        }
        self.id = self._text("id")

    def entry(self, text: str, path: str | None) -> Entry:
        body = next((self._keys[key] for key in _BODIES if key in self._keys), None)
        title = first_line(self._text("title")) or first_line(_prose(self._fields.get(body, "")))
        if not (title or self.id):
            has = ", ".join(list(self._fields)[:8]) or "nothing"
            raise Unreadable(
                f"{self._place}: no task is found among its keys: {has} "
                "(give a task an id or a title, or list the tasks under `tasks`)"
            )
        name = self._tagged(self.id or slug(title))
        flag = self._flag
        task = Task(
            id=name,
            title=title or name,
            text=well_formed(self._description(body)) or name,
            needs=self._others("needs"),
            path=path,
            status=self._status(flag),
        )
        entry = Entry(task, name, self._place, blocks=self._others("blocks"))
        if isinstance(role := self._fields.get(self._key("role")), str):
            entry.role = words.meaning(role)
        entry.note_priority(self._text("priority"))
        entry.doubts += self._inner_lists()
        status = self._key("status")
        key_to_set = status if isinstance(self._fields.get(status), str) else flag
        if path and key_to_set:
            entry.marked = partial(self._marked, text, key_to_set)
        return entry

    def _status(self, flag: str | None) -> str | None:
        if self._fields.get(flag):
            return "done"
        if written := self._text("status"):
            return written
        return "todo" if flag else None

    def _inner_lists(self) -> Iterator[str]:
        """Yield a doubt for each field that looks like a further list of tasks."""
        for plain, key in self._keys.items():
            is_other_list = not self.id and plain != "subtasks" and _are_tasks(self._fields[key])
            if self._fields[key] and (plain in _LISTS or is_other_list):
                way_out = "for a play of each, make them the one list of the file"
                yield f"its {key} are played as a part of it ({way_out})"

    def _marked(self, text: str, key: str, done: str) -> str:
        old = self._fields[key]
        new = words.in_case_of(done, old) if isinstance(old, str) else True
        return json_text.replaced(text, self._item.offset, (*self._item.path, key), new)

    def _key(self, name: str) -> str | None:
        return next(self._keys_of(name), None)

    def _keys_of(self, name: str) -> Iterator[str]:
        """Yield the keys under which the entry has a field, as they are written."""
        for usual in words.FIELDS[name]:
            if key := self._keys.get(words.squeezed(usual)):
                yield key

    @property
    def _flag(self) -> str | None:
        """The key of a field such as `"passes": false`."""
        key = self._key("passes")
        if key and words.squeezed(key) != "completed" and self._fields[key] not in (True, False):
            raise Unreadable(
                f"{self._place}: {key} is neither true nor false (take off its quotes)"
            )
        return key if key and self._fields[key] in (True, False) else None

    def _text(self, name: str) -> str:
        """A tracker may give a status or a priority as an object that has a name."""
        key = self._key(name)
        value = self._fields.get(key, "")
        value = value.get("name", value) if isinstance(value, dict) else value
        if isinstance(value, dict | list):
            raise Unreadable(f"{self._place}: {key} is not a text or a number (make it one)")
        return " ".join(well_formed(str(value)).split())

    def _tagged(self, id: str) -> str:
        return f"{self._item.tag}:{id}" if self._item.tag else id

    def _others(self, name: str) -> tuple[str, ...]:
        """The ids in every list of dependencies."""
        ids = (id for key in self._keys_of(name) for id in self._ids(key) if id)
        return tuple(dict.fromkeys(self._tagged(id) for id in ids))

    def _ids(self, key: str) -> Iterator[str]:
        """Of links that have a type, only one that blocks is a dependency."""
        value = self._fields[key]
        listed = value.split(",") if isinstance(value, str) else value
        for other in listed if isinstance(listed, list) else [listed]:
            if isinstance(other, dict):
                link = {words.squeezed(name): said for name, said in other.items()}
                kind = words.first_words(str(link.get("dependencytype") or link.get("type") or ""))
                if words.squeezed(kind) not in ("", "blocks", "blockedby", "dependson"):
                    continue
                other = next((link[name] for name in _OTHER_TASK if name in link), None)
            if isinstance(other, bool) or not isinstance(other, str | int | float):
                raise Unreadable(f"{self._place}: {key} holds what is no id (list the tasks' ids)")
            yield well_formed(str(other)).strip()

    def _description(self, body: str | None) -> str:
        """The title, the body, and then each other field that may tell an agent something."""
        known = {*map(self._key, words.FIELDS), body}
        parts = [self._text("title"), _prose(self._fields.get(body, ""))]
        for plain, key in self._keys.items():
            is_wanted = key not in known and not _BOOKKEEPING.fullmatch(plain)
            if is_wanted and (said := _prose(self._fields[key])):
                parts.append(f"{key}:\n{said}")
        return "\n\n".join(filter(None, parts))


def _prose(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(f"- {_prose(item)}" for item in value)
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
