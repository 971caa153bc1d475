"""Static checks of the routes between a playbook's roles."""

from collections.abc import Iterator

from looppool.errors import suggest
from looppool.playbook.builder import ANYWHERE
from looppool.playbook.graph import edges
from looppool.templates.renderer import is_template
from looppool.types.playbook import TARGETS, Playbook
from looppool.types.source import KeyProblem


def errors(playbook: Playbook) -> Iterator[KeyProblem]:
    for name, label, _, branch, path in edges(playbook):
        who = f"role {name!r} routes {label}" if name else f"{label} leads"
        if not is_template(branch.to) and branch.to not in (*playbook.roles, *TARGETS):
            way_out = suggest(branch.to, [*playbook.roles, *TARGETS])
            yield (*path, "to"), f"{who} to unknown role {branch.to!r} ({way_out})"
        has_no_reply = label in ("start", "on_exhausted", "on_failed")
        if (branch.to == "retry" and has_no_reply) or (branch.to, label) == ("pause", "start"):
            yield path, f"{who} to {branch.to}, with no reply to go back to (name a role)"
        elif not name and label == "on_conflict" and branch.to in ("complete", "retry"):
            yield path, f"{who} to {branch.to}, which resolves nothing (name a role)"
    if playbook.roles and "complete" not in _reachable(playbook):
        yield ("roles",), "there is no way to complete (route some reply to `complete`)"


def warnings(playbook: Playbook) -> Iterator[KeyProblem]:
    reachable = _reachable(playbook)
    for name in playbook.roles:
        if name not in reachable:
            yield ("roles", name), f"role {name!r} cannot be reached (route to it, or remove it)"


def _reachable(playbook: Playbook) -> set[str]:
    """The roles and targets that some path may reach.

    A template may lead to any role, and a route that has a mistake is taken to lead anywhere.
    """
    everywhere = {*playbook.roles, *TARGETS}
    leads: dict[str | None, set[str]] = {}
    for edge in edges(playbook):
        source = "complete" if edge.is_proof else edge.role
        branch = edge.entry
        if branch.to in everywhere:
            targets = {branch.to}
        else:
            is_sound = is_template(branch.to) and branch is not ANYWHERE
            targets = set(playbook.roles) if is_sound else everywhere
        if branch.files == "keep":  # a budget then completes the play
            targets = {*targets, "complete"}
        leads.setdefault(source, set()).update(targets)
    reached: set[str] = set()
    frontier = set(leads.get(None, ()))
    while frontier:
        name = frontier.pop()
        reached.add(name)
        frontier |= leads.get(name, set()) - reached
    groups = (role.parallel or () for role in playbook.roles.values() if role.name in reached)
    return reached.union(*groups)
