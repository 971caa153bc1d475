"""Collecting and scheduling a large backlog. It is timed in this process, with no start-up cost."""

import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

from benchmarks.measuring import Row, medians, ratio, scratch
from looppool import ChangeSize, Ending, Outcome, records
from looppool.pluginmanager.manager import Plugins
from looppool.run.config import Config
from looppool.run.start import start
from looppool.runner.worktree_play import WorktreePlay
from looppool.system.files import remove
from looppool.testing.scratch import environment
from tests.support.project import Project

PLAYBOOK = """
matrix: {task: {glob: "tasks/*", tasks: true}}
workspace: {merge: squash}
roles: {work: {run: "true"}}
"""
Tasks = list[dict[str, object]]


def rows() -> Iterator[Row]:
    for name, write in (("Markdown files", as_files), ("one JSON file", as_json)):
        with ExitStack() as stack:
            few, many = medians(3, *(prepare(stack, count, write) for count in (1000, 10_000)))
        yield ratio(f"Time for each task, at 10,000 in {name}", many, few, "at 1,000", 1.25, "µs")


def prepare(
    stack: ExitStack, count: int, write: Callable[[Project, Tasks], None]
) -> Callable[[], float]:
    """A tenth of the tasks are finished, and each needs up to three of the next hundred."""
    project, _ = stack.enter_context(scratch())
    chance = random.Random(count)
    tasks: Tasks = [
        {
            "id": number,
            "title": f"Task {number}",
            "status": "todo" if number % 10 else "done",
            "priority": chance.choice(["high", "medium", "low"]),
            "needs": [n for n in chance.sample(range(number + 1, number + 101), 3) if n < count],
        }
        for number in range(count)
    ]
    write(project, tasks)
    project.write("p.yml", PLAYBOOK)
    project.commit()
    return partial(seconds_for_each, project, count)


def as_files(project: Project, tasks: Tasks) -> None:
    for task in tasks:
        fields = "".join(f"{key}: {value}\n" for key, value in task.items())
        project.write(f"tasks/{task['id']}.md", f"---\n{fields}---\nDo it, with a test.\n")


def as_json(project: Project, tasks: Tasks) -> None:
    project.write("tasks/all.json", json.dumps({"tasks": tasks}))


def merge_at_once(self: WorktreePlay) -> Ending:
    """This stands for a play's worktree, spawns and merge, which the pool's benchmark measures."""
    self._play.write(records.Verified(commit="1", size=ChangeSize(1)))
    self._play.write(records.Merged(commit="1", into="main"))
    return Ending(Outcome.COMPLETED, "")


def seconds_for_each(project: Project, count: int) -> float:
    with environment(project.env), patch.object(WorktreePlay, "play", merge_at_once):
        config = Config.load("p.yml", project.path, Plugins((), project.path, installed=False))
        began = time.perf_counter()
        result = start(config.with_options({"verbosity": None}, workers=4))
        seconds = time.perf_counter() - began
    assert sum(play.merged for play in result.plays) == count * 0.9
    project.git("clean", "-xdfq")
    remove(project.path / ".git/looppool")
    return seconds / count
