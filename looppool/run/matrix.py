"""The values of a playbook's matrix, and the plays that their combinations are."""

import itertools
import json
import math
import os
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from looppool.errors import TemplateError, UsageError
from looppool.playbook.values import convert
from looppool.pluginmanager.blame import blaming
from looppool.pluginmanager.validation import fits_type
from looppool.run.config import Config
from looppool.system.files import decode, read_text
from looppool.system.globs import matching
from looppool.system.processes import Child, Keepers
from looppool.templates.renderer import Templates, texts_in
from looppool.types.limits import MIB, PLAYS, TASK_FILE_BYTES
from looppool.types.playbook import SHELL, Axis
from looppool.types.source import PlaybookError, Problem
from looppool.types.tasks import Task
from looppool.types.text import shorten, well_formed
from looppool.workspace.git import Git, in_repository, inherited_environment

if TYPE_CHECKING:
    from looppool.tasks.entry import Entry

Plays = dict[str, dict[str, Any]]
"""Each play's id, and its values from the matrix."""

_COMMAND_SECONDS = 600
_COMPLAINT_CHARS = 2000


class Matrix:
    """Reads the files, and runs the commands, that the matrix names, as soon as it is made."""

    def __init__(self, config: Config, vars: Mapping[str, Any]) -> None:
        self._config, self._playbook = config, config.playbook
        self._vars = {"task": "", **vars}
        self._templates = Templates(config.playbook.source)
        self.entries: list[Entry] = []
        """The tasks, finished ones too, of the one name that has tasks."""
        self.is_checklist = False
        self.warnings: list[str] = []
        self.axes: dict[str, list[Any]] = {}
        try:
            for name, axis in self._playbook.matrix.items():
                self._read(name, axis)
        except TemplateError as error:
            raise UsageError(str(error)) from None

    @cached_property
    def plays(self) -> Plays:
        title, axes = self._playbook.name, self.axes
        if not axes:
            return {title: {}}
        if (count := math.prod(map(len, axes.values()))) > PLAYS:
            raise self._error(None, f"the matrix has {count:,} plays (the limit is {PLAYS:,})")
        plays: Plays = {}
        seen: Counter[str] = Counter()
        for combination in itertools.product(*axes.values()):
            label = "-".join(map(_label, combination))
            play_id = f"{title}[{label}]"
            while play_id in plays:
                seen[label] += 1
                play_id = f"{title}[{label}#{seen[label] + 1}]"
            plays[play_id] = dict(zip(axes, combination, strict=True))
        return plays

    def _read(self, name: str, axis: list[Any] | Axis) -> None:
        if isinstance(axis, Axis) and axis.has_tasks:
            # The sort keeps the order of the source among tasks of one priority.
            self.entries = sorted(self._entries(name, axis), key=lambda each: _rank(each.task))
            values = [entry.name for entry in self.entries]
        else:
            values = self._plain_values(name, axis)
        for _, text in texts_in(values):
            if text != well_formed(text):
                raise self._error(name, f"{text!a} is not UTF-8 (rename it, or leave it out)")
        self.axes[name] = values

    def _plain_values(self, name: str, axis: list[Any] | Axis) -> list[Any]:
        way_out = f"give {name} some values"
        if not isinstance(axis, Axis):
            rendered = self._templates.value(axis, self._vars)
            is_list_variable = (
                len(axis) == 1 and isinstance(axis[0], str) and isinstance(rendered[0], list)
            )
            values = rendered[0] if is_list_variable else rendered
            why = "the list is empty"
        elif axis.glob is not None:
            pattern = self._templates.text(axis.glob, self._vars)
            values = _files(pattern, self._config.project)
            why = f"no file that git would keep matches {pattern!r}"
            if axis.tasks:
                way_out = "give a pattern such as tickets/*.md"
        elif axis.run is not None:
            from looppool.tasks.task_list import values_of

            values = values_of(*self._output(name, axis.run))
            why = "its command printed no values"
        else:
            file, values = self._lines(name, axis)
            why = f"{file} has no lines"
        if not values:
            raise self._error(name, f"the matrix is empty: {why} ({way_out})")
        return list(values)

    def _entries(self, name: str, axis: Axis) -> "list[Entry]":
        from looppool.tasks import files, task_list

        if axis.plugin_keys:
            key, written = next(iter(axis.plugin_keys.items()))
            return self._entries_of_plugin(name, key, written)
        if axis.run is not None:
            return task_list.printed_entries(*self._output(name, axis.run))
        if axis.lines is not None:
            file, lines = self._lines(name, axis)
            return task_list.line_entries(lines, file)
        try:
            written = self._templates.value(axis.checklist, self._vars)
            self.is_checklist = convert("checklist", written, bool)
        except ValueError as error:
            raise self._error(name, str(error)) from None
        paths = self._plain_values(name, axis)
        return files.entries_in(paths, self._config.project, is_checklist=self.is_checklist)

    def _entries_of_plugin(self, name: str, key: str, written: Any) -> "list[Entry]":
        from looppool.tasks.entry import Entry

        if key not in self._config.extensions.task_sources:  # a stored playbook is not checked
            raise self._error(name, f"no plugin has the source {key} (load it again)")
        value = self._templates.value(written, self._vars)
        with blaming(self._config.plugins):
            tasks = list(self._config.extensions.task_sources[key](value) or ())
        if not all(isinstance(task, Task) and fits_type(task, Task) and task.id for task in tasks):
            expected = "looppool.Task, each with an id and the documented types"
            raise self._error(name, f"the source {key} must give {expected} (mend its plugin)")
        return [Entry(task, task.id, f"{key}: {task.id}") for task in tasks]

    def _lines(self, name: str, axis: Axis) -> tuple[str, list[str]]:
        """The name of the file under `lines`, and those of its lines that are not blank."""
        file = self._templates.text(axis.lines or "", self._vars)
        project = self._config.project
        try:
            lines = read_text(project / file, TASK_FILE_BYTES).split("\n")
        except OSError as error:
            complaint = f"{file} cannot be read: {error.strerror} (it is relative to {project})"
            raise self._error(name, complaint) from None
        return file, [line.strip() for line in lines if line.strip()]

    def _output(self, name: str, command: str) -> tuple[str, str]:
        """What a command printed, and a name for that. Each line of its stderr is a warning."""
        script = self._templates.command(command, self._vars)
        project = self._config.project
        env = inherited_environment() | {"LOOPPOOL_PROJECT": str(project), **script.env}
        with (
            Keepers() as keepers,
            closing(Child(keepers, [*SHELL, script.text], env, project)) as child,
        ):
            output, problem = _read_to_end(child)
        with blaming(self._config.plugins):
            remarks = self._config.plugins.masker().text(child.stderr).strip()
        if problem:
            complaint = f"the command of matrix.{name} {problem} (mend it, or what it needs)"
            raise self._error(name, f"{complaint}\n{shorten(remarks, _COMPLAINT_CHARS)}".strip())
        self.warnings += (line for line in remarks.splitlines() if line.strip())
        return decode(output).replace("\r\n", "\n"), f"the output of matrix.{name}"

    def _error(self, name: str | None, text: str) -> PlaybookError:
        place = self._playbook.source.place(("matrix", name) if name else ("matrix",))
        return PlaybookError([Problem(place, text)])


def _read_to_end(child: Child) -> tuple[bytes, str | None]:
    """A command's output, and what went wrong with it, if anything did."""
    child.close_input()
    output = bytearray()
    deadline = time.monotonic() + _COMMAND_SECONDS
    while child.exit_code is None:
        if len(output) > TASK_FILE_BYTES:
            return b"", f"printed more than {TASK_FILE_BYTES // MIB} MiB"
        if (seconds := deadline - time.monotonic()) <= 0:
            return b"", f"did not end within {_COMMAND_SECONDS // 60} minutes"
        output += child.read(seconds)
    return bytes(output), f"failed with exit code {child.exit_code}" if child.exit_code else None


def _rank(task: Task) -> float:
    return math.inf if task.priority is None else task.priority


def _label(value: Any) -> str:
    if isinstance(value, dict):
        return "-".join(map(_label, value.values()))
    return " ".join(value.split()) if isinstance(value, str) else json.dumps(value)


def _files(pattern: str, project: Path) -> list[str]:
    """The files that match, apart from those that git ignores, which no worktree would have."""
    found = matching(pattern, project)
    if in_repository(project):
        known = set(Git(project).paths("ls-files", "-zco", "--exclude-standard"))
        found = [path for path in found if Path(path).as_posix() in known]
    return [Path(path).as_posix() for path in found if os.path.isfile(project / path)]
