"""Styled lines, which know nothing of the terminal that they are shown on.

A span's text is never markup, and it passes through `flat` on its way to any stream.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from looppool.system.terminal import printable
from looppool.types.events import ToolCall
from looppool.types.outcomes import Outcome
from looppool.types.records import Decided, SpawnFinished
from looppool.views.format import TARGETS, flat, postponement

Span = tuple[str, str]
"""A text, and its style as rich names it."""
Fit = Literal["clip", "fold", "whole", "rule"]

NOTHING: Span = ("", "")
OUTCOME_STYLES = {
    Outcome.COMPLETED: "green",
    Outcome.ABORTED: "red",
    Outcome.EXHAUSTED: "yellow",
    Outcome.FAILED: "red",
    Outcome.PAUSED: "yellow",
    Outcome.INTERRUPTED: "yellow",
    None: "cyan",
}

_SETBACKS = {
    "refused": ("✗ refused", "yellow"),
    "failed": ("✗ failed", "red"),
    "cut_off": ("cut off", "yellow"),
}
_TOOL_RESULT_ROWS = 5
_RULE_COLUMNS = 80
_WIDEST_COLUMN = 70
_CHARS_PER_ROW = 110


class Line(NamedTuple):
    """A line of output. Its `fit` says what is done with it if the terminal is too narrow.

    `clip` cuts it. `fold` wraps its last span behind the others. `whole` leaves it to the
    terminal, so that it can be copied. A `rule` is its last span, centred in its first.
    """

    spans: Sequence[Span] = ()
    fit: Fit = "clip"

    def plain(self) -> str:
        """Return the line as a log has it, with no style and at its full length."""
        if self.fit == "rule":
            (fill, _), (title, _) = self.spans
            return flat(title).center(_RULE_COLUMNS, fill)
        texts = [text for text, _ in self.spans]
        whole = "".join(texts)
        return (whole if whole.isprintable() else "".join(map(flat, texts))).rstrip()


BLANK = Line()


def rows_of(text: str) -> list[str]:
    """Split a text into printable rows. A blank text has none."""
    return printable(text).strip("\n").split("\n") if text.strip() else []


def _first_rows(text: str, rows: int) -> list[str]:
    """Return the first rows that are not blank, with an ellipsis if there is more."""
    text = text.strip()
    room = rows * _CHARS_PER_ROW
    found = [row for row in printable(text[:room]).split("\n") if row.strip()]
    kept = found[:rows]
    if kept and (len(found) > rows or len(text) > room):
        kept[-1] = f"{kept[-1].rstrip()} …"
    return kept


def quote(text: str, lead: Sequence[Span], rows: int | None, style: str = "") -> list[Line]:
    """Put a text, or its first `rows`, behind a bar, so that it cannot pass for looppool's."""
    kept = rows_of(text) if rows is None else _first_rows(text, rows)
    return [Line([*lead, ("│ ", "dim"), (row, style)], "fold") for row in kept]


def notice(word: str, text: str, style: str, lead: Sequence[Span] = ()) -> list[Line]:
    """Make a warning or the like. It is never cut, since it may hold a flag to copy."""
    first, _, rest = text.strip().partition("\n")
    head = Line([*lead, (f"{word}: ", style), (first, "")], "fold")
    return [head, *quote(rest, [*lead, ("  ", "")], None)]


def field(name: str, text: str, style: str = "", fit: Fit = "fold") -> Line:
    """Make a named line of a heading or a summary."""
    return Line([(f"{name:<8} ", "dim"), (text, style)], fit)


def fields(name: str, texts: Iterable[str]) -> list[Line]:
    """Make a field of several lines, of which only the first has the name."""
    return [field(name if index == 0 else "", text) for index, text in enumerate(texts)]


def rule(title: str, style: str, fill: str = "═") -> Line:
    return Line([(fill, style), (f" {title} " if title else "", f"bold {style}")], "rule")


def cells(text: str) -> int:
    """Count the columns that a text takes on a terminal."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.category(char) in ("Mn", "Cf") for char in text)


def table(
    rows: Sequence[Sequence[Span]], align: str, widths: list[int] | None = None
) -> list[list[Span]]:
    """Pad each column that has a `<` or `>` in `align`. An empty column is left out.

    A table that is redrawn passes the same list as `widths` each time, empty at first. It is
    updated in place and its widths only grow, so that the columns keep still.
    """
    widths = [] if widths is None else widths
    if not widths:
        widths += [0] * len(align)
    for row in rows:
        for index, width in enumerate(widths):
            widths[index] = min(max(width, cells(flat(row[index][0]))), _WIDEST_COLUMN)
    padded = []
    for row in rows:
        spans = []
        for (text, style), side, width in zip(row, align, widths, strict=False):
            gap = " " * (width - cells(flat(text)))
            if width:
                spans.append((f"{text}{gap}  " if side == "<" else f"{gap}{text}  ", style))
        padded.append([*spans, *row[len(align) :]])
    return padded


def tool_result(call: ToolCall, lead: Sequence[Span]) -> list[Line]:
    text, style = (call.error, "red") if call.error else (call.output or "", "dim")
    return quote(text, [*lead, ("  ", "")], _TOOL_RESULT_ROWS, style)


def decision(decided: Decided, finished: SpawnFinished | None) -> list[Span]:
    """Say what followed a spawn, such as `[CONTINUE] → worker`, `✗ fail → fixer` or `✗ refused`."""
    was_asked = finished is not None and finished.kind == "ask"
    if decided.verdict == "cut_off" and was_asked:
        return [("no answer", "yellow")]
    if decided.verdict == "cut_off" and finished and finished.result.proof:
        return [("disputed", "yellow")]
    if decided.verdict == "postponed":
        return [(postponement(finished.result if finished else None), "yellow")]
    spans = [_SETBACKS[decided.verdict]] if decided.verdict in _SETBACKS else []
    if spans and decided.route != "on_failed":
        return spans
    measured = finished.result.metric if finished else None
    if measured and measured.value is not None:
        number = measured.shown(measured.value)
        spans.append((f"✓ {number}", "green") if measured.is_gain else (number, ""))
    elif decided.route == "pass":
        spans.append(("✓ approved" if was_asked else "✓ pass", "green"))
    elif decided.route == "fail":
        spans.append(("✗ rejected" if was_asked else "✗ fail", "red"))
    elif decided.marker:
        spans.append((decided.marker, "magenta"))
    spans.append((" → " if spans else "→ ", "dim"))
    if decided.ending:
        outcome = decided.ending.outcome
        return [*spans, (TARGETS.get(outcome, outcome.value), OUTCOME_STYLES[outcome])]
    return [*spans, (decided.step.role if decided.step else "", "cyan")]
