"""The task files that a board mentions, in whatever form the board is written."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

_PATH = re.compile(r"(?<![\w./-])(?:[\w.-]*+/)*?tasks/[\w./-]+\.md\b")
_NUMBERED = re.compile(r"\d+[-_ ]\D")


def mentioned_tasks(text: str, board: str, project: Path) -> list[str]:
    """Paths that may be tasks, in the order of the text. A task is Markdown in a `tasks` folder."""
    text = unquote(text).replace("\\_", "_").replace("\\", "/")
    beside = os.path.dirname(board)
    found = [
        (path.start(), os.path.join(start, path[0]))
        for path in _PATH.finditer(text)
        for start in ("", beside)
    ]
    for folder in dict.fromkeys(["tasks", os.path.join(os.path.dirname(beside), "tasks")]):
        for file in sorted((project / folder).glob("**/*.md")):
            name = str(file.relative_to(project / folder))
            found += ((at, f"{folder}/{name}") for at in _places(name, text))
    return [path for _, path in sorted(found)]


def _places(name: str, text: str) -> Iterator[int]:
    """Where a task is named: with or without its folder and, if it is numbered, its `.md`."""
    stem = name.removesuffix(".md")
    if stem in text:
        ending = r"(?:\.md)?" if _NUMBERED.match(stem) else r"\.md"
        pattern = rf"(?:(?<=tasks/)|(?<![^\W_]|[./-])){re.escape(stem)}{ending}(?![^\W_]|[-_.]\w)"
        yield from (mention.start() for mention in re.finditer(pattern, text))
