"""The tasks in a project's files, by the kind of each file."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from looppool.system.files import read_text, rewrite_lines
from looppool.tasks import checklist, task_list, whole_file, words
from looppool.tasks.entry import Entry, Unreadable
from looppool.types.limits import TASK_FILE_BYTES
from looppool.types.tasks import Task

_YAML = (".yml", ".yaml")
_OTHER_DATA = (".csv", ".tsv", ".toml", ".xml", ".xlsx")
_YAML_LIST = re.compile(r"^[ \t]*- +(?:id|title):|\A\s*(?:---\n)?- ", re.M)
_OWN_YAML_FIELD = re.compile(r"^(?:id|status|state):", re.M)
_CONVERT = "write them as Markdown or JSON, or give `run` a command that prints them as JSON"


def entries_in(paths: Iterable[str], project: Path, *, is_checklist: bool) -> list[Entry]:
    """Raises `Unreadable`, which names every file that cannot be read."""
    entries, problems = [], []
    for path in sorted(paths, key=lambda path: (words.natural(os.path.splitext(path)[0]), path)):
        try:
            entries += _entries_of(read_text(project / path, TASK_FILE_BYTES), path, is_checklist)
        except OSError as error:
            problems.append(f"{path} cannot be read: {error.strerror} (mend it, or leave it out)")
        except Unreadable as error:
            problems.append(str(error))
    if problems:
        raise Unreadable("\n".join(problems))
    files_with = defaultdict(set)
    for entry in entries:
        files_with[entry.name].add(entry.task.path)
    for entry in entries:
        if len(files_with[entry.name]) > 1:  # each of spec-kit's lists has a T001
            entry.name = f"{entry.task.path}:{entry.name}"
    return entries


def _entries_of(text: str, path: str, is_checklist: bool) -> list[Entry]:
    suffix = os.path.splitext(path)[1].lower()
    if suffix in task_list.JSON_LINES or (suffix == ".json" and text.strip()):
        return task_list.entries_of(text, path, path)
    if suffix in (".json", *_OTHER_DATA) or "\0" in text:
        raise Unreadable(f"{path}: no tasks can be read from this file ({_CONVERT})")
    if is_checklist:
        if not (entries := checklist.entries_of(text, path)):
            raise Unreadable(f"{path} has no boxes (write each task as `- [ ] Do this`)")
        return entries
    if suffix in _YAML and _YAML_LIST.search(text) and not _OWN_YAML_FIELD.search(text):
        raise Unreadable(f"{path}: a list of tasks in YAML is not read ({_CONVERT})")
    return [whole_file.entry_of(text, path, is_yaml=suffix in _YAML)]


def mark_done(task: Task, project: Path, done: str, *, is_checklist: bool) -> bool:
    """Set a task's own status or box, and change no other byte. False if it has neither.

    Raises `Unreadable` if it has one, and that cannot be set.
    """
    path = task.path or ""
    try:
        entries = _entries_of(read_text(project / path, TASK_FILE_BYTES), path, is_checklist)
        if not (entry := next((each for each in entries if each.task.id == task.id), None)):
            raise Unreadable(f"{path} no longer has it")
        if words.is_deferred(entry.task.status):
            raise Unreadable("it has been deferred meanwhile")
        if entry.marked and not words.is_finished(entry.task.status):
            if (text := entry.marked(done)) is None:
                raise Unreadable(f"{path} has no one status to set")
            rewrite_lines(project / path, text)
    except UnicodeError:
        raise Unreadable(f"{path} would not keep its encoding") from None
    return entry.marked is not None
