"""Reading all of a playbook's files into one `Source`, which can be played without them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import meta, nodes
from msgspec.structs import replace

from looppool.errors import TemplateError, UsageError
from looppool.playbook.discovery import locate
from looppool.playbook.extends import overlay, parse_setting
from looppool.playbook.yaml import mapping, read_yaml
from looppool.system.files import read_text
from looppool.templates.environment import TemplateEnvironment, beside
from looppool.templates.renderer import Templates, is_template, texts_in
from looppool.types.limits import NESTED_ROLES, PLAYBOOK_DEPTH
from looppool.types.source import Place, PlaybookError, Problem, Source

INCLUDES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)


class NotAPlaybook(PlaybookError):
    """The file is a test of a playbook."""


def gather(
    playbook: str | Source,
    folder: Path,
    problems: list[Problem],
    sets: Sequence[str] = (),
    given: Mapping[str, Any] | None = None,
) -> Source:
    """Read a playbook by path or name, or take up a stored one, and apply `--set` to it."""
    is_changed = isinstance(playbook, str) or bool(sets)
    if isinstance(playbook, str):
        playbook = read_extended(locate(playbook, folder), problems)
    variants = [
        (values, gather(variant, folder, problems, sets, {**(given or {}), **values}))
        for values, variant in playbook.variants
    ]
    for setting in sets:
        playbook = overlay(playbook, parse_setting(setting, str(folder), problems), problems)
    gatherer = _Gatherer(playbook, problems, given or {}, (), {})
    source = gatherer.gather()
    if is_changed and gatherer.nested_roles > NESTED_ROLES:
        complaint = (
            f"its `playbook` roles lead to {gatherer.nested_roles:,} roles, and the limit is "
            f"{NESTED_ROLES:,} (nest less, or let several routes share one `playbook` role)"
        )
        raise PlaybookError([*problems, Problem(source.place(("roles",)), complaint)])
    return replace(source, variants=variants)


def required_plugins(source: Source) -> Iterator[tuple[str, Place]]:
    """The names and paths under `plugins`, in a playbook and in those that it plays."""
    for member in source.family():
        for path, name in texts_in(member.data.get("plugins"), ("plugins",)):
            place = member.place(path)
            yield (beside(place.file, name) if name.endswith(".py") else name), place


def included_path(node: nodes.Node) -> str | None:
    """The file that one of the `INCLUDES` names, or None if that is not a fixed text."""
    path = getattr(node, "template", None)
    return path.value if isinstance(path, nodes.Const) and isinstance(path.value, str) else None


def read_extended(file: str, problems: list[Problem], chain: tuple[str, ...] = ()) -> Source:
    """Read a file, and lay it over the one that it extends. `chain` has those that extend it."""
    source = read_yaml(file, problems)
    if not isinstance(source.data, dict):
        complaint = "a playbook is a mapping with `roles` (`looppool init` writes one)"
        raise PlaybookError([Problem(Place(file, 1), complaint)])
    if not chain and source.data.keys() & {"cases", "roles", "extends"} == {"cases"}:
        complaint = "this is a test of a playbook, not a playbook (run it with `looppool test`)"
        raise NotAPlaybook([Problem(source.place(("cases",)), complaint)])
    if (reference := source.data.pop("extends", None)) is None:
        return source
    chain = (*chain, file)
    try:
        base_file = _locate_next(str(reference), file, chain)
    except UsageError as error:
        raise PlaybookError([*problems, Problem(source.place(("extends",)), str(error))]) from None
    return replace(overlay(read_extended(base_file, problems, chain), source, problems), file=file)


def _locate_next(reference: str, written_in: str, chain: tuple[str, ...]) -> str:
    file = locate(reference, os.path.dirname(written_in))
    names = " -> ".join(os.path.basename(link) for link in (*chain, file))
    if os.path.realpath(file) in map(os.path.realpath, chain):
        raise UsageError(f"recursion: {names} (a playbook cannot lead back to itself)")
    if len(chain) >= PLAYBOOK_DEPTH:
        raise UsageError(f"more than {PLAYBOOK_DEPTH} playbooks deep: {names} (flatten them)")
    return file


class _Gatherer:
    """Makes the paths in roles absolute, and reads what they name unless it is stored already."""

    def __init__(
        self,
        source: Source,
        problems: list[Problem],
        given: Mapping[str, Any],
        chain: tuple[str, ...],
        gathered: dict[tuple[str, int], "_Gatherer"],
    ) -> None:
        """`gathered` has the playbooks that were read already, by their file and their depth."""
        self.gathered = gathered
        self.nested_roles = 0
        self.source = replace(source, templates={}, children={})
        self.stored = source
        self.problems = problems
        self.chain = (*chain, source.file)
        self.matrix = mapping(source.data.get("matrix"))
        # Until the plays are collected, the first value of a list stands for them all.
        first = {
            name: axis[0]
            for name, axis in self.matrix.items()
            if isinstance(axis, list) and axis and not is_template(str(axis[0]))
        }
        self.vars = {**mapping(source.data.get("vars")), **first, **given}

    def gather(self) -> Source:
        data = self.source.data
        if isinstance(roles := data.get("roles"), dict):
            roles = {name: self._role(name, keys) for name, keys in roles.items()}
            self.source.data = data | {"roles": roles}
        for path, text in texts_in(data):
            if path[0] in ("roles", "defaults", "start", "workspace") and "schema" not in path[:3]:
                self._includes(text, self.source.place(path))
        return self.source

    def _role(self, name: str, keys: Any) -> Any:
        for key, fetch in (("template", self._template), ("playbook", self._playbook)):
            if isinstance(keys, dict) and isinstance(path := keys.get(key), str):
                place = self.source.place(("roles", name, key))
                try:
                    keys = keys | {key: fetch(self._rendered(path), place)}
                except PlaybookError as error:
                    self.problems += error.problems
                except UsageError as error:
                    self.problems.append(Problem(place, str(error)))
                except TemplateError as error:
                    complaint = f"{error.__cause__} (a path is read first, so give it under `vars`)"
                    self.problems.append(Problem(place, complaint))
        return keys

    def _rendered(self, path: str) -> str:
        """Render a path, and note in `path_names` the names of the matrix that it depends on."""
        if not is_template(path):
            return path
        templates = Templates(self.source)
        rendered = templates.text(path, self.vars)
        used = meta.find_undeclared_variables(templates.for_text.parse(path)) & self.matrix.keys()
        self.source.path_names = tuple(sorted({*self.source.path_names, *used}))
        return rendered

    def _playbook(self, reference: str, place: Place) -> str:
        stored = self.stored.children.get(reference)
        file = stored.file if stored else _locate_next(reference, place.file, self.chain)
        key = (file, len(self.chain))
        if key not in self.gathered:
            source = stored or read_extended(file, self.problems)
            self.gathered[key] = _Gatherer(source, self.problems, {}, self.chain, self.gathered)
            self.gathered[key].gather()
        child = self.gathered[key]
        self.source.children[file] = child.source
        self.nested_roles += len(mapping(child.source.data.get("roles"))) + child.nested_roles
        return file

    def _template(self, path: str, place: Place) -> str:
        file = beside(place.file, path)
        if file not in self.source.templates:
            stored = self.stored.templates.get(file)
            try:
                text = read_text(file) if stored is None else stored
            except OSError as error:
                way_out = f"paths are relative to {os.path.basename(place.file)}"
                complaint = f"template {path!r} cannot be read: {error.strerror} ({way_out})"
                self.problems.append(Problem(place, complaint))
            else:
                self.source.templates[file] = text
                self._includes(text, Place(file, 1, 1))
        return file

    def _includes(self, text: str, place: Place) -> None:
        if "{%" not in text or not any(word in text for word in ("include", "import", "extends")):
            return
        with suppress(jinja2.TemplateSyntaxError, RecursionError):  # the checks report these
            for node in TemplateEnvironment({}).parse(text).find_all(INCLUDES):
                if (path := included_path(node)) is not None:
                    self._template(path, place.within(node.lineno))
                else:
                    complaint = "the file's name is not fixed (write it as a quoted path)"
                    self.problems.append(Problem(place.within(node.lineno), complaint))
