"""Every static check of a playbook, together."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from looppool.errors import suggest
from looppool.playbook.checks import matrix, proof, roles, routes, tries, workspace
from looppool.playbook.checks.templates import TemplateChecker
from looppool.playbook.graph import edges
from looppool.rules.context import BUILT_IN_NAMES, YIELDING_NAMES
from looppool.types.extensions import Extensions
from looppool.types.playbook import Playbook
from looppool.types.source import KeyPath, KeyProblem, Place, Problem

_JINJA_WORDS = {"true", "false", "none", "True", "False", "None", "not", "self"}


def check(
    playbook: Playbook,
    extensions: Extensions,
    given: Mapping[str, Any],
    project: Path,
    passed: Collection[str] = (),
) -> list[Problem]:
    """The problems of a playbook and of those that it plays.

    `given` has the user's variables, and `passed` names those that a `playbook` role will set.
    """
    built_in = {*BUILT_IN_NAMES, *extensions.functions} - YIELDING_NAMES
    declared = dict(_declarations(playbook))
    known = {*built_in, *extensions.functions, *declared.values(), *given}
    varying = {*passed, *(name for path, name in declared.items() if path[0] != "vars")}
    values = {
        name: value for name, value in {**playbook.vars, **given}.items() if name not in varying
    }
    templates = TemplateChecker(playbook, known, values, project)
    templates.check()
    errors = [
        *routes.errors(playbook),
        *roles.errors(playbook, extensions),
        *workspace.errors(playbook),
        *proof.errors(playbook),
        *tries.errors(playbook),
        *_naming_errors(declared, built_in),
        *_let_errors(playbook, built_in),
        *matrix.errors(playbook, extensions),
    ]
    warnings = [
        *routes.warnings(playbook),
        *roles.warnings(playbook, extensions),
        *workspace.warnings(playbook, values),
        *proof.warnings(playbook),
        *tries.warnings(playbook),
        *_unmentioned_markers(playbook, templates),
    ]
    place = playbook.source.place
    return [
        *templates.problems,
        *(Problem(place(path), text) for path, text in errors),
        *(Problem(place(path), text, warning=True) for path, text in warnings),
        *_given_problems(playbook, given, {*declared.values()}, templates, built_in),
        *_problems_of_children(playbook, extensions, project),
    ]


def _problems_of_children(
    playbook: Playbook, extensions: Extensions, project: Path
) -> Iterator[Problem]:
    passed = {"task", *(name for role in playbook.roles.values() for name in role.vars)}
    for child in playbook.children.values():
        yield from check(child, extensions, {}, project, passed)


def _declarations(playbook: Playbook) -> Iterator[tuple[KeyPath, str]]:
    """Yield each place that gives a variable a value, with the variable's name."""
    for section in ("vars", "matrix"):
        yield from (((section, name), name) for name in getattr(playbook, section))
    for edge in edges(playbook):
        yield from (((*edge.path, "vars", name), name) for name in edge.entry.vars)


def _naming_errors(declared: dict[KeyPath, str], built_in: set[str]) -> Iterator[KeyProblem]:
    for path, name in declared.items():
        if name in built_in - {"task"}:
            yield path, f"variable {name!r} has a built-in name (rename it)"
        elif not name.isidentifier():
            yield path, f"a template could not name {name!r} (use letters, digits and _)"


def _let_errors(playbook: Playbook, built_in: set[str]) -> Iterator[KeyProblem]:
    for role in playbook.roles.values():
        for name in role.let:
            path = ("roles", role.name, "let", name)
            if name in built_in | _JINJA_WORDS:
                yield path, f"`let` cannot take the built-in name {name!r} (rename it)"
            else:
                yield from _naming_errors({path: name}, built_in)


def _unmentioned_markers(playbook: Playbook, templates: TemplateChecker) -> Iterator[KeyProblem]:
    for name, role in playbook.roles.items():
        told = templates.prompts[name]
        for marker in role.markers:
            if "markers" not in told.names and not any(marker in text for text in told.texts):
                complaint = (
                    f"the prompt of {name!r} never mentions {marker} (add {{{{ markers }}}})"
                )
                yield ("roles", name, "markers", marker), complaint


def _given_problems(
    playbook: Playbook,
    given: Mapping[str, Any],
    declared: set[str],
    templates: TemplateChecker,
    built_in: set[str],
) -> Iterator[Problem]:
    used = templates.mentions.names
    for name in given.keys() - {"task"}:
        if name in built_in or name in playbook.matrix:
            owner = "the matrix" if name in playbook.matrix else "looppool"
            yield Problem(Place(f"-e {name}"), f"{name} is set by {owner} (leave it out)")
        elif name not in declared | used:
            way_out = suggest(name, playbook.vars.keys() - {"task"})
            yield Problem(Place(f"-e {name}"), f"{playbook.name} has no such variable ({way_out})")
    if given.get("task") and not used & {"task", "message"} and not playbook.children:
        complaint = "a task is given, but no prompt uses it (add {{ task }})"
        yield Problem(playbook.source.place(("roles",)), complaint, warning=True)
