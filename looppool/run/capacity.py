"""How many open files a run's workers need, and whether this process may have that many."""

from collections.abc import Iterator

from looppool.agents.claude.warm import MAX_SPARES
from looppool.errors import UsageError
from looppool.system import open_files
from looppool.types.playbook import Playbook, Role

_PER_PROGRAM = 4
"""A program has three pipes, and the socket of its keeper."""
_PER_SPAWN = _PER_PROGRAM + 2
"""A spawn also has a transcript and a file of events."""
_PER_PLAY = 4
"""A play has its journal, and needs three more for the moment in which a program or git starts."""
_MARGIN = 2
"""Where the system allows it, a run gets this many times what it needs, for plugins' sake."""


def files_per_worker(playbook: Playbook, *, keeps_spares: bool) -> int:
    """The most files that one play has open, with those of the processes between two spawns."""
    lanes = _lanes(playbook)
    roles = list(_claude_roles(playbook))
    fresh = [returns for role, returns in roles if role.session == "fresh"]
    # A role that is not at work may have a spare process, and so may one that follows itself.
    spares = min(max(len(fresh) - lanes, int(any(fresh))), MAX_SPARES) if keeps_spares else 0
    waiting = spares + len(roles) - len(fresh)
    return _PER_PLAY + lanes * _PER_SPAWN + waiting * _PER_PROGRAM


def make_room_for(workers: int, files_each: int) -> None:
    """Raise the limit, or `UsageError` if the pool cannot fit. A single worker may always try."""
    open_files.make_room(workers * files_each * _MARGIN)
    room, limit = open_files.room(), open_files.limit()
    if workers > (fitting := max(room // files_each, 1)):
        needed = limit - room + workers * files_each
        raise UsageError(
            f"{workers} workers need about {needed} open files, and the system allows {limit} "
            f"(use -n {fitting}, or raise the hard limit of `ulimit -n`)"
        )


def _lanes(playbook: Playbook) -> int:
    """The most spawns that one play can have in flight."""
    inner = max(map(_lanes, playbook.children.values()), default=1)
    widths = {name: inner if role.playbook else 1 for name, role in playbook.roles.items()}
    groups = (role.parallel for role in playbook.roles.values() if role.parallel)
    return max([inner, *(sum(widths[name] for name in group) for group in groups)])


def _claude_roles(playbook: Playbook) -> Iterator[tuple[Role, bool]]:
    """Each role whose process may wait between spawns, and whether a route leads to it."""
    roles = playbook.roles.values()
    targets = {branch.to for role in roles for route in role.routes.values() for branch in route}
    for role in roles:
        if role.kind == "agent" and role.agent_name == "claude":
            yield role, role.name in targets
    for child in playbook.children.values():
        yield from _claude_roles(child)
