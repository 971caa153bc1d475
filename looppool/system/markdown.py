"""Markdown as people and models write it: front matter, and code fences."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"\s*(?:[-*+]\s+|\d+[.)]\s+)?(`{3,}+(?!.*`)|~{3,})(.*)")
_LINE = re.compile(r"[^\n]*\n?")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.S | re.M)
_FIRST_LINE = re.compile(r"(?:[ \t]*(?:#.*)?\n)*(?:[ \t]*[\"']?\w[\w \-\"']*:|\Z)")


def split_front_matter(text: str) -> tuple[str, str]:
    """Return the front matter, which need not be valid YAML, and the body. Line ends become `\\n`.

    Text between two `---` lines is part of the body, unless it begins with a key.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found = _FRONT_MATTER.match(text)
    return (found[1], text[found.end() :]) if found and _FIRST_LINE.match(found[1]) else ("", text)


def markdown_lines(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each line of Markdown, with True if it is outside code fences."""
    fence = ""
    for line in _LINE.findall(text):
        edge = _FENCE.match(line)
        yield line, not fence and not edge
        if edge and not fence:
            fence = edge[1]
        elif edge and edge[1].startswith(fence) and not edge[2].strip():
            fence = ""
