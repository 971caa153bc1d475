"""A file in which each top-level box is a task."""

import re
from collections.abc import Iterator
from functools import partial

from looppool.system.markdown import first_line, prose_lines
from looppool.tasks.entry import Entry, Unreadable, slug, tell_apart
from looppool.types.tasks import Task

_BOX = re.compile(r"\s*+(?:[-*+]|\d+[.)])?\s*+\[(.?)\](?:\s+|$)(.*)")
_ID = re.compile(r"[*_`\[]*([A-Z]+-?\d+(?:\.\d+)*[a-z]?)[*_`\]:.]*\s+(?:[-–—]\s+)?")
_LABELS = re.compile(r"(?:\[[A-Z]+\d*\]\s+)*")
"""spec-kit puts labels such as `[P]` and `[US1]` between a task's id and its title."""
_STATUSES = {"": "todo", "x": "done", "X": "done", "-": "cancelled"}


def entries_of(text: str, path: str) -> list[Entry]:
    lines, entries, names = text.split("\n"), list[Entry](), set[str]()
    for at, end, heading, (mark, words) in _boxes(lines, path):
        # A word such as `S3` may begin several boxes, and is then the id of only the first.
        own = found if (found := _ID.match(words)) and found[1] not in names else None
        title = first_line(_LABELS.sub("", words[own.end() :], count=1) if own else words)
        names.add(name := own[1] if own else slug(title))
        status = "cancelled" if re.fullmatch(r"~~.*~~", words) else _STATUSES.get(mark, f"[{mark}]")
        said = "\n".join([words, *lines[at + 1 : end]]).strip()
        if said:
            said += f"\n\n(This is one item of {path}{f', under {heading!r}' * bool(heading)}.)"
            task = Task(id=name, title=title, text=said, path=path, status=status)
            entries.append(Entry(task, name, f"{path}:{at + 1}", partial(_ticked, lines, at)))
            if re.search(r"\((depends on|after|blocked by) ", words, re.I):
                way_out = "to keep their order, use one worker and -x"
                entries[-1].doubts.append(f"a box waits for no other ({way_out})")
    tell_apart(entries)
    return entries


def _boxes(lines: list[str], path: str) -> Iterator[tuple[int, int, str, tuple[str, str]]]:
    """Yield each top-level box: its first line, the line after it, its heading, its two parts.

    What is indented below a box belongs to it, and so is no task of its own.
    """
    # A comment that begins in a box's words cannot hide the boxes after it.
    plain = (line.replace("<!--", "") if _BOX.match(line) else line for line in lines)
    prose = list(prose_lines("\n".join([*plain, "the end"])))
    if not prose[len(lines)]:
        raise Unreadable(f"{path} ends inside a code fence or a comment (close that)")
    at, heading = 0, ""
    while at < len(lines):
        end = at + 1
        if prose[at].startswith("#"):
            heading = first_line(prose[at])
        elif prose[at] and (box := _BOX.match(lines[at])) and not box[1].isdigit():
            while end < len(lines) and _indent(lines[end]) > _indent(lines[at]):
                end += 1
            yield at, end, heading, (box[1].strip(), box[2].strip())
        at = end


def _indent(line: str) -> float:
    line = line.expandtabs()
    return len(line) - len(line.lstrip()) if line.strip() else float("inf")


def _ticked(lines: list[str], at: int, _: str) -> str:
    marks = (box[1] for line in lines if (box := _BOX.match(line)) and box[1] in ("x", "X"))
    ticked = re.sub(r"\[.?\]", f"[{next(marks, 'x')}]", lines[at], count=1)
    return "\n".join([*lines[:at], ticked, *lines[at + 1 :]])
