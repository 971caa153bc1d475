"""A file in which each top-level box is a task."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from looppool.system.markdown import first_line, prose_lines
from looppool.tasks.entry import Entry, Unreadable, slug, tell_apart
from looppool.types.tasks import Task

_BOX = re.compile(r"\s*+(?:[-*+]|\d+[.)])?\s*+\[(.?)\](?:\s+|$)(.*)")
_ID = re.compile(r"[*_`\[]*([A-Z]+-?\d+(?:\.\d+)*[a-z]?)[*_`\]:.]*\s+(?:[-–—]\s+)?")
_LABELS = re.compile(r"(?:\[[A-Z]+\d*\]\s+)*")
"""spec-kit puts labels such as `[P]` and `[US1]` between a task's id and its title."""
_STATUSES = {"": "todo", "x": "done", "X": "done", "-": "cancelled"}
_WAITS = re.compile(r"\((depends on|after|blocked by) ", re.I)


class _Box(NamedTuple):
    at: int
    """The index of its line."""
    mark: str
    words: str
    below: list[str]
    """The lines that are indented below it. They belong to it, and are no tasks of their own."""
    heading: str

    @property
    def status(self) -> str:
        is_struck_out = re.fullmatch(r"~~.*~~", self.words)
        return "cancelled" if is_struck_out else _STATUSES.get(self.mark, f"[{self.mark}]")


def entries_of(text: str, path: str) -> list[Entry]:
    lines = text.split("\n")
    entries = []
    names: set[str] = set()
    for box in _boxes(lines, path):
        name, title = _name_and_title(box.words, names)
        names.add(name)
        if not (said := "\n".join([box.words, *box.below]).strip()):
            continue
        where = f"{path}, under {box.heading!r}" if box.heading else path
        said += f"\n\n(This is one item of {where}.)"
        task = Task(id=name, title=title, text=said, path=path, status=box.status)
        entry = Entry(task, name, f"{path}:{box.at + 1}", partial(_ticked, lines, box.at))
        if _WAITS.search(box.words):
            way_out = "to keep their order, use one worker and -x"
            entry.doubts.append(f"a box waits for no other ({way_out})")
        entries.append(entry)
    tell_apart(entries)
    return entries


def _name_and_title(words: str, taken: set[str]) -> tuple[str, str]:
    """A word such as `S3` may begin several boxes, and is then the id of only the first."""
    if (id := _ID.match(words)) and id[1] not in taken:
        return id[1], first_line(_LABELS.sub("", words[id.end() :], count=1))
    title = first_line(words)
    return slug(title), title


def _boxes(lines: list[str], path: str) -> Iterator[_Box]:
    """Yield each top-level box."""
    # A comment that begins in a box's words cannot hide the boxes after it.
    plain = (line.replace("<!--", "") if _BOX.match(line) else line for line in lines)
    prose = list(prose_lines("\n".join([*plain, "the end"])))
    if not prose[len(lines)]:
        raise Unreadable(f"{path} ends inside a code fence or a comment (close that)")
    heading = ""
    at = 0
    while at < len(lines):
        end = at + 1
        if prose[at].startswith("#"):
            heading = first_line(prose[at])
        elif prose[at] and (box := _BOX.match(lines[at])) and not box[1].isdigit():
            while end < len(lines) and _indent(lines[end]) > _indent(lines[at]):
                end += 1
            yield _Box(at, box[1].strip(), box[2].strip(), lines[at + 1 : end], heading)
        at = end


def _indent(line: str) -> float:
    """A blank line counts as indented, so that it does not end a box."""
    line = line.expandtabs()
    return len(line) - len(line.lstrip()) if line.strip() else float("inf")


def _ticked(lines: list[str], at: int, done: str) -> str:
    """Tick a box with `x` or `X`, as the file's others are. A box has no word for `done`."""
    marks = (box[1] for line in lines if (box := _BOX.match(line)) and box[1] in ("x", "X"))
    ticked = re.sub(r"\[.?\]", f"[{next(marks, 'x')}]", lines[at], count=1)
    return "\n".join([*lines[:at], ticked, *lines[at + 1 :]])
