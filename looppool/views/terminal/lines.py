"""Styled lines, which know nothing of the terminal, and the words that all views share.

A span's text is never markup, and it passes through `flat` on its way to any stream.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from looppool.system.terminal import printable
from looppool.types.outcomes import Outcome, Spent

Span = tuple[str, str]
"""A text, and its style in rich's words."""
Fit = Literal["clip", "fold", "whole", "rule"]

RULE_COLUMNS = 80
OUTCOME_STYLES = {
    Outcome.COMPLETED: "green",
    Outcome.ABORTED: "red",
    Outcome.EXHAUSTED: "yellow",
    Outcome.FAILED: "red",
    Outcome.PAUSED: "yellow",
    Outcome.INTERRUPTED: "yellow",
    None: "cyan",
}

_GIST_CHARS = 200
_WIDEST_COLUMN = 70
_CHARS_PER_ROW = 110


class Line(NamedTuple):
    """What a terminal does with one that is too long is its `fit`.

    `clip` cuts it. `fold` wraps its last span behind the others. `whole` leaves it to the
    terminal, so that it can be copied. A `rule` is its last span, centred in its first.
    """

    spans: Sequence[Span] = ()
    fit: Fit = "clip"

    def plain(self) -> str:
        if self.fit == "rule":
            (fill, _), (title, _) = self.spans
            return flat(title).center(RULE_COLUMNS, fill)
        return "".join([flat(text) for text, _ in self.spans]).rstrip()


BLANK = Line()


def flat(text: str) -> str:
    """Printable, and on one line."""
    return text if text.isprintable() else printable(text).expandtabs(4).replace("\n", " ")


def gist(text: str, chars: int = _GIST_CHARS) -> str:
    """How a text begins, on one line."""
    words = " ".join(flat(text[: chars * 4]).split())
    return words if len(words) <= chars and len(text) <= chars * 4 else words[: chars - 1] + "…"


def quote(text: str, lead: Sequence[Span], rows: int | None, style: str = "") -> list[Line]:
    """Somebody's text, or its first `rows`, behind a bar so that it cannot pass for ours."""
    if rows is None:
        kept = printable(text).strip("\n").split("\n") if text.strip() else []
    else:
        text, room = text.strip(), rows * _CHARS_PER_ROW
        found = [row for row in printable(text[:room]).split("\n") if row.strip()]
        kept = found[:rows]
        if kept and (len(found) > rows or len(text) > room):
            kept[-1] = f"{kept[-1].rstrip()} …"
    return [Line([*lead, ("│ ", "dim"), (row, style)], "fold") for row in kept]


def notice(word: str, text: str, style: str, lead: Sequence[Span] = ()) -> list[Line]:
    """A warning or the like, which is never cut, since it may hold a flag to copy."""
    first, _, rest = text.strip().partition("\n")
    head = Line([*lead, (f"{word}: ", style), (first, "")], "fold")
    return [head, *quote(rest, [*lead, ("  ", "")], None)]


def field(name: str, text: str, style: str = "", fit: Fit = "fold") -> Line:
    """A line of a heading or a summary."""
    return Line([(f"{name:<8} ", "dim"), (text, style)], fit)


def rule(title: str, style: str, fill: str = "═") -> Line:
    return Line([(fill, style), (title and f" {title} ", f"bold {style}")], "rule")


def cells(text: str) -> int:
    """The columns that a text takes."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.category(char) in ("Mn", "Cf") for char in text)


def table(
    rows: Sequence[Sequence[Span]], align: str, widths: list[int] | None = None
) -> list[list[Span]]:
    """Pad each column that has a `<` or `>` in `align`. One that is empty throughout goes.

    `widths` only grows from call to call, so that a table that is redrawn keeps still.
    """
    widths = [0] * len(align) if widths is None else widths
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


def dotted(parts: Iterable[str | None]) -> str:
    return " · ".join(filter(None, parts))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tokens(spent: Spent) -> str | None:
    if not spent.tokens:
        return None
    return f"{spent.tokens:,}{' + unknown' if spent.uncounted else ''} tokens"
