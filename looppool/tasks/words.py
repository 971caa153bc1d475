"""What the names and the values of a task's fields mean, in whichever tool they were written."""

import re
from collections.abc import Iterable

from looppool.types.tasks import DEFERRED

FIELDS = {
    "role": ("role", "assignee", "assigned to"),
    "status": ("state", "status"),
    "passes": ("passes", "done", "completed"),
    "id": ("number", "iid", "identifier", "id", "key"),
    "title": ("title", "name", "summary", "subject"),
    "priority": ("priority",),
    "needs": (
        *("needs", "dependencies", "depends on", "depends", "deps", "blocked by", "requires"),
        "prerequisites",
    ),
    "blocks": ("blocks",),
}
"""The keys under which each field may be written. Needs add up, and of others the first counts."""

CLOSED = frozenset(
    {"done", "closed", "resolved", "merged", "cancelled", "obsolete", "archived", "deferred"}
    | {"won't do"}
)
"""A task with one of these has nothing to play."""
_OVER = frozenset(
    {"finished", "fixed", "implemented", "shipped", "released", "superseded", "duplicate"}
    | {"abandoned", "dropped", "won't fix", "tombstone"}
)
"""These end a ticket too. On a kanban board a worker may write one before any review."""
_NOT_TO_PLAY = CLOSED | _OVER
_OPEN = frozenset(
    {"todo", "open", "opened", "reopened", "pending", "new", "ready", "backlog", "planned"}
    | {"not started", "in progress", "doing", "started", "active", "wip", "blocked", "escalated"}
)
_SPELLINGS = {
    "implementer": "implementor",
    "to do": "todo",
    **dict.fromkeys(("in review", "needs review", "ready for review", "awaiting review"), "review"),
    "canceled": "cancelled",
    **dict.fromkeys(("complete", "completed"), "done"),
    **dict.fromkeys(("wont do", "wontdo", "won’t do"), "won't do"),
    **dict.fromkeys(("wont fix", "wontfix", "won’t fix"), "won't fix"),
}
_PRIORITIES = {
    **dict.fromkeys(("critical", "urgent", "highest", "blocker"), 0),
    "high": 1,
    **dict.fromkeys(("medium", "normal"), 2),
    "low": 3,
    "lowest": 4,
}
_WORDS = re.compile(r"[\W_]*+(\w+(?:(?:[ \t-]|['’](?=t\b))\w+)*)", re.I)
_WHEN = re.compile(r" (?:on \d|in v\d|\d{4} \d).*")


def squeezed(key: str) -> str:
    """One spelling for `Depends on`, `depends_on` and `dependsOn`."""
    return re.sub(r"[\s_-]+", "", key.lower())


def first_words(text: str) -> str:
    """The words that a value begins with: `Implementor` of `**Implementor** (backend)`."""
    words = _WORDS.match(re.sub(r"~~[^~]*+~~", "", text))
    found = words[1].strip("_") if words else ""
    return "" if found.lower() in ("null", "none") else found


def meaning(text: str) -> str | None:
    """A role or a status in its usual spelling, such as `done` for `Completed on 3 May`."""
    words = first_words(text).lower()
    spaced = _spaced(words)
    undated = _WHEN.sub("", spaced)
    if (usual := _SPELLINGS.get(undated, undated)) in _NOT_TO_PLAY:
        return usual
    return _SPELLINGS.get(spaced, words) or None


def is_finished(status: str | None) -> bool:
    """True if a task has nothing to play, and holds no other up."""
    word = meaning(status or "")
    return word in _NOT_TO_PLAY and word != DEFERRED


def is_deferred(status: str | None) -> bool:
    return meaning(status or "") == DEFERRED


def is_known(status: str) -> bool:
    word = _spaced(meaning(status) or "")
    return word in _OPEN or word in _NOT_TO_PLAY


def word_for_done(statuses: Iterable[str | None]) -> str:
    """The word that a backlog has for finished work, since its own tool may know no other."""
    used = {status.lower() for status in statuses if status}
    for word in ("done", "closed", "completed", "resolved"):
        if word in used:
            return word
    return "closed" if "open" in used or used == {"in_progress"} else "done"


def in_case_of(word: str, model: str) -> str:
    """Write a word with the capitals that another has."""
    if model.isupper():
        return word.upper()
    return word.title() if model[:1].isupper() else word


def rank(priority: str) -> float | None:
    """A number for `2`, `P2` or `medium`. None if it is no priority."""
    if number := re.match(r"[^\w-]*p?(-?\d{1,15}(?:\.\d+)?)\b", priority, re.I):
        return float(number[1])
    return _PRIORITIES.get(first_words(priority).lower().partition(" ")[0])


def natural(name: str) -> list[tuple[str, int, str]]:
    """A key that sorts `task-2` before `task-10`."""
    pairs = re.findall(r"(\D*)(\d*)", name.casefold())
    return [(text, len(digits.lstrip("0")), digits.lstrip("0")) for text, digits in pairs]


def _spaced(words: str) -> str:
    return re.sub(r"[\s_-]+", " ", words)
