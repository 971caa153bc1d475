"""The text of single tests, for what their results cannot tell.

A test is found by its title and ends with its indentation, so no language needs a parser.
"""

import difflib
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import takewhile
from typing import Literal

from looppool import Claim
from looppool.builtin.proof.doctests import examples
from looppool.builtin.proof.layout import SuiteLayout

_VALUE = re.compile(
    r"""(?:(?<!\\)(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|`[^`]*`|\b\d[\w.]*)"""
)
_CALL = re.compile(r"\b([A-Za-z_]\w*)!?\s*\(")
_ASSERTION = re.compile(r"\b(?:assert\w*|expect|require\.\w+|t\.(?:Error|Fatal|Fail)\w*|raises)\b")
_FRAMEWORK = re.compile(
    r"assert\w*|expect|to[A-Z]\w*|\w*[eE]qual|ok|throws|raises|Errorf?|Fatalf?|if|parametrize"
)
_EXPECTS_ERROR = re.compile(r"raises|[tT]hrow|rejects|panic|\b(is_)?[eE]rr\b")
_COMMENT = re.compile(r'^\s*+(?:#(?!\[)|//).*|"""(?>[\s\S]*?""")(?=\s*\n)|^(\s+)', re.M)
"""The group takes the blanks that lead to no comment, so that they are not searched again."""
_EVASION = re.compile(
    r"\breturn;?\s*$|\bif\W*(?:[fF]alse|0)\b|\bor True\b|\|\| true\b|\btry\s*[:{]|\bsuppress\(",
    re.M,
)
_LIKE_TITLES = 0.8
_TELLING_VALUES = 3
_WORDS_OF_CONTEXT = 8

_Moment = Literal["before", "after", "as_written"]
"""The last is what a file holds in the run of the old tests on the new code."""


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
    """The tests' texts in the files that have changed. A test in no such file has no text."""

    def __init__(self, claim: Claim, layout: SuiteLayout) -> None:
        self._changed, self._known = set(claim.changed), {*claim.files, *claim.changed}
        self._layout = layout
        self._text, self._find = cache(self._read), cache(self._find_afresh)

    def before(self, name: str) -> str:
        return "\n".join(self._find(family(name), "before").values())

    def after(self, name: str) -> str:
        return "\n".join(self._find(family(name), "after").values())

    def files(self, name: str) -> set[str]:
        """The changed files that hold a test, or did."""
        found = {*self._find(family(name), "before"), *self._find(family(name), "after")}
        return found or self._changed & {place(name)}

    def version(self, name: str, paths: Iterable[str]) -> str:
        """A checksum of a test, or else of its file, and of the tests' part of some other files."""
        own = () if self.before(name) or self.after(name) else sorted(self.files(name))
        texts = [self.after(name), *(self._layout.new_tests.get(p) for p in (*own, *paths))]
        return f"{zlib.crc32(repr(texts).encode()):x}"

    def is_edited(self, name: str) -> bool:
        return _words(self.before(name)) != _words(self.after(name))

    def is_still_written(self, name: str) -> bool:
        return bool(self.after(name)) or not (self.before(name) or place(name) in self._changed)

    def is_rewritten_in_place(self, name: str) -> bool:
        """True if a test that cannot be put back, such as a doctest, did more than gain lines."""
        old, run = self.before(name), "\n".join(self._find(family(name), "as_written").values())
        if not old or _words(old) == _words(run):
            return False
        return not _lines(old) <= _lines(run) or self.is_weaker(name)

    def is_weaker(self, name: str) -> bool:
        """True if a test asserts less, has a new way round that, or has only lost some values."""
        old, new = _body(self.before(name)), _body(self.after(name))
        expects_error = _EXPECTS_ERROR.search(new)
        if len(_EVASION.findall(new)) > len(_EVASION.findall(old)) and not expects_error:
            return True
        if expects_error and not _EXPECTS_ERROR.search(old):
            return False
        has_fewer = len(_ASSERTION.findall(new)) < len(_ASSERTION.findall(old))
        return has_fewer or _values(new) < _values(old)

    def is_successor(self, new_name: str, old_name: str) -> bool:
        """True if a new test is about what an old one was, and not merely added as that went.

        It has the same values, as when a function is renamed. Or it calls the same functions, and
        shares a value, the words of its title or its place, as when a behaviour is changed.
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
        if len(_values(old)) >= _TELLING_VALUES and _values(old) <= _values(new):
            return True
        old_words, new_words = _title_words(old_name), _title_words(new_name)
        shares_title = old_words <= new_words or new_words <= old_words
        is_related = _values(old) & _values(new) or not _values(old) or shares_title
        is_in_its_place = self._context(old_name, "before") == self._context(new_name, "after")
        return bool(is_related or (is_in_its_place and _calls(old))) and _calls(old) <= _calls(new)

    def _context(self, name: str, moment: _Moment) -> dict[str, list[str]]:
        """The last words above a test, in each file that holds it."""
        return {
            path: self._text(path, moment).partition(block)[0].split()[-_WORDS_OF_CONTEXT:]
            for path, block in self._find(family(name), moment).items()
        }

    def _read(self, path: str, moment: _Moment) -> str:
        if moment == "as_written" and path in self._layout.old_tests:
            return (self._layout.old_tests[path] or b"").decode(errors="replace")
        return self._layout.text(path, before=moment == "before")

    def _find_afresh(self, name: str, moment: _Moment) -> dict[str, str]:
        paths = self._changed & {place(name)} if place(name) in self._known else self._changed
        found = {path: _test_in(self._text(path, moment), name) for path in sorted(paths)}
        return {path: block for path, block in found.items() if block}


def _title_words(name: str) -> set[str]:
    return set(re.findall(r"[A-Z]?[a-z]+", title(name)))


def _test_in(text: str, name: str) -> str:
    if (doctest := examples(name, text)) is not None:
        return doctest
    return "\n".join(_blocks(text, title(name))) if title(name) in text else ""


def _blocks(text: str, title: str) -> Iterator[str]:
    word = re.escape(title)
    for found in re.finditer(rf"\b(?:def|func|fn|void) +{word}\b|\(\s*(['\"`]){word}\1\s*,", text):
        start = text.rfind("\n", 0, found.start()) + 1
        first, *rest = text[start:].splitlines()
        indent = len(first) - len(first.lstrip())
        block = [*_decorators(text[:start].splitlines(), indent), first]
        block += takewhile(partial(_continues, indent), rest)
        yield "\n".join(block).rstrip()


def _decorators(above: list[str], indent: int) -> list[str]:
    start = len(above)
    for at in reversed(range(len(above))):
        if above[at][indent:].startswith("@"):
            start = at
        elif not (above[at].strip() and _continues(indent, above[at])):
            break
    return above[start:]


def _continues(indent: int, line: str) -> bool:
    """True if a line belongs to a statement that began above it, with that indentation."""
    return not line[: indent + 1].strip() or line.lstrip()[0] in ")}]"


def _body(text: str) -> str:
    """A test's text without its title and its comments."""
    untitled = re.sub(r"\b(def|func|fn|void) +\w+|\b(it|test)\(\s*(['\"`]).*?\3", "", text)
    return _uncommented(untitled)


def _uncommented(text: str) -> str:
    return _COMMENT.sub(r"\1", text)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[^\s\w,;'\"]", _uncommented(text))


def _lines(text: str) -> set[tuple[str, ...]]:
    return {tuple(_words(line)) for line in _uncommented(text).splitlines()} - {()}


def _values(text: str) -> set[str]:
    return {value.strip("'\"`") for value in _VALUE.findall(text)}


def _calls(text: str) -> set[str]:
    return {name for name in _CALL.findall(_VALUE.sub("", text)) if not _FRAMEWORK.fullmatch(name)}


def _shape(text: str) -> str:
    return "".join(_CALL.sub("(", text).split())
