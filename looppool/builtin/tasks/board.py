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
_BOX, _ITEM = re.compile(rf"{_BULLET}\[ \]"), re.compile(rf"{_BULLET}(?!\[[xX]\]|~~)")
_OPEN_CELL = re.compile(rf"\|[^\w|]*{_OPEN}\W*\|", re.I)
_TABLE_RULE = re.compile(r"\s*\|[\s|:-]+$")
_NOTHING = re.compile(r"\W*+((none|empty|nothing|no tasks|n/a)( left| yet| open| here)?)?\W*", re.I)
_LEVEL_OF_A_LABEL = 7


def open_entries(board: str, *, names_tasks: bool) -> Iterator[str]:
    """Yield each unticked box, each item under a heading such as Todo, and each such table row.

    An entry comes with the lines that it is nested in, and those nested in it. Nothing is known of
    a board that names no task file, so all that it says is yielded, except its request and notes.
    """
    lines = [
        line.expandtabs() for line in prose_lines(split_front_matter(board)[1]) if line.strip()
    ]
    columns: dict[int, str] = {}  # by the level of the heading that began each
    indents = [len(line) - len(line.lstrip()) for line in lines]
    chain: list[int] = []  # the lines that the latest is nested in, and itself
    for at, line in enumerate(lines):
        while chain and indents[chain[-1]] >= indents[at]:
            chain.pop()
        if heading := _HEADING.match(line):
            level = len(heading[1]) if heading[1] else _LEVEL_OF_A_LABEL
            columns = {outer: name for outer, name in columns.items() if 1 < outer < level}
            if known := [name for name, words in _COLUMNS.items() if words.match(line)]:
                columns[level] = known[0]
            continue
        chain.append(at)
        column = columns[max(columns)] if columns else ""
        if column == "request" or _NOTHING.fullmatch(line.replace("_", " ")):
            continue
        is_header = any(map(_TABLE_RULE.match, lines[at + 1 : at + 2]))
        is_listed = (column == "open" and _ITEM.match(line)) or not (
            names_tasks or column == "notes"
        )
        is_open_row = _OPEN_CELL.search(line) and not is_header
        if _BOX.match(line) or is_open_row or (is_listed and len(chain) == 1):
            inside = _nested_in(at, indents)
            yield " ".join(word for each in (*chain, *inside) for word in lines[each].split())


def _nested_in(at: int, indents: list[int]) -> Iterator[int]:
    return takewhile(lambda below: indents[below] > indents[at], range(at + 1, len(indents)))
