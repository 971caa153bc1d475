"""The front matter of a Markdown file."""

import re

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.S | re.M)
_FIRST_LINE = re.compile(r"(?:[ \t]*(?:#.*)?\n)*(?:[ \t]*[\"']?\w[\w \-\"']*:|\Z)")


def split_front_matter(text: str) -> tuple[str, str]:
    """The front matter, which need not be valid YAML, and the body. Line ends become `\\n`.

    What stands between two rules is part of the body, unless it begins with a key.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found = _FRONT_MATTER.match(text)
    return (found[1], text[found.end() :]) if found and _FIRST_LINE.match(found[1]) else ("", text)
