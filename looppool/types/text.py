"""Shortening text, and making it fit to store."""

import re

_CUT_WORD = re.compile(r"[\w+/=~-]{1,200}+(?=[^\w+/=~-])", re.ASCII)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def well_formed(text: str) -> str:
    """Without the lone surrogates that undecodable bytes leave, which UTF-8 cannot hold."""
    return _LONE_SURROGATE.sub("\ufffd", text)


def shorten(text: str, chars: int) -> str:
    """`text` without its middle, so that both how it began and how it ended are kept."""
    if len(text) <= chars:
        return text
    start, end = beginning(text, max(chars // 2, 1)), ending(text, max(chars // 2, 1))
    return f"{start}\n[… {len(text) - len(start) - len(end):,} characters left out …]\n{end}"


def ending(text: str, chars: int) -> str:
    """At most so many characters. No word is cut, since half a secret could not be masked."""
    if len(text) <= chars:
        return text
    cut_word = _CUT_WORD.match(text, len(text) - chars - 1)
    return text[cut_word.end() if cut_word else -chars :]


def beginning(text: str, chars: int) -> str:
    return ending(text[: chars + 1][::-1], chars)[::-1]
