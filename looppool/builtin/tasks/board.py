"""The entries of a kanban board that stand for work which may still be open."""

import re
from collections.abc import Iterator

from looppool import split_front_matter
from looppool.builtin.tasks.task_file import UNTICKED, prose_lines

_HEADING = re.compile(r"#+ |\*\*[^*]+\*\*:?\s*$|[A-Z][\w ]+:\s*$")
_OPEN_COLUMN = re.compile(
    r"\W*(to[ -]?do|backlog|open|doing|in[ -]progress|(in )?review|escalated|blocked)[\W\d]*$", re.I
)
_REQUEST, _NOTES = re.compile(r"\W*(\w+ )?request\W*$", re.I), re.compile(r"\W*notes?\W*$", re.I)
_ITEM = re.compile(r"(?:[-*+]|\d+[.)]) +(?!\[[xX]\]|~~)")
_NOTHING = re.compile(r"\W*(none|empty|nothing|n/a)?[\W_]*", re.I)


def open_entries(board: str, *, names_tasks: bool) -> Iterator[str]:
    """Yield the whole of each unticked box, and of each item under a heading such as Todo.

    Nothing is known of a board that names no task file. So all that it says is yielded, except
    its request and its notes.
    """
    heading = ""
    for entry in re.split(r"\n(?=\S)", "\n".join(prose_lines(split_front_matter(board)[1]))):
        if _HEADING.match(first := entry.partition("\n")[0]):
            heading = first
        elif _REQUEST.match(heading) or _NOTHING.fullmatch(entry.replace("_", " ")):
            continue
        elif (
            UNTICKED.match(entry)
            or (_OPEN_COLUMN.match(heading) and _ITEM.match(entry))
            or not (names_tasks or _NOTES.match(heading))
        ):
            yield " ".join(entry.split())
