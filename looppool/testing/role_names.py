"""How a test names a role: by its own name, or as `outer.inner` in a nested playbook."""

from collections.abc import Iterator

from looppool.errors import suggest
from looppool.types.playbook import CONTAINER_KINDS, Playbook, Role


def not_spawned(playbook: Playbook, name: str) -> str | None:
    """Explain why no role of this name can ever be spawned, or return None if one can."""
    roles = list(_every_role(playbook))
    kinds = {role.kind for known, role in roles if known == name}
    if not kinds:
        return f"{playbook.name} has no role {name!r} ({suggest(name, dict(roles))})"
    if kinds <= CONTAINER_KINDS:
        return f"{name!r} is a {min(kinds)} role (name the roles inside it)"
    return None


def _every_role(playbook: Playbook, prefix: str = "") -> Iterator[tuple[str, Role]]:
    """Yield each role under its short and its full name, including those of nested playbooks."""
    for name, role in playbook.roles.items():
        yield name, role
        if prefix:
            yield prefix + name, role
        if child := playbook.children.get(role.playbook or ""):
            yield from _every_role(child, f"{prefix}{name}.")


def enter(playbook: Playbook, lane: tuple[str, ...]) -> tuple[Playbook, str]:
    """Return the playbook that a lane plays, and the prefix of its roles' full names."""
    prefix = ""
    for name in lane:
        if child := playbook.children.get(playbook.roles[name].playbook or ""):
            playbook, prefix = child, f"{prefix}{name}."
    return playbook, prefix


def names_of(playbook: Playbook, lane: tuple[str, ...], role: str) -> tuple[str, str]:
    """Return a spawned role's full name, such as `outer.inner`, and its short one."""
    _, prefix = enter(playbook, lane)
    return prefix + role, role
