"""Static checks of `files` in routes, and of a playbook's metric role."""

from collections.abc import Iterator

from looppool.playbook.graph import Edge, edges, members
from looppool.templates.renderer import texts_in
from looppool.types.playbook import Playbook, Role
from looppool.types.source import KeyProblem


def settling(playbook: Playbook) -> list[Edge]:
    """The entries of routes that have `files`. A route that only casts a vote is never followed."""
    voters = members(playbook)
    return [edge for edge in edges(playbook) if edge.entry.files and edge.role not in voters]


def errors(playbook: Playbook) -> Iterator[KeyProblem]:
    for edge in settling(playbook):
        path = (*edge.path, "files")
        if not playbook.source.has_worktrees:
            way_out = "add `workspace: {}`, so that the play has a worktree"
            yield path, f"`files` needs a workspace, and never touches your own ({way_out})"
        elif edge.path[0] == "workspace":
            yield path, "`files` would take the conflict out of the role's files (remove it)"
    for role in playbook.roles.values():
        if role.metric:
            for text in _metric_errors(playbook, role):
                yield ("roles", role.name, "metric"), text
        child = playbook.children.get(role.playbook or "")
        if child and (child.metric_role or settling(child)):
            problem = f"{child.name} has `metric` or `files`, which an inner playbook cannot"
            way_out = "move them to this playbook, and let that one do the work"
            yield ("roles", role.name, "playbook"), f"{problem} ({way_out})"


def _metric_errors(playbook: Playbook, role: Role) -> Iterator[str]:
    first = playbook.metric_role
    if first and first is not role:
        yield f"{first.name!r} has `metric` too, and only one role may (print one number for both)"
    if role.proof or role.schema is not None:
        yield "a role with `metric` cannot have `proof` or `schema` (make two roles of it)"
    if any(role.name in (other.parallel or ()) for other in playbook.roles.values()):
        yield "nothing may run beside a measurement (take the role out of `parallel`)"
    if "better" not in role.metric_keys:
        yield "metric does not say which way is a gain (add `better: lower`, or higher)"
    for path, glob in texts_in(role.metric_keys):
        if path[0] in ("scripts", "may_change") and glob.startswith(("!", "/", "~", "../")):
            yield f"{path[0]} cannot hold {glob!r} (write it from the project's folder, with no !)"


def warnings(playbook: Playbook) -> Iterator[KeyProblem]:
    if playbook.budget.plateau and not any(e.entry.files == "revert" for e in settling(playbook)):
        yield ("budget", "plateau"), "no route reverts a try (add `files: revert` to one)"
