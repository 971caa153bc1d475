"""Changes as lines that were added and removed."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from looppool.workspace.change_log import ChangeLog
from looppool.workspace.changes import Change

_CONTEXT_LINES = 3
_LINE_CHARS = 1000
_MARKUP_CHARS = 40
"""What a line takes on the page, besides its text."""
_COMPARED_PAIRS = 100_000_000
"""A change with more pairs of an old and a new line is too slow to compare, and is shown whole."""
_LISTED_FILES = 500


class DiffLine(NamedTuple):
    kind: str
    """`add`, `del`, `same`, or `gap` between two hunks."""
    number: int
    text: str


class FileDiff(NamedTuple):
    path: str
    change: Change
    note: str | None
    """Why it has no lines to show."""
    added: int
    removed: int
    lines: list[DiffLine]
    left_out: int

    @property
    def status(self) -> str:
        before, after = self.change
        if before is None:
            return "added"
        return "deleted" if after is None else "changed"


class DiffSummary(NamedTuple):
    files: list[FileDiff]
    """The files that there is room to list."""
    changed: int
    added: int
    removed: int


def of(changes: dict[str, Change], log: ChangeLog, chars: int) -> DiffSummary:
    """Count every change, and keep lines while `chars` lasts. No one file takes all of it."""
    files: list[FileDiff] = []
    listed = min(_LISTED_FILES, chars // 100)
    for path, change in changes.items():
        lines, note = _compare(change, log)
        files_left = len(changes) - len(files)
        kept = _fitting(lines, chars // min(files_left, 3))
        chars -= sum(_chars(line) for line in kept)
        added = sum(line.kind == "add" for line in lines)
        removed = sum(line.kind == "del" for line in lines)
        files.append(FileDiff(path, change, note, added, removed, kept, len(lines) - len(kept)))
    return DiffSummary(
        files[:listed],
        changed=len(files),
        added=sum(file.added for file in files),
        removed=sum(file.removed for file in files),
    )


def _fitting(lines: list[DiffLine], room: int) -> list[DiffLine]:
    """Return as many of the first lines as there is room for."""
    for index, line in enumerate(lines):
        room -= _chars(line)
        if room < 0:
            return lines[:index]
    return lines


def _chars(line: DiffLine) -> int:
    return len(line.text) + _MARKUP_CHARS


def total(diffs: Iterable[DiffSummary | None]) -> DiffSummary | None:
    """Add up the counts of the diffs that are known, or return None if none is."""
    known = [diff for diff in diffs if diff]
    if not known:
        return None
    return DiffSummary(
        [],
        changed=sum(diff.changed for diff in known),
        added=sum(diff.added for diff in known),
        removed=sum(diff.removed for diff in known),
    )


def _compare(change: Change, log: ChangeLog) -> tuple[list[DiffLine], str | None]:
    """Return the lines of a file's diff, or else a note on why it has none."""
    before, after = change
    old, new = log.text(before), log.text(after)
    if before and after and before.id == after.id:
        return [], f"Its mode went from {before.mode} to {after.mode}."
    if old is None or new is None:
        reasons = (version.withheld for version in (after, before) if version and version.withheld)
        why = next(reasons, "missing from the log")
        return [], f"Not shown: it is {why}."
    if lines := list(_hunks(_split(old), _split(new))):
        return lines, None
    return [], "Only line ends or masked secrets changed." if old or new else "It is empty."


def _split(text: str) -> list[str]:
    """Line ends are dropped, since format 1 compared git's version with the checked-out one."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _hunks(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    """Only what lies between the first difference and the last is compared, which is quicker."""
    head = max(_alike(old, new) - _CONTEXT_LINES, 0)
    old, new = old[head:], new[head:]
    # A line that is part of the common beginning must not count for the common end as well.
    tail = min(_alike(old[::-1], new[::-1]), min(len(old), len(new)) - _alike(old, new))
    tail = max(tail - _CONTEXT_LINES, 0)
    old, new = old[: len(old) - tail], new[: len(new) - tail]

    def lines(kind: str, texts: list[str], start: int, end: int) -> Iterator[DiffLine]:
        for index in range(start, end):
            yield DiffLine(kind, head + index + 1, _cut(texts[index]))

    if len(old) * len(new) > _COMPARED_PAIRS:
        yield from (*lines("del", old, 0, len(old)), *lines("add", new, 0, len(new)))
        return
    hunks = SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES)
    for number, hunk in enumerate(hunks):
        if number:
            yield DiffLine("gap", 0, "")
        for tag, old_start, old_end, new_start, new_end in hunk:
            if tag != "equal":
                yield from lines("del", old, old_start, old_end)
            yield from lines("same" if tag == "equal" else "add", new, new_start, new_end)


def _cut(text: str) -> str:
    if len(text) <= _LINE_CHARS:
        return text
    return f"{text[:_LINE_CHARS]} [… {len(text) - _LINE_CHARS:,} more characters]"


def _alike(old: list[str], new: list[str]) -> int:
    """Count the lines with which both begin."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))
