"""Finding a role's markers in a reply, and telling an agent how to use them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from looppool.system.markdown import markdown_lines
from looppool.types.playbook import Role

_DECORATION = re.compile(r" {0,3}(?:#{1,6}[ \t]+)?([*_]{1,3}(?=\S))?")
"""The Markdown that may stand before a marker: the marks of a heading, and then of emphasis."""


class MarkedText(NamedTuple):
    markers: tuple[str, ...]
    """The different markers that were found. A reply with more than one is refused."""
    content: str


def read_markers(text: str, markers: Collection[str], match: str) -> MarkedText:
    text = text.strip()
    longest_first = sorted(markers, key=len, reverse=True)
    if match == "start":
        if marker := _leading_marker(text, longest_first):
            return MarkedText((marker,), _after(marker, text).strip())
        return MarkedText((), text)
    if not any(marker in text for marker in markers):
        return MarkedText((), text)
    found: dict[str, None] = {}
    kept = []
    for line, is_prose in markdown_lines(text):
        if is_prose and (split := _split_line(line, longest_first)):
            marker, rest = split
            found[marker] = None
            line = rest if rest.strip() else ""
        kept.append(line)
    return MarkedText(tuple(found), "".join(kept).strip())


def _split_line(line: str, markers: list[str]) -> tuple[str, str] | None:
    """The marker that begins a line, and the rest of the line."""
    if marker := _leading_marker(line, markers):
        return marker, _after(marker, line).lstrip(" \t")
    decoration = _DECORATION.match(line)
    assert decoration, "every part of the pattern is optional"
    closing = (decoration[1] or "")[::-1]
    plain = line[decoration.end() :]
    # The emphasis may be closed after the marker, or inside it, as in `**VERDICT**: PASS`.
    for text in (plain, plain.replace(closing, "", 1)):
        if marker := _leading_marker(text, markers):
            return marker, _after(marker, text).replace(closing, "", 1).lstrip(" \t")
    return None


def _after(marker: str, text: str) -> str:
    """The text after a marker, less the colon that models copy from `instructions`."""
    rest = text[len(marker) :]
    return re.sub(r"\A:(?=\s)", "", rest) if marker.endswith("]") else rest


def _leading_marker(text: str, markers: list[str]) -> str | None:
    for marker in markers:
        end = len(marker)
        is_cut_word = re.fullmatch(r"\w\w", text[end - 1 : end + 1])  # DONE is not in DONE_SOON.
        if text.startswith(marker) and not is_cut_word:
            return marker
    return None


def instructions(role: Role, meanings: dict[str, str]) -> str:
    """The text of `{{ markers }}`. No line of it begins with a marker, in case it is echoed."""
    if not role.markers:
        return ""
    where = "Begin your reply" if role.match == "start" else "Begin one line of your final reply"
    lines = [f"{where} with exactly one of these markers, written just as it is here:"]
    lines += [f"- {m}: {meanings[m]}" if m in meanings else f"- {m}" for m in role.markers]
    return "\n".join([*lines, "Put what you have to say after the marker."])
