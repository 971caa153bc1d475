"""Template functions that read the project's files, its tasks and its boards."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from looppool import hookimpl
from looppool.builtin.tasks.reader import Reader


@hookimpl
def looppool_template_functions(cwd: Path) -> dict[str, Callable[..., Any]]:
    reader = Reader(cwd)
    return {
        "read": reader.read,
        "exists": reader.exists,
        "read_task": reader.read_task,
        "read_tasks": reader.read_tasks,
        "read_board": reader.read_board,
    }
