"""A playbook's routes as a graph, and that graph in Mermaid."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from looppool.templates.renderer import bare, is_template
from looppool.types.playbook import TARGETS, Branch, Playbook, Role
from looppool.types.source import KeyPath

_BRACKETS = {
    "agent": ("(", ")"),
    "run": ("[", "]"),
    "ask": ("[/", "/]"),
    "playbook": ("[[", "]]"),
    "parallel": ("{{", "}}"),
}
"""In Mermaid, the brackets around a node's label give it its shape."""
_LABEL_CHARS = 60


class Edge(NamedTuple):
    """One entry of a route. `role`, `route` and `branch` are as in a `Decided` record."""

    role: str | None
    """The role that the route leaves, or None for `start`, `on_conflict` and `proof`."""
    route: str
    """The route's marker, or its key, such as `next`."""
    branch: int
    entry: Branch
    path: KeyPath
    """Where the entry is written, or would be if it is a default such as `fail: abort`."""

    @property
    def to(self) -> str | None:
        """The role or target that the entry leads to, or None if a template chooses it."""
        return None if is_template(self.entry.to) else self.entry.to

    @property
    def is_proof(self) -> bool:
        return self.role is None and self.route == "proof"

    @property
    def label(self) -> str:
        """The text to show beside the edge. It is empty for a `next` that is always taken."""
        route = "" if self.route in ("next", "start") else self.route
        if self.entry.when is not None:
            return f"{route} if {' '.join(bare(self.entry.when).split())}".strip()
        return f"{route} otherwise".strip() if self.branch else route


def edges(playbook: Playbook) -> Iterator[Edge]:
    """Every entry of every route, in the order of the playbook, defaults included.

    An entry of `require` is given as a `retry` that is taken when its condition does not hold.
    The way from `complete` into a proof role is given as the route `proof`.
    """

    def entries(
        role: str | None, label: str, path: KeyPath, route: dict[int, Branch]
    ) -> Iterator[Edge]:
        key, first = playbook.source.place(path), playbook.source.place((*path, 0))
        is_list = len(route) > 1 or (first.file == key.file and first.line > key.line)
        for index, (branch, entry) in enumerate(route.items()):
            yield Edge(role, label, branch, entry, (*path, index) if is_list else path)

    yield from entries(None, "start", ("start",), dict(enumerate(playbook.opening)))
    for name, role in playbook.roles.items():
        retries = {
            branch: Branch(to="retry", when=f"not ({bare(requirement.that).strip()})")
            for branch, requirement in role.requirements.items()
        }
        yield from entries(name, "require", ("roles", name, "require"), retries)
        for label, route in role.routes.items():
            key = ("markers", label) if label in role.markers else (label,)
            yield from entries(name, label, ("roles", name, *key), dict(enumerate(route)))
    on_conflict = dict(enumerate(playbook.workspace.on_conflict if playbook.workspace else ()))
    yield from entries(None, "on_conflict", ("workspace", "on_conflict"), on_conflict)
    if prover := playbook.proof_role:
        first = Branch(to=prover.name, when="the files are not yet proved")
        yield Edge(None, "proof", 0, first, ("roles", prover.name, "proof"))


def members(playbook: Playbook) -> set[str]:
    """The roles that run only inside a `parallel` role. Their routes are votes, never followed."""
    listed = {name for role in playbook.roles.values() for name in role.parallel or ()}
    routes = (edge for edge in edges(playbook) if not edge.is_proof)
    return listed - {edge.to for edge in routes if edge.role not in listed}


def mermaid(playbook: Playbook) -> str:
    """Draw a flowchart. Nodes are numbered, since a role's name may be a keyword of Mermaid."""
    ids = {name: f"r{number}" for number, name in enumerate(playbook.roles)}
    nodes = {"start": "start((start))"}
    nodes |= {ids[name]: ids[name] + _shape(role) for name, role in playbook.roles.items()}
    voters = members(playbook)
    lines = []
    for edge in edges(playbook):
        if edge.role in voters:
            continue
        source = "start" if edge.role is None else ids[edge.role]
        if edge.path[0] == "workspace" or edge.is_proof:
            source = "complete"
            nodes[source] = "complete([complete])"
        if edge.to is None:
            target = f"t{len(nodes)}"
            nodes[target] = f"{target}{{{_quoted(edge.entry.to)}}}"
        elif edge.to == "retry":
            target = source
        elif edge.to in TARGETS:
            target = edge.to
            nodes[target] = f"{target}([{target}])"
        else:
            target = ids[edge.to]
        lines.append(f"{source} {_arrow(edge)} {target}")
    for name, role in playbook.roles.items():
        lines += (f"{ids[name]} <==> {ids[member]}" for member in role.parallel or ())
    return "\n    ".join(["flowchart TD", *nodes.values(), *lines])


def _shape(role: Role) -> str:
    opening, closing = _BRACKETS[role.kind]
    return opening + _quoted(role.name) + closing


def _arrow(edge: Edge) -> str:
    label = edge.label
    if edge.to == "retry":
        label += " (retry)"
    if edge.entry.files:
        label += f" ({edge.entry.files})"
    is_aside = edge.is_proof or edge.route in ("on_exhausted", "on_failed", "on_conflict")
    arrow = "-.->" if is_aside else "-->"
    return f"{arrow}|{_quoted(label)}|" if label else arrow


def _quoted(text: str) -> str:
    """Quote a label, so that Mermaid cannot read it as syntax, HTML, Markdown or a directive."""
    text = " ".join(text.split())
    text = text if len(text) <= _LABEL_CHARS else text[: _LABEL_CHARS - 1] + "…"
    return '"' + re.sub(r"[^\w .,'=()\[\]…-]|\b_|_\b", lambda c: f"#{ord(c[0])};", text) + '"'
