"""Template functions that read the project's files, its tasks and its boards."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from looppool import TemplateError, hookimpl, read_text

_FILE_BYTES = 8 * 2**20


@hookimpl
def looppool_template_functions(cwd: Path) -> dict[str, Callable[..., Any]]:
    reader = ProjectReader(cwd)
    return {
        "read": reader.read,
        "exists": reader.exists,
        "read_task": reader.read_task,
        "read_tasks": reader.read_tasks,
        "read_board": reader.read_board,
        "loose_ends": reader.loose_ends,
    }


class ProjectReader:
    """Reads for templates, and never outside the project, even by way of a link."""

    def __init__(self, project: Path) -> None:
        self._project = Path(os.path.realpath(project))

    def read(self, path: str) -> str:
        """Return the text of a file in the project."""
        if (inside := self._inside(path)) is None:
            raise TemplateError(f"{path!r} is not a path inside the project (only those are read)")
        if not os.path.isfile(self._project / inside):
            raise TemplateError(f"there is no file {path!r} (paths start at {self._project})")
        try:
            return read_text(self._project / inside, _FILE_BYTES)
        except OSError as error:
            raise TemplateError(f"{path!r} cannot be read: {error.strerror}") from None

    def exists(self, path: str | None) -> bool:
        """True if the project has that file."""
        return self._file(path) is not None

    def read_task(self, path: str | None) -> dict[str, Any]:
        """Return a task's `path`, whether it `exists`, and the fields that `parse_task` reads."""
        from looppool import parse_task

        file = self._file(path)
        fields = parse_task(self.read(file), file) if file else parse_task("")
        return {"path": file or path, "exists": file is not None, **fields}

    def read_tasks(self, paths: Iterable[str]) -> list[dict[str, Any]]:
        """Call `read_task` for each of several paths."""
        if isinstance(paths, str):
            paths = [paths]
        return [self.read_task(path) for path in paths]

    def read_board(self, path: str | None) -> list[str]:
        """List the existing task files that a board mentions, in the order of mention."""
        from looppool.builtin.tasks.mentions import mentioned_tasks, task_files

        if (board := self._file(path)) is None:
            return []
        paths = mentioned_tasks(self.read(board), board, task_files(board, self._project))
        files = (self._file(mention) for mention in dict.fromkeys(paths))
        return list(dict.fromkeys(file for file in files if file and file != board))

    def loose_ends(self, path: str | None) -> list[str]:
        """List the lines of a board that stand for open work, and name no existing task file."""
        from looppool.builtin.tasks.board import open_entries
        from looppool.builtin.tasks.mentions import mentioned_tasks, task_files

        if (board := self._file(path)) is None:
            return []
        entries = open_entries(self.read(board), names_tasks=bool(self.read_board(board)))
        files = task_files(board, self._project)
        return [
            entry
            for entry in dict.fromkeys(entries)
            if not any(self.exists(task) for task in mentioned_tasks(entry, board, files))
        ]

    def _file(self, path: str | None) -> str | None:
        """Return a file's path within the project, or None if the project has no such file."""
        inside = self._inside(path)
        return inside if inside and os.path.isfile(self._project / inside) else None

    def _inside(self, path: str | None) -> str | None:
        """Resolve a path relative to the project, giving each file one name. None if outside."""
        if not path or not isinstance(path, str):  # an undefined name raises here
            return None
        try:
            return str(Path(os.path.realpath(self._project / path)).relative_to(self._project))
        except ValueError:
            return None
