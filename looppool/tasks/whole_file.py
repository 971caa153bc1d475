"""A file that is one task of a backlog.

A wrong `done` loses the task in silence, and a wrong `todo` has the user's prose rewritten. So a
status counts only where it is plainly the task's own, and any other gets a warning.
"""

import os
import re
from functools import partial
from itertools import islice
from typing import NamedTuple

from looppool.tasks import words
from looppool.tasks.document import Document
from looppool.tasks.entry import Entry
from looppool.types.tasks import Task

_HEDGE = re.compile(r"\[ \]|\b\d\d?%|reopen|partial", re.I)
_SHORT_PHRASE = re.compile(r"[^\d ]+( [^\d ]+){0,2}")
_UNCLOSED_FRONT_MATTER = re.compile(r"\s*+---[ \t]*\n\w+:")
_TRIES = 50


class _OwnStatus(NamedTuple):
    word: str | None
    can_be_set: bool = True
    doubt: str | None = None


def entry_of(text: str, path: str, *, is_yaml: bool = False) -> Entry:
    document = Document(text, is_yaml=is_yaml)
    stem = os.path.splitext(os.path.basename(path))[0]
    status = _status(document)
    task = Task(
        id=document.id or stem,
        title=document.title or stem,
        text=text,
        needs=document.items("needs"),
        path=path,
        status=status.word,
    )
    entry = Entry(task, path, path, blocks=document.items("blocks"))
    entry.note_priority(document.field("priority"))
    if status.word and status.can_be_set:
        entry.marked = partial(_marked, text, is_yaml)
    if status.doubt:
        entry.doubts.append(f"{status.doubt}, so it is played (give its status in front matter)")
    if not text.strip():
        entry.doubts.append("it is empty, so the agents have only its name (write the task in it)")
    elif not document.front_matter and _UNCLOSED_FRONT_MATTER.match(text):
        entry.doubts.append("its front matter has no end, so a field may be missed (add a ---)")
    return entry


def _status(document: Document) -> _OwnStatus:
    if document.flag and (document.flag.lower() == "true" or not document.field("status")):
        return _OwnStatus(document.status)
    in_front = document.in_front_matter("status")[:1]
    if not (written := in_front or document.in_body("status", asides=False)):
        for aside in document.in_body("status"):
            if words.is_finished(aside):
                return _OwnStatus(None, doubt=f"its {aside!r} may be about something else")
        return _OwnStatus(None)
    first, *others = map(words.first_words, written)
    if not words.is_finished(first):
        # In the body, a long phrase may be prose, as in `Status: 500 from the server`.
        return _OwnStatus(first, can_be_set=bool(in_front or _SHORT_PHRASE.fullmatch(first)))
    if _HEDGE.search(written[0]):
        return _OwnStatus(None, doubt=f"its status {written[0]!r} may not mean that it is finished")
    for other in others:
        if words.is_known(other) and not words.is_finished(other):
            return _OwnStatus(other, doubt=f"it has the statuses {first!r} and {other!r}")
    return _OwnStatus(first)


def _marked(text: str, is_yaml: bool, done: str) -> str | None:
    """Replace the status. Its words may also be elsewhere, so each place is tried and read back."""
    document = Document(text, is_yaml=is_yaml)
    has_word = document.field("status")
    old = (_status(document).word if has_word else document.flag) or ""
    new = words.in_case_of(done if has_word else "true", old)
    for place in islice(re.finditer(rf"(?<![^\W_]){re.escape(old)}(?![^\W_])", text), _TRIES):
        edited = text[: place.start()] + new + text[place.end() :]
        if words.is_finished(_status(Document(edited, is_yaml=is_yaml)).word):
            return edited
    return None
