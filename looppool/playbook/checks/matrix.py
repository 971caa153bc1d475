"""Checks of where a matrix takes its values from."""

from collections.abc import Iterator

from looppool.errors import suggest
from looppool.playbook.values import fields_of
from looppool.types.extensions import Extensions
from looppool.types.playbook import SOURCES, Axis, AxisKeys, Playbook
from looppool.types.source import KeyProblem


def errors(playbook: Playbook, extensions: Extensions) -> Iterator[KeyProblem]:
    for name, axis in playbook.matrix.items():
        if not isinstance(axis, Axis):
            continue
        path = ("matrix", name)
        added = extensions.task_sources.keys()
        sources = [*(key for key in SOURCES if getattr(axis, key) is not None), *axis.plugin_keys]
        if unknown := sorted(axis.plugin_keys.keys() - added):
            way_out = suggest(unknown[0], [*fields_of(AxisKeys), *added])
            yield (*path, unknown[0]), f"unknown key {unknown[0]!r} ({way_out})"
        elif len(sources) != 1:
            yield path, f"matrix.{name} needs one source (give glob, lines or run)"
        elif axis.checklist and not (axis.tasks and axis.glob):
            way_out = "add glob, and tasks: true"
            yield (*path, "checklist"), f"checklist reads tasks from files ({way_out})"
        elif axis.has_tasks and name != (first := playbook.task_variable):
            yield path, f"matrix.{first} has tasks already (only one name can have them)"
