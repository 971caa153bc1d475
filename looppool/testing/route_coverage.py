"""The routes that a test could have taken, and those that it took."""

from collections.abc import Iterator

from looppool.playbook.builder import build
from looppool.playbook.discovery import shipped_playbooks
from looppool.playbook.graph import Edge, edges, members
from looppool.playbook.loader import gather
from looppool.run.config import Config
from looppool.testing.played import Played
from looppool.testing.route_summary import RouteLocation
from looppool.testing.scripted_agent import enter
from looppool.types.playbook import Playbook
from looppool.types.records import Decided
from looppool.types.source import pointer

_EdgeKey = tuple[str | None, str | None, int]
"""The `role`, `route` and `branch` by which a `Decided` record names an entry of a route."""


def offered(config: Config) -> list[RouteLocation]:
    """List the routes in the playbook's files, whatever the case changes with `set`.

    Routes that come from a shipped playbook are left out, since its own tests cover them.
    """
    playbook, file = config.playbook, config.playbook.source.file
    if config.sets:
        playbook = build(gather(file, config.project, [], (), config.given), config.extensions, [])
    shipped = set(map(str, shipped_playbooks().values())) - {file}
    routes = (route for member in _family(playbook) for route in _routes(member).values())
    return [route for route in routes if route[0] not in shipped]


def taken(playbook: Playbook, played: Played) -> list[RouteLocation]:
    known = {id(member): _routes(member) for member in _family(playbook)}
    routes = {
        known[id(enter(playbook, record.lane)[0])].get((record.role, record.route, record.branch))
        for record in played.records()
        if isinstance(record, Decided)
    }
    return [route for route in routes if route]


def _family(playbook: Playbook) -> Iterator[Playbook]:
    yield playbook
    for child in playbook.children.values():
        yield from _family(child)


def _routes(playbook: Playbook) -> dict[_EdgeKey, RouteLocation]:
    voters = members(playbook)
    return {
        (edge.role, edge.route, edge.branch): _described(playbook, edge)
        for edge in edges(playbook)
        if (edge.path[0] != "start" or playbook.start)
        and not edge.is_proof
        and not (edge.role in voters and edge.route in ("on_exhausted", "on_failed"))
    }


def _described(playbook: Playbook, edge: Edge) -> RouteLocation:
    """Locate and describe a route. One under `defaults` counts once, and not for each role."""
    source, who = playbook.source, edge.role
    if who and edge.path[2] in playbook.defaults and pointer(edge.path[:3]) not in source.places:
        who = "defaults"
    label = edge.label if edge.label.startswith(edge.route) else f"{edge.route} {edge.label}"
    place = source.place(edge.path)
    return place.file, place.line, " ".join(f"{who or ''} {label} → {edge.entry.to}".split())
