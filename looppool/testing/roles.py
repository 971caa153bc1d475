"""What a test calls a role: `worker`, or `build.worker` for the one inside the role `build`."""

from collections.abc import Iterator

from looppool.types.playbook import Playbook, Role


def every_role(playbook: Playbook, prefix: str = "") -> Iterator[tuple[str, Role]]:
    """Each role under each of its names, with those of the playbooks that it plays."""
    for name, role in playbook.roles.items():
        yield from {name: role, prefix + name: role}.items()
        if child := playbook.children.get(role.playbook or ""):
            yield from every_role(child, f"{prefix}{name}.")


def enter(playbook: Playbook, lane: tuple[str, ...]) -> tuple[Playbook, str]:
    """The playbook that a lane plays, and what the full names of its roles begin with."""
    prefix = ""
    for name in lane:
        if child := playbook.children.get(playbook.roles[name].playbook or ""):
            playbook, prefix = child, f"{prefix}{name}."
    return playbook, prefix


def names_of(playbook: Playbook, lane: tuple[str, ...], role: str) -> tuple[str, str]:
    """A spawned role's full name, and its short one."""
    return enter(playbook, lane)[1] + role, role
