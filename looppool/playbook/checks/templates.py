"""Static checks of every template in a playbook: syntax, names, filters and shell quoting."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jinja2
from jinja2 import meta, nodes

from looppool.errors import suggest
from looppool.playbook.checks.commands import command_problems
from looppool.playbook.graph import Edge, edges
from looppool.playbook.loader import INCLUDES, included_path
from looppool.rules.context import YIELDING_NAMES
from looppool.templates.environment import beside
from looppool.templates.renderer import Templates, bare, is_template, texts_in
from looppool.types.outcomes import Spent
from looppool.types.playbook import Axis, Playbook, Role
from looppool.types.source import KeyPath, Place, Problem
from looppool.types.spawns import RoleReply

Form = Literal["text", "expression", "shell"]

_CHANGES_FIELDS = ("diff", "files", "known")
_WORKSPACE_KEYS: dict[tuple[str, ...], Form] = {
    ("setup", "verify", "publish"): "shell",
    ("copy", "branch", "commit"): "text",
}
_REPLY_ROUTES = ("markers", "next", "pass", "fail")


@dataclass
class Mentions:
    """The names and the texts of a template, together with those of the files that it includes."""

    names: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)

    def add(self, other: "Mentions") -> None:
        self.names |= other.names
        self.texts |= other.texts


def _unreadable() -> Mentions:
    """A template that cannot be read is taken to mention what would else be warned of."""
    return Mentions({"markers", "task"})


class _Group(NamedTuple):
    """Some keys of one mapping in a playbook, whose texts are all templates of the same form."""

    path: KeyPath
    written: dict[str, Any]
    form: Form = "text"
    lets: Collection[str] = ()
    """The names from `let` that these templates see."""


def _templates_of(playbook: Playbook) -> Iterator[_Group]:
    for edge in edges(playbook):
        if not edge.is_proof:
            yield from _templates_of_edge(edge, playbook.roles.get(edge.role or ""))
    for name, role in playbook.roles.items():
        path = ("roles", name)
        written = {"prompt": role.prompt, "ask": role.ask, "vars": role.vars}
        yield _Group(path, written | role.unrendered | role.plugin_keys)
        yield _Group((*path, "proof"), role.proof_keys)
        yield _Group((*path, "metric"), role.metric_keys)
        yield _Group(path, {"run": role.run}, "shell")
        yield _Group(path, {"todos": role.todos}, "expression")
        for index, (let, expression) in enumerate(role.let.items()):
            yield _Group((*path, "let"), {let: expression}, "expression", [*role.let][:index])
    for name, axis in playbook.matrix.items():
        if isinstance(axis, Axis):
            yield _Group(("matrix", name), {"run": axis.run}, "shell")
    if workspace := playbook.workspace:
        for keys, form in _WORKSPACE_KEYS.items():
            yield _Group(("workspace",), {key: getattr(workspace, key) for key in keys}, form)


def _templates_of_edge(edge: Edge, role: Role | None) -> Iterator[_Group]:
    path, entry = edge.path, edge.entry
    if role and path[2] == "require":
        requirement = role.requirements[edge.branch]
        yield _Group(path, {"that": requirement.that}, "expression", role.let)
        yield _Group(path, {"else": requirement.otherwise}, "text", role.let)
        return
    lets = role.let if role and path[2] in _REPLY_ROUTES else {}
    written = {"to": entry.to, "message": entry.message, "warn": entry.warn, "vars": entry.vars}
    yield _Group(path, {"when": entry.when}, "expression", lets)
    yield _Group(path, written, "text", lets)
    yield _Group(path, {"means": entry.means})


class TemplateChecker:
    def __init__(
        self, playbook: Playbook, known: Collection[str], values: Mapping[str, Any], project: Path
    ) -> None:
        """`known` has the names that every template sees, apart from `YIELDING_NAMES`."""
        self._playbook = playbook
        self._lets = {let: name for name, role in playbook.roles.items() for let in role.let}
        self._known, self._values, self._project = known, values, project
        self._templates = Templates(playbook.source)
        self._files: dict[tuple[str, ...], Mentions] = {}
        self.problems: list[Problem] = []
        self.mentions = Mentions()
        """Its `names` are those that any template uses."""
        self.prompts: dict[str, Mentions] = {}
        """For each role, the names and the text of its prompt and its system prompt."""

    def check(self) -> None:
        """Fill in `problems`, `mentions` and `prompts`."""
        self.prompts = {name: Mentions() for name in self._playbook.roles}
        for keys in _templates_of(self._playbook):
            for path, text in texts_in(keys.written, keys.path):
                place = self._playbook.source.place(path)
                mentions = self._check(text, place, keys.form, {*self._known, *keys.lets})
                self.mentions.names |= mentions.names.difference(keys.lets)
                if path[2:] in (("prompt",), ("system_prompt",), ("append_system_prompt",)):
                    self.prompts[str(path[1])].add(mentions)
        for name, role in self._playbook.roles.items():
            self.prompts[name].texts.add(f"{role.system_prompt} {role.append_system_prompt}")
            if role.template:
                self.prompts[name].add(self._check_file(role.template, self._known))
                self.mentions.add(self.prompts[name])

    def _check_file(self, file: str, known: Collection[str]) -> Mentions:
        """A file is checked once for each set of names from `let` that it is included with."""
        key = (file, *(let for let in self._lets if let in known))
        if key not in self._files:
            self._files[key] = _unreadable()  # the file may be missing, or include itself
            if (text := self._playbook.source.templates.get(file)) is not None:
                self._files[key] = self._check(text, Place(file, 1, 1), "text", known)
        return self._files[key]

    def _check(self, text: str, place: Place, form: Form, known: Collection[str]) -> Mentions:
        if form == "expression":
            text = "{{ " + bare(text) + " }}"
        if not is_template(text):
            return Mentions(texts={text})
        env = self._templates.for_shell if form == "shell" else self._templates.for_text
        try:
            tree = env.parse(text)
            self._check_filters(tree, place, env)
            mentions = Mentions(meta.find_undeclared_variables(tree), {text})
        except jinja2.TemplateSyntaxError as error:
            complaint = f"not valid Jinja: {error.message} (mend it, or wrap it in {{% raw %}})"
            self._complain(place.within(error.lineno), complaint)
            return _unreadable()
        except RecursionError:
            self._complain(place, "the template is nested too deeply (simplify it)")
            return _unreadable()
        own = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
        self._check_names(tree, place, mentions.names, {*known, *YIELDING_NAMES})
        overridden = YIELDING_NAMES.intersection({*known, *own})
        self._check_fields(tree, place, mentions.names - overridden)
        if form == "shell":
            self.problems += command_problems(tree, place, self._values, self._project)
        for node in tree.find_all(INCLUDES):
            if (path := included_path(node)) is not None:
                mentions.add(self._check_file(beside(place.file, path), {*known, *own, "loop"}))
        return mentions

    def _check_filters(self, tree: nodes.Template, place: Place, env: jinja2.Environment) -> None:
        """Report unknown filters and tests, and replace them, since Jinja stops at the first."""
        for node in tree.find_all((nodes.Filter, nodes.Test)):
            assert isinstance(node, nodes.Filter | nodes.Test)
            is_filter = isinstance(node, nodes.Filter)
            kind, known = ("filter", env.filters) if is_filter else ("test", env.tests)
            if node.name not in known:
                offered = (name for name in known if not name.startswith("_"))
                complaint = f"unknown {kind} {node.name!r} ({suggest(node.name, offered)})"
                self._complain(place.within(node.lineno), complaint)
                node.name = "string"

    def _check_names(
        self, tree: nodes.Template, place: Place, used: set[str], known: Collection[str]
    ) -> None:
        optional = {
            node.node.name
            for node in tree.find_all((nodes.Filter, nodes.Test))
            if isinstance(node, nodes.Filter | nodes.Test)
            and node.name in ("default", "d", "defined", "undefined")
            and isinstance(node.node, nodes.Name)
        }
        assigned = {node.name for node in tree.find_all(nodes.Name) if node.ctx == "store"}
        unknown = used.difference(known, optional, assigned)
        for node in tree.find_all(nodes.Name):
            if node.name in unknown:
                self._complain(place.within(node.lineno), self._why_unknown(node.name, known))

    def _why_unknown(self, name: str, known: Collection[str]) -> str:
        if name in self._lets:
            return (
                f"{name!r} is from the `let` of {self._lets[name]!r}, so only the names below it, "
                "`require` and the reply's route see it (move it up, or set it in a route's `vars`)"
            )
        way_out = suggest(name, known)
        if not way_out.endswith("?"):  # no name is close, and a list of them all would not help
            way_out = "declare it under `vars`"
        return f"unknown variable {name!r} ({way_out})"

    def _check_fields(self, tree: nodes.Template, place: Place, used: set[str]) -> None:
        fields: dict[str, Collection[str]] = {
            "reply": RoleReply.__struct_fields__,
            "spent": Spent.__struct_fields__,
            "changes": _CHANGES_FIELDS,
            "replies": [*self._playbook.roles, "items", "keys", "values", "get"],
        }
        for node in tree.find_all(nodes.Getattr):
            match node.node:
                case nodes.Name(name=owner) if owner in used and owner in fields:
                    known = fields[owner]
                case nodes.Getattr(node=nodes.Name(name="replies"), attr=owner):
                    known = fields["reply"]
                case _:
                    continue
            if node.attr not in known:
                complaint = f"{owner} has no {node.attr!r} ({suggest(node.attr, known)})"
                self._complain(place.within(node.lineno), complaint)

    def _complain(self, place: Place, text: str) -> None:
        self.problems.append(Problem(place, text))
