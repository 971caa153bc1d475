"""Which of a project's files a shell script runs."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_LAUNCHERS = {
    "make": MAKEFILES,
    "just": ("justfile", "Justfile"),
    "rake": ("Rakefile",),
    "task": ("Taskfile.yml",),
}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|tsx|deno|ruby|perl|php|source|\.|run")
_WRAPPERS = re.compile(
    r"\w+=.*|env|exec|(.*/)?time|timeout|nice|taskset|hyperfine|npx|uvx?|poetry|[!{]|then|do|if"
    r"|-.*|%\w|\d[\d.,]*[smh]?"
)
"""What may stand before a command's program, with the flags and the numbers that it takes."""


class ShellScript:
    """A command or a script, which is read only well enough to find its programs and paths."""

    def __init__(self, text: str) -> None:
        self.commands: list[list[str]] = list(_commands(text))
        """The words of each simple command, from its program on."""
        self.programs: set[str] = {
            Path(word).name for words in self.commands for word in words[:3] if word[0] != "-"
        }
        """The names that may be programs that it starts."""

    def scripts(
        self, files: Collection[str], read: Callable[[str], str], follows: re.Pattern[str]
    ) -> set[str]:
        """Those of `files` that it runs, and those that these run in turn if `follows` finds them.

        A file such as a `Makefile` is always followed, and so are the scripts in `package.json`.
        """
        found = set(self._named(files))
        pending = [self._package_scripts(read), *map(read, found)]
        while pending:
            for path in set(ShellScript(pending.pop())._named(files)) - found:
                if follows.search(path) or any(path in names for names in _LAUNCHERS.values()):
                    found.add(path)
                    pending.append(read(path))
        return found

    @property
    def runs_package_scripts(self) -> bool:
        """True if it may start a package manager such as npm, which runs `package.json` scripts."""
        return bool(self.programs & _PACKAGE_MANAGERS)

    def _package_scripts(self, read: Callable[[str], str]) -> str:
        if self.runs_package_scripts:
            with suppress(TypeError):
                return "\n".join(package_scripts(read).values())
        return ""

    def _named(self, files: Collection[str]) -> Iterator[str]:
        folder = ""
        for words in self.commands:
            if words[0] == "cd" and words[1:]:
                folder = words[1]
            if "-C" in words[:-1]:
                folder = words[words.index("-C") + 1]
            if launchers := _LAUNCHERS.get(words[0]):
                yield from (os.path.normpath(os.path.join(folder, name)) for name in launchers)
            for word in _run_by(words):
                paths = {os.path.normpath(os.path.join(place, word)) for place in ("", folder)}
                yield from (path for path in paths if path in files)


def package_scripts(read: Callable[[str], str]) -> dict[str, str]:
    """The scripts in `package.json` by their names. A missing or broken file has none."""
    with suppress(ValueError, LookupError, TypeError):
        return {**json.loads(read("package.json"))["scripts"]}
    return {}


def _commands(script: str) -> Iterator[list[str]]:
    for command in re.split(r"[;&|\n()`]+", re.sub(r"\d?>&\d|[\"']", " ", script)):
        words = command.strip().lstrip("@+-").split()
        while words and _WRAPPERS.fullmatch(words[0]):
            del words[0]
        if words:
            yield words


def _run_by(words: list[str]) -> Iterator[str]:
    """The words that may name a script which a command runs, and not a file that it only reads."""
    yield words[0]
    if words[0] == "include" or ("-f" in words and words[0] in _LAUNCHERS):
        yield from words[1:]
    if _INTERPRETER.fullmatch(Path(words[0]).name or "."):
        operands = [word for word in words[1:] if not word.startswith("-")]
        if {"-m", "-n", "--check", "-e"}.isdisjoint(words[1:2]) and operands:
            yield from _run_by(operands)
