"""Splitting a shell script into its simple commands, with each word left as it was typed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""#.*|\\\n|(?P<separator>\|\||[\n;|]|&(?!>)|(?<!=)\()"""
    r"""|(?P<word>(?:\\.|'[^']*'|"(?:\\[\s\S]|[^"\\])*"|[<>][&|]?|&>|[^\s;&|()'"\\])+)"""
)
_KEYWORD = re.compile(r"if|then|elif|else|while|until|do|exec|[!{]")
_ASSIGNMENT = re.compile(r"\w+=.+", re.S)


class SimpleCommand(NamedTuple):
    assignments: list[str]
    words: list[str]
    """The program, its arguments and its redirections. This is never empty."""
    is_piped: bool
    """True if it reads the output of the command before it."""


def simple_commands(script: str) -> Iterator[SimpleCommand]:
    """Yield a script's commands, as far as they can safely be told.

    The search stops at a here-document, `case`, `[[` or nested quotes, where it could mistake
    plain text for a command.
    """
    command = SimpleCommand([], [], False)
    for token in _TOKEN.finditer(script):
        if token["separator"]:
            if command.words:
                yield command
            command = SimpleCommand([], [], token["separator"] == "|")
        elif word := token["word"]:
            if "<<" in word or word in ("case", "[[") or word.count("$(") > word.count(")"):
                break
            if not command.words and _ASSIGNMENT.fullmatch(word):
                command.assignments.append(word)
            elif command.words or not _KEYWORD.fullmatch(word):
                command.words.append(word)
    if command.words:
        yield command
