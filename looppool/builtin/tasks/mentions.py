"""The task files that a kanban board mentions."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

_PATH = re.compile(r"(?<![\w./-])(?>(?:[\w.-]*+/)*?tasks/)[\w./-]+\.md\b")
_NUMBERED = re.compile(r"\d+[-_ ]\D")


def task_files(board: str, project: Path) -> list[tuple[str, str]]:
    """List the folder and the name of each task that a board may mention without its folder."""
    folders = ["tasks", os.path.join(os.path.dirname(os.path.dirname(board)), "tasks")]
    return [
        (folder, str(file.relative_to(project / folder)))
        for folder in dict.fromkeys(folders)
        for file in (project / folder).glob("**/*.md")
    ]


def mentioned_tasks(text: str, board: str, files: list[tuple[str, str]]) -> list[str]:
    """List the paths that may be tasks, in text order. A task is Markdown in a `tasks` folder."""
    text = unquote(text).replace("\\_", "_").replace("\\", "/")
    beside = os.path.dirname(board)
    found = [
        (path.start(), os.path.join(start, path[0]))
        for path in _PATH.finditer(text)
        for start in ("", beside)
    ]
    found += ((at, f"{folder}/{name}") for folder, name in files for at in _places(name, text))
    return [path for _, path in sorted(found)]


def _places(name: str, text: str) -> Iterator[int]:
    """Yield each offset that names a task. Its folder is optional, as is `.md` if numbered."""
    stem = name.removesuffix(".md")
    if stem in text:
        ending = r"(?:\.md)?" if _NUMBERED.match(stem) else r"\.md"
        pattern = rf"(?:(?<=tasks/)|(?<![^\W_]|[./-])){re.escape(stem)}{ending}(?![^\W_]|[-_.]\w)"
        yield from (mention.start() for mention in re.finditer(pattern, text))
