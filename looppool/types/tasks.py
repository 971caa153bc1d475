"""A task, and the tasks of a run."""

from collections import Counter
from typing import Literal

from msgspec import Struct

DEFERRED, ON_BRANCH, REOPENED = "deferred", "on branch", "reopened"
"""Reasons for which a task that is not finished cannot be played."""


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One piece of work from a backlog."""

    id: str
    """The name by which other tasks and commit trailers refer to it."""
    title: str = ""
    """One line, which becomes the subject of its commit."""
    text: str = ""
    """All that an agent needs to be told of it."""
    needs: tuple[str, ...] = ()
    """The tasks that must be finished first, each by its id, its path or its file's stem."""
    path: str | None = None
    """The file that holds it, from the project's folder."""
    status: str | None = None
    """A word such as `todo`, `done` or `deferred`. With none, the task is open."""
    priority: float | None = None
    """The lowest number is played first, and a task with none last."""


class TaskText(str):
    """A task as templates see it: the text that names it, which also has its fields."""

    @classmethod
    def of(cls, name: str, task: Task) -> "TaskText":
        text = cls(name)
        vars(text).update(
            id=task.id, title=task.title, text=task.text, needs=list(task.needs), path=task.path
        )
        return text


class Backlog(Struct, frozen=True, kw_only=True):
    """The tasks of a run. Each goes by its name, which is its value in the matrix."""

    variable: str
    """The name under `matrix` that has the tasks."""
    form: Literal["files", "checklist", "other"]
    """How the tasks were read. Only in the first two can a merge mark a task as done."""
    tasks: dict[str, Task]
    """The tasks that are not finished, whether the run plays them or not."""
    needs: dict[str, tuple[str, ...]] = {}
    """For each task, the others that must be merged before it starts."""
    held: dict[str, str] = {}
    """For each task that cannot be played, the reason, such as `deferred`."""
    finished: int = 0
    """How many tasks were left out as finished."""
    done: str = "done"
    """The status that these files give to a finished task."""
    is_shared: bool = False
    """True if each task has several plays, so that no single merge finishes it."""

    def left_out(self) -> str:
        """Say how many tasks have no play, and why."""
        kinds = (
            "with a branch" if why.startswith(ON_BRANCH) else why for why in self.held.values()
        )
        counts = {"finished": self.finished, **Counter(kinds)}
        return f"left out: {', '.join(f'{count:,} {why}' for why, count in counts.items())}"
