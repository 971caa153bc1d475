"""Changes as lines that were added and removed."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from looppool.workspace.change_log import ChangeLog
from looppool.workspace.changes import Change

_CONTEXT = 3
_LINE_CHARS = 1000
_MARKUP_CHARS = 40
"""What a line takes on the page, besides its text."""
_COMPARED_PAIRS = 100_000_000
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
        return "added" if before is None else "deleted" if after is None else "changed"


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
        kept, room = 0, chars // min(len(changes) - len(files), 3)
        while kept < len(lines) and (cost := len(lines[kept].text) + _MARKUP_CHARS) <= room:
            kept, room, chars = kept + 1, room - cost, chars - cost
        added, removed = (sum(line.kind == kind for line in lines) for kind in ("add", "del"))
        files.append(FileDiff(path, change, note, added, removed, lines[:kept], len(lines) - kept))
    return DiffSummary(
        files[:listed], len(files), sum(f.added for f in files), sum(f.removed for f in files)
    )


def total(diffs: Iterable[DiffSummary | None]) -> DiffSummary | None:
    known = [diff for diff in diffs if diff]
    return (
        DiffSummary([], *map(sum, zip(*(diff[1:] for diff in known), strict=True)))
        if known
        else None
    )


def _compare(change: Change, log: ChangeLog) -> tuple[list[DiffLine], str | None]:
    before, after = change
    old, new = log.text(before), log.text(after)
    if before and after and before.id == after.id:
        return [], f"Its mode went from {before.mode} to {after.mode}."
    if old is None or new is None:
        why = (after and after.withheld) or (before and before.withheld) or "missing from the log"
        return [], f"Not shown: it is {why}."
    if lines := list(_hunks(_split(old), _split(new))):
        return lines, None
    return [], "Only line ends or masked secrets changed." if old or new else "It is empty."


def _split(text: str) -> list[str]:
    """Line ends are dropped, since format 1 compared git's version with the checked-out one."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _hunks(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    """Only what lies between the first difference and the last is compared, which is quicker."""
    head = max(_alike(old, new) - _CONTEXT, 0)
    old, new = old[head:], new[head:]
    tail = min(_alike(old[::-1], new[::-1]), min(len(old), len(new)) - _alike(old, new))
    tail = max(tail - _CONTEXT, 0)
    old, new = old[: len(old) - tail], new[: len(new) - tail]

    def lines(kind: str, texts: list[str], start: int, end: int) -> Iterator[DiffLine]:
        for index in range(start, end):
            text = texts[index]
            yield DiffLine(kind, head + index + 1, text if len(text) <= _LINE_CHARS else _cut(text))

    if len(old) * len(new) > _COMPARED_PAIRS:
        yield from (*lines("del", old, 0, len(old)), *lines("add", new, 0, len(new)))
        return
    for number, hunk in enumerate(SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)):
        if number:
            yield DiffLine("gap", 0, "")
        for tag, old_start, old_end, new_start, new_end in hunk:
            if tag != "equal":
                yield from lines("del", old, old_start, old_end)
            yield from lines("same" if tag == "equal" else "add", new, new_start, new_end)


def _cut(text: str) -> str:
    return f"{text[:_LINE_CHARS]} [… {len(text) - _LINE_CHARS:,} more characters]"


def _alike(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))
