"""Markdown as people and models write it: front matter, and code fences."""

import re
from collections.abc import Iterator

from looppool.system.terminal import one_line

_FENCE = re.compile(r"\s*(?:[-*+]\s+|\d+[.)]\s+)?(`{3,}+(?!.*`)|~{3,})(.*)")
_COMMENT = re.compile(r"`[^`\n]*`|(<!--)")
"""This matches inline code too, so that a `<!--` inside that is passed over."""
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


def prose_lines(body: str) -> Iterator[str]:
    """Yield each line of Markdown, less what is in a code fence or an HTML comment."""
    in_comment = False
    for line, is_prose in markdown_lines(body):
        kept = []
        at = 0
        while at < len(line) and (is_prose or in_comment):
            if in_comment:
                closing = line.find("-->", at)
                in_comment = closing < 0
                at = len(line) if in_comment else closing + len("-->")
            elif opening := next((hit for hit in _COMMENT.finditer(line, at) if hit[1]), None):
                kept.append(line[at : opening.start()])
                at, in_comment = opening.end(), True
            else:
                kept.append(line[at:])
                break
        yield "".join(kept)


def first_line(text: str) -> str:
    """The first line of prose, without the marks of a heading or a final full stop."""
    lines = (line.strip().lstrip("#") for line in prose_lines(text))
    line = next((line for line in lines if re.search(r"\w", line)), "")
    return one_line(line).removesuffix(".")
