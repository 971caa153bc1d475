"""Values in a `run` command.

A value never enters the script's text: quoting it would be wrong inside double quotes. It
travels in an environment variable, and `${V+"$V"}` takes its place, which is one literal word
whether bare or in double quotes. So the scanner below need only find single quotes and
here-documents, and if it misreads a script the result is a wrong string, not a command.
"""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from looppool.types.limits import KIB, SHELL_VALUE_BYTES

_TOKEN = os.urandom(8).hex()
_EDGE = f"\0{_TOKEN}\0"
"""This stands on both sides of each value in a rendered command. No value can guess it."""
_SLOT = "\0"
_HERE_DOCUMENT = re.compile(r"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\\0])+)""")
_CASE = re.compile(r"case\s+\S+\s+in\s")
_CLOSERS = {"(": ")", "$(": ")", "((": ")", "case": "esac"}
_FORMS = {"'": "'${%s+\"$%s\"}'", "<<": "${%s}"}
"""What takes a value's place in single quotes, and in a here-document. `%s` is its variable."""
_BARE_FORM = '${%s+"$%s"}'


class Unquoted(str):
    """The `unquoted` filter: a value that is to be read as shell syntax."""


class ShellValueError(ValueError):
    """A value cannot reach the command as it stands."""


@dataclass(frozen=True)
class BoundScript:
    """A script, and the variables that carry its values."""

    text: str
    env: dict[str, str]
    display: str
    """The command with its values written in, for people to read."""


def mark(value: str) -> str:
    return _EDGE + value.replace(_EDGE, "") + _EDGE


def bind(marked: str) -> BoundScript:
    """Build a script and its variables from a rendered command whose values `mark` delimited."""
    pieces = marked.split(_EDGE)
    literals, values = pieces[::2], pieces[1::2]
    if any("\0" in piece for piece in pieces):
        raise ShellValueError("a NUL character cannot be passed to a command (use a file)")
    if any(len(value.encode(errors="replace")) > SHELL_VALUE_BYTES for value in values):
        raise ShellValueError(
            f"a value over {SHELL_VALUE_BYTES // KIB} KiB cannot be passed to a command "
            "(use `| shorten`, or a file)"
        )
    env = {f"LOOPPOOL_VALUE_{number}": value for number, value in enumerate(values, 1)}
    slots = _Scanner(_SLOT.join(literals)).scan() if values else []
    script = literals[:1]
    for name, (quoting, is_joined), literal in zip(env, slots, literals[1:], strict=True):
        if is_joined:
            script[-1] = f"{script[-1][:-1]}\\{script[-1][-1]}"
        script.append(_FORMS.get(quoting, _BARE_FORM).replace("%s", name) + literal)
    return BoundScript("".join(script), env, "".join(pieces))


class _Slot(NamedTuple):
    quoting: str
    is_joined: bool
    """True if a `$` or a backslash comes just before the slot, and so has to be escaped."""


class _Scanner:
    """Finds how each slot, which is the place of a value in a script, is quoted."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.slots: list[_Slot] = []
        self.open: list[str] = []
        """The quotes, brackets, comment or `case` that the scanner is inside, innermost last."""
        self.sums = 0
        """How many of the open brackets begin arithmetic."""
        self.documents: list[re.Match[str]] = []
        """The here-documents whose bodies begin after this line."""

    def scan(self, inside: str = "") -> list[_Slot]:
        self.open = [inside]
        while self.at < len(self.text):
            self._step(self.open[-1], self.text[self.at])
        return self.slots

    def _step(self, inside: str, char: str) -> None:
        self.at += 1
        if char == _SLOT:
            self._slot(inside)
        elif inside == "'":
            if char == "'":
                self.open.pop()
        elif inside == "#":
            if char == "\n":
                self.open.pop()
                self.at -= 1  # the line's end is read again, since a here-document may follow
        elif char in "$\\" and self._skip(_SLOT):
            self._slot(inside, is_joined=True)
        elif char == "\\" or self.text.startswith("$$", self.at - 1):
            self.at += 1
        elif char == "$" and self._skip("(("):
            self._open_sum()
        elif char == "$" and self._skip("("):
            self.open.append("$(")
        elif char == inside and char in '"`':
            self.open.pop()
        elif char == "`":
            self.open.append(char)
        elif inside not in ('"', "<<"):
            self._step_unquoted(inside, char)

    def _step_unquoted(self, inside: str, char: str) -> None:
        starts_word = self.at == 1 or self.text[self.at - 2] in " \t\n;&|("
        if char == "(" and self._skip("("):
            self._open_sum()
        elif char in "'\"(" or (char == "#" and starts_word):
            self.open.append(char)
        elif starts_word and _CASE.match(self.text, self.at - 1):  # its patterns end in a lone )
            self.open.append("case")
        elif inside in _CLOSERS and self.text.startswith(_CLOSERS[inside], self.at - 1):
            if self.open.pop() == "((":
                self.sums -= 1
        elif char == "<" and not self.sums and not self._skip("<<"):
            if document := _HERE_DOCUMENT.match(self.text, self.at - 1):
                self.documents.append(document)
                self.at = document.end()
        elif char == "\n":
            for document in self.documents:
                self._read_document(*document.groups())
            self.documents.clear()

    def _open_sum(self) -> None:
        self.open += ["((", "("]
        self.sums += 1

    def _skip(self, expected: str) -> bool:
        found = self.text.startswith(expected, self.at)
        if found:
            self.at += len(expected)
        return found

    def _slot(self, inside: str, *, is_joined: bool = False) -> None:
        if self.sums:
            raise ShellValueError(
                "a value inside shell arithmetic would be evaluated "
                "(do the sum in Jinja, or write `| int | unquoted`)"
            )
        self.slots.append(_Slot(inside, is_joined))

    def _read_document(self, dash: str, word: str) -> None:
        delimiter = re.sub(r"""['"\\]""", "", word)
        indent = r"\t*" if dash else ""
        end = re.compile(rf"^{indent}{re.escape(delimiter)}$", re.M).search(self.text, self.at)
        body = self.text[self.at : end.start() if end else None]
        self.at = end.end() + 1 if end else len(self.text)
        if _SLOT in body and delimiter != word:
            raise ShellValueError(
                f"a value cannot reach a quoted here-document (write <<{delimiter} without quotes)"
            )
        self.slots += _Scanner(body).scan("<<")
