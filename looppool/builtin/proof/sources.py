"""The text of single tests, for what their results cannot tell.

A test is found by its title and ends with its indentation, so no language needs a parser.
"""

import difflib
import re
import zlib
from collections.abc import Iterator
from functools import cache

from looppool import Claim
from looppool.builtin.proof.layout import Layout

_VALUE = re.compile(r"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`|\b\d[\w.]*)""")
_CALL = re.compile(r"\b([A-Za-z_]\w*)!?\s*\(")
_ASSERTION = re.compile(r"\b(?:assert\w*|expect|require\.\w+|t\.(?:Error|Fatal|Fail)\w*|raises)\b")
_FRAMEWORK = re.compile(
    r"assert\w*|expect|to[A-Z]\w*|\w*[eE]qual|ok|throws|raises|Errorf?|Fatalf?|if"
)
_EXPECTS_ERROR = re.compile(r"raises|[tT]hrow|rejects|panic|\b(is_)?[eE]rr\b")
_COMMENT = re.compile(r'^\s*(#(?!\[)|//).*|"""[\s\S]*?"""(?=\s*\n)', re.M)
_LIKE_TITLES = 0.8


def family(name: str) -> str:
    """A test's name without its case, as in `test_a[1-2]`."""
    place, colons, rest = name.partition("::")
    return place + colons + (rest.partition("[")[0] if rest.endswith("]") else rest)


def title(name: str) -> str:
    return family(name).rpartition("::")[2]


def place(name: str) -> str:
    """The file or the package that a test is in."""
    return name.partition("::")[0]


class Sources:
    """It knows only the files that have changed. A test that is in none of them has no text."""

    def __init__(self, claim: Claim, layout: Layout) -> None:
        self._changed, self._known = set(claim.changed), {*claim.files, *claim.changed}
        self._text, self._find = cache(layout.text), cache(self._find_afresh)

    def before(self, name: str) -> str:
        return "\n".join(self._find(family(name), True).values())

    def after(self, name: str) -> str:
        return "\n".join(self._find(family(name), False).values())

    def files(self, name: str) -> set[str]:
        """The changed files that hold a test, or did."""
        found = {*self._find(family(name), True), *self._find(family(name), False)}
        return found or self._changed & {place(name)}

    def version(self, name: str) -> str:
        return f"{zlib.crc32(self.after(name).encode()):x}"

    def is_edited(self, name: str) -> bool:
        return _words(self.before(name)) != _words(self.after(name))

    def is_still_written(self, name: str) -> bool:
        return bool(self.after(name)) or not (self.before(name) or place(name) in self._changed)

    def could_skip(self, name: str) -> bool:
        """True if a test's file had a way to skip at the start."""
        text = self._text(place(name), before=True) if place(name) in self._known else ""
        return bool(re.search(r"(?i)skip|xfail|todo|#\[ignore", text or self.before(name)))

    def is_weaker(self, name: str) -> bool:
        """True if a test now asserts less, or has only lost some of the values that it expected."""
        old, new = _body(self.before(name)), _body(self.after(name))
        if _EXPECTS_ERROR.search(new) and not _EXPECTS_ERROR.search(old):
            return False
        has_fewer = len(_ASSERTION.findall(new)) < len(_ASSERTION.findall(old))
        return has_fewer or _values(new) < _values(old)

    def is_successor(self, new_name: str, old_name: str) -> bool:
        """True if a new test is about what an old one was, and not merely added as that went.

        It has the same values, as when a function is renamed. Or it calls the same functions, and
        shares a value or the words of its title, as when a behaviour is changed.
        """
        if title(new_name) == title(old_name):
            return True
        old, new = _body(self.before(old_name)), _body(self.after(new_name))
        if not (old and new):  # a title that is made from a table stands in no file
            likeness = difflib.SequenceMatcher(None, title(old_name), title(new_name)).ratio()
            return (
                not (old or new) and place(new_name) == place(old_name) and likeness >= _LIKE_TITLES
            )
        if _values(old) == _values(new) and (_values(old) or _shape(old) == _shape(new)):
            return True
        words = sorted(
            (set(re.findall(r"[A-Z]?[a-z]+", title(n))) for n in (old_name, new_name)), key=len
        )
        is_related = _values(old) & _values(new) or not _values(old) or words[0] <= words[1]
        return bool(is_related) and _calls(old) <= _calls(new)

    def _find_afresh(self, name: str, before: bool) -> dict[str, str]:
        paths = self._changed & {place(name)} if place(name) in self._known else self._changed
        word = title(name)
        bare = word.rpartition(".")[2] if re.fullmatch(r"[\w.]+", word) else word  # a doctest
        texts = ((path, self._text(path, before=before)) for path in sorted(paths))
        found = {path: "\n".join(_blocks(text, word, bare)) for path, text in texts if bare in text}
        return {path: block for path, block in found.items() if block}


def _blocks(text: str, title: str, bare: str) -> Iterator[str]:
    defined, quoted = (
        rf"\b(?:def|func|fn|void) +{re.escape(bare)}\b",
        rf"\(\s*(['\"`]){re.escape(title)}\1\s*,",
    )
    for found in re.finditer(f"{defined}|{quoted}", text):
        first, *rest = text[text.rfind("\n", 0, found.start()) + 1 :].splitlines()
        indent, block = len(first) - len(first.lstrip()), [first]
        for line in rest:
            if line[: indent + 1].strip() and line.lstrip()[0] not in ")}]":
                break
            block.append(line)
        yield "\n".join(block).rstrip()


def _body(text: str) -> str:
    """A test's text without its title and its comments."""
    untitled = re.sub(r"\b(def|func|fn|void) +\w+|\b(it|test)\(\s*(['\"`]).*?\3", "", text)
    return _COMMENT.sub("", untitled)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[^\s\w,;'\"]", _COMMENT.sub("", text))


def _values(text: str) -> set[str]:
    return {value.strip("'\"`") for value in _VALUE.findall(text)}


def _calls(text: str) -> set[str]:
    return {name for name in _CALL.findall(_VALUE.sub("", text)) if not _FRAMEWORK.fullmatch(name)}


def _shape(text: str) -> str:
    return "".join(_CALL.sub("(", text).split())
