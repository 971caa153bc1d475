"""The routes that a test could have taken, and those that it took."""

from collections.abc import Iterator

from looppool.playbook.builder import build
from looppool.playbook.discovery import shipped_playbooks
from looppool.playbook.graph import Edge, edges, members
from looppool.playbook.loader import gather
from looppool.run.config import Config
from looppool.testing.played import Played
from looppool.testing.role_names import enter
from looppool.testing.route_summary import RouteLocation
from looppool.types.playbook import Playbook
from looppool.types.records import Decided
from looppool.types.source import pointer

_EdgeKey = tuple[str | None, str | None, int]
"""The `role`, `route` and `branch` by which a `Decided` record names an entry of a route."""


def offered(config: Config) -> list[RouteLocation]:
    """List the routes in the playbook's files, whatever the case changes with `set`.

    Routes that come from a shipped playbook are left out, since its own tests cover them.
    """
    playbook = config.playbook
    file = playbook.source.file
    if config.sets:
        playbook = build(gather(file, config.project, [], (), config.given), config.extensions, [])
    shipped = set(map(str, shipped_playbooks().values())) - {file}
    routes = (route for member in _family(playbook) for route in _routes(member).values())
    return [(home, line, text) for home, line, text in routes if home not in shipped]


def taken(playbook: Playbook, played: Played) -> list[RouteLocation]:
    known = {id(member): _routes(member) for member in _family(playbook)}
    routes = set()
    for record in played.records():
        if isinstance(record, Decided):
            member, _ = enter(playbook, record.lane)
            if route := known[id(member)].get((record.role, record.route, record.branch)):
                routes.add(route)
    return list(routes)


def _family(playbook: Playbook) -> Iterator[Playbook]:
    yield playbook
    for child in playbook.children.values():
        yield from _family(child)


def _routes(playbook: Playbook) -> dict[_EdgeKey, RouteLocation]:
    """Locate the routes that a playbook's tests are expected to take."""
    voters = members(playbook)
    routes: dict[_EdgeKey, RouteLocation] = {}
    for edge in edges(playbook):
        is_implied_start = edge.path[0] == "start" and not playbook.start
        is_failed_vote = edge.role in voters and edge.route in ("on_exhausted", "on_failed")
        if not (is_implied_start or edge.is_proof or is_failed_vote):
            routes[edge.role, edge.route, edge.branch] = _described(playbook, edge)
    return routes


def _described(playbook: Playbook, edge: Edge) -> RouteLocation:
    """Locate and describe a route. One under `defaults` counts once, and not for each role."""
    source, who = playbook.source, edge.role
    if who and edge.path[2] in playbook.defaults and pointer(edge.path[:3]) not in source.places:
        who = "defaults"
    label = edge.label if edge.label.startswith(edge.route) else f"{edge.route} {edge.label}"
    place = source.place(edge.path)
    words = f"{who or ''} {label} → {edge.entry.to}".split()
    return place.file, place.line, " ".join(words)
