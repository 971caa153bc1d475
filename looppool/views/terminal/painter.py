"""Fitting and colouring lines for a terminal. This is the only module that imports rich."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TextIO

from rich.cells import cell_len, set_cell_size
from rich.console import COLOR_SYSTEMS, Console
from rich.style import Style
from rich.text import Text

from looppool.views.format import flat
from looppool.views.terminal.lines import Line, Span

_WAY_OUT = re.compile(r" (?=\([^(]{0,60} --\w.{0,2000}\)$)")
"""A last remark in brackets that holds a flag gets an unbroken row, so that it can be copied."""


class Painter:
    def __init__(self, stream: TextIO) -> None:
        self._console = Console(file=stream, force_terminal=True)
        system = None if os.environ.get("NO_COLOR") else self._console.color_system
        self._colours = COLOR_SYSTEMS.get(system or "")
        self._template = lru_cache(self._make_template)

    def rows(self, lines: Iterable[Line], columns: int) -> list[str]:
        return [self._styled(row) for line in lines for row in self._fitted(line, columns)]

    def _fitted(self, line: Line, columns: int) -> Iterator[Sequence[Span]]:
        spans = [(flat(text), style) for text, style in line.spans]
        if line.fit == "rule":
            (fill, style), (title, title_style) = spans
            left = max(columns - cell_len(title), 2) // 2
            right = max(columns - cell_len(title) - left, 1)
            yield [(fill * left, style), (title, title_style), (fill * right, style)]
        elif line.fit == "whole" or cell_len("".join([text for text, _ in spans])) <= columns:
            yield spans
        elif line.fit == "fold":
            yield from self._folded(spans, columns)
        else:
            yield list(_clipped(spans, columns))

    def _folded(self, spans: Sequence[Span], columns: int) -> Iterator[Sequence[Span]]:
        """Wrap the last span. On its further rows, the spans before it are blank but for a bar."""
        *lead, (text, style) = spans
        hanging = [_blanked(span) for span in lead]
        room = max(columns - sum(cell_len(text) for text, _ in lead), 20)
        prose, *way_out = _WAY_OUT.split(text, maxsplit=1)
        rows = [row.plain.rstrip() for row in Text(prose).wrap(self._console, room)]
        for index, row in enumerate([*rows, *way_out]):
            yield [*(hanging if index else lead), (row, style)]

    def _styled(self, spans: Sequence[Span]) -> str:
        return "".join([self._template(style) % text for text, style in spans if text])

    def _make_template(self, style: str) -> str:
        """Return a style's escape codes around `%s`, so that rich is asked once for each style."""
        return Style.parse(style).render("%s", color_system=self._colours) if style else "%s"


def _blanked(span: Span) -> Span:
    text, style = span
    return span if "│" in text else (" " * cell_len(text), style)


def _clipped(spans: Sequence[Span], columns: int) -> Iterator[Span]:
    for text, style in spans:
        if cell_len(text) >= columns:
            yield set_cell_size(text, columns - 1) + "…", style
            return
        yield text, style
        columns -= cell_len(text)
