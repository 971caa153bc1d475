"""The entries of a kanban board that stand for work which may still be open."""

import re
from collections.abc import Iterator
from itertools import takewhile

from looppool import prose_lines, split_front_matter

_HEADING = re.compile(r"(#+)\s|\*\*[^*]+\*\*:?\s*$|[A-Z][\w ]+:\s*$")
_OPEN = r"(to[ -]?do|backlog|open|pending|doing|in[ -]progress|(in )?review|escalated|blocked)"
_COLUMNS = {
    "open": re.compile(rf"\W*{_OPEN}[\W\d]*$", re.I),
    "closed": re.compile(r"\W*(done|completed?|finished|closed|cancell?ed)\b", re.I),
    "request": re.compile(r"(# |(?!# )\W*(\w+ )?)request\W*$", re.I),
    "notes": re.compile(r"\W*notes?\W*$", re.I),
}
_BULLET = r"\s*(?:[-*+]|\d+[.)])\s+"
_BOX = re.compile(rf"{_BULLET}\[ \]")
_ITEM = re.compile(rf"{_BULLET}(?!\[[xX]\]|~~)")
"""An item of a list that is neither ticked nor struck out."""
_OPEN_CELL = re.compile(rf"\|[^\w|]*{_OPEN}\W*\|", re.I)
_TABLE_RULE = re.compile(r"\s*\|[\s|:-]+$")
_NOTHING = re.compile(r"\W*+((none|empty|nothing|no tasks|n/a)( left| yet| open| here)?)?\W*", re.I)
_LEVEL_OF_A_LABEL = 7
"""A line such as `**Todo**` or `Todo:` counts as a heading, below all of Markdown's six levels."""


def open_entries(board: str, *, names_tasks: bool) -> Iterator[str]:
    """Yield each unticked box, each item under a heading such as Todo, and each such table row.

    An entry comes with the lines that it is nested in, and those nested in it. Nothing is known of
    a board that names no task file, so all that it says is yielded, except its request and notes.
    """
    _, body = split_front_matter(board)
    lines = [line.expandtabs() for line in prose_lines(body) if line.strip()]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    columns: dict[int, str] = {}
    chain: list[int] = []  # the lines that the latest is nested in, and itself
    for at, line in enumerate(lines):
        while chain and indents[chain[-1]] >= indents[at]:
            chain.pop()
        if heading := _HEADING.match(line):
            columns = _columns_after(heading, columns)
            continue
        chain.append(at)
        column = columns[max(columns)] if columns else ""
        if column == "request" or _NOTHING.fullmatch(line.replace("_", " ")):
            continue
        is_header = at + 1 < len(lines) and _TABLE_RULE.match(lines[at + 1])
        is_open_row = _OPEN_CELL.search(line) and not is_header
        is_open_item = column == "open" and _ITEM.match(line)
        may_be_work = not names_tasks and column != "notes"
        is_outermost = len(chain) == 1
        if _BOX.match(line) or is_open_row or (is_outermost and (is_open_item or may_be_work)):
            inside = _nested_in(at, indents)
            yield " ".join(word for each in (*chain, *inside) for word in lines[each].split())


def _columns_after(heading: re.Match[str], columns: dict[int, str]) -> dict[int, str]:
    """Return the columns that the lines below a heading are in, by the level that began each.

    A heading ends the columns of its own level and deeper. Any heading ends one of level 1.
    """
    level = len(heading[1]) if heading[1] else _LEVEL_OF_A_LABEL
    outer = {depth: name for depth, name in columns.items() if 1 < depth < level}
    for name, words in _COLUMNS.items():
        if words.match(heading.string):
            return outer | {level: name}
    return outer


def _nested_in(at: int, indents: list[int]) -> Iterator[int]:
    return takewhile(lambda below: indents[below] > indents[at], range(at + 1, len(indents)))
