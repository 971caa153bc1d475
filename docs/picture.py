"""Make the README's picture: `make docs` plays the demo on a terminal, and draws what that shows.

The picture is an excerpt, from the first spawn to the grade. It is drawn again only if its words
have changed, so it keeps the durations of the run that it was drawn from.
"""

import os
import re
import sys
import tempfile
from collections.abc import Mapping
from io import StringIO
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

import pexpect
import pyte
from rich.console import Console
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from rich.text import Text

PICTURE = Path(__file__).with_name("demo.svg")
_COLUMNS, _ROWS = 92, 100
_DURATION = re.compile(r"(?<= )(\d+m\d*s?|[\d.]+s)\b")
_FAINT, _BRIGHT_BLACK = 2, 90
_PYTE_COLOURS = {"brown": "yellow", "brightblack": "bright_black"}
"""The names that rich has for the colours which pyte names differently."""

_GREY, _WHITE = (145, 152, 161), (230, 237, 243)
_HUES = [(255, 123, 114), (63, 185, 80), (210, 153, 34), (88, 166, 255), (188, 140, 255)]
_CYAN = (57, 197, 207)
_THEME = TerminalTheme((22, 27, 34), _WHITE, [_GREY, *_HUES, _CYAN, _WHITE])
"""The window brings its own dark background, so it reads the same on a light page."""

_SVG = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix, .{unique_id}-title {{
font-family: ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace;
font-size: {char_height}px;
}}
{styles}
</style>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""
"""rich's own template would load a font from another host."""


class _Screen(pyte.Screen):
    """pyte has no faint text, so this screen shows it as grey."""

    def select_graphic_rendition(self, *attrs: int, private: bool = False) -> None:
        super().select_graphic_rendition(*(_BRIGHT_BLACK if a == _FAINT else a for a in attrs))


def play_demo(env: Mapping[str, str]) -> list[Text]:
    """Run `looppool demo` on a terminal, and return the rows that it leaves there."""
    terminal = {"TERM": "xterm", "LANG": "C.UTF-8", "COLUMNS": str(_COLUMNS)}
    child = pexpect.spawn(
        sys.executable,
        ["-m", "looppool", "demo"],
        env={**env, **terminal},
        dimensions=(_ROWS, _COLUMNS),
        timeout=300,
    )
    screen = _Screen(_COLUMNS, _ROWS)
    pyte.ByteStream(screen).feed(child.read())
    if child.wait() != 0:
        raise RuntimeError("the demo failed:\n" + "\n".join(screen.display).rstrip())
    return [_row(screen, number) for number in range(_ROWS)]


def _row(screen: pyte.Screen, number: int) -> Text:
    row = Text()
    cells = (screen.buffer[number][column] for column in range(_COLUMNS))
    for (colour, is_bold), alike in groupby(cells, key=lambda cell: (cell.fg, cell.bold)):
        style = Style(color=_PYTE_COLOURS.get(colour, colour), bold=is_bold)
        row.append("".join(cell.data for cell in alike), style)
    row.rstrip()
    return row


def draw(rows: list[Text]) -> str:
    """Return an SVG of the rows from the first spawn to the two that give the grade."""
    first = next(number for number, row in enumerate(rows) if row.plain.startswith("worker 1/"))
    grade = next(number for number, row in enumerate(rows) if row.plain.startswith("PROVED"))
    console = Console(file=StringIO(), record=True, width=_COLUMNS, color_system="standard")
    console.print(Text("\n").join(rows[first : grade + 2]))
    svg = console.export_svg(title="make demo", theme=_THEME, code_format=_SVG, unique_id="t")
    return re.sub(r' clip-path="[^"]*"', "", svg)


def words(svg: str) -> list[str]:
    """List the words in a picture, but for the durations, which differ from run to run."""
    texts = ElementTree.fromstring(svg).iterfind(".//{*}text")
    shown = " ".join(" ".join(text.text or "" for text in texts).split())
    return _DURATION.sub("", shown).split()


def main(claude: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        env = {"PATH": os.environ["PATH"], "HOME": folder, "TMPDIR": folder}
        rows = play_demo(env | {"LOOPPOOL_CLAUDE": os.path.abspath(claude)})
    if "the real claude CLI" not in rows[0].plain:
        raise SystemExit(f"the demo could not use {claude}, so no picture was drawn")
    svg = draw(rows)
    if not PICTURE.exists() or words(PICTURE.read_text()) != words(svg):
        PICTURE.write_text(svg)


if __name__ == "__main__":
    main(sys.argv[1])
