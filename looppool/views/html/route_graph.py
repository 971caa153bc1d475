"""The route graph, laid out.

Roles are cards in one column, with a row for each way out. A row that leads to a role joins that
role's rail, on the left; one that leads to a target such as `complete` has it on the right. So any
playbook can be drawn, with no label over another, in the width of a phone.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from looppool.playbook import graph
from looppool.templates.renderer import bare
from looppool.types.playbook import TARGETS, Playbook
from looppool.views.format import target_of
from looppool.views.history import FullHistory

# These are lengths in the SVG's units.
_HEAD_HEIGHT = 32
_ROW_HEIGHT = 21
_CONDITION_HEIGHT = 13
_CARD_PADDING = 7
_CARD_GAP = 14
_CARD_WIDTH = 236
_TARGET_WIDTH = 104
_FIRST_RAIL = 20
_RAIL_GAP = 11
_BEND = 7

_Way = tuple[str | None, str, int]
"""A role, one of its routes, and the index of one of that route's entries."""


@dataclass
class Row:
    label: str
    condition: str
    to: str | None
    """This is None if a template chooses the role, and the route was never taken."""
    taken: int
    y: int = 0
    path: str = ""
    """The SVG path along a rail to the row's role. It is empty if the row leads to no role."""


@dataclass
class Card:
    role: str | None
    """This is None for the card of the playbook's `start`."""
    spawns: int
    is_voter: bool
    """True for a member of a `parallel` role."""
    rows: list[Row] = field(default_factory=list)
    y: int = 0
    height: int = 0
    entered: bool | None = None
    """True if a rail that leads to this card was taken, and None if no rail leads to it."""

    @property
    def entry_y(self) -> int:
        """The height at which a rail enters the card."""
        return self.y + _HEAD_HEIGHT // 2


class Graph(NamedTuple):
    name: str
    """The `playbook` roles that this graph's playbook is inside."""
    cards: list[Card]
    left: int
    """The room that the rails take, left of the cards."""
    width: int
    height: int
    card_width: int = _CARD_WIDTH

    @property
    def rows(self) -> list[Row]:
        """The rows that were not taken come first, so that they are drawn under the others."""
        return sorted((row for card in self.cards for row in card.rows), key=lambda r: r.taken > 0)


def graphs(
    playbook: Playbook, histories: Sequence[FullHistory], scope: tuple[str, ...] = ()
) -> Iterator[Graph]:
    """Yield the playbook's graph, and then the graph of each playbook that it played."""
    cards = _cards(playbook, histories, scope)
    yield _laid_out("/".join(scope), cards)
    for card in cards:
        role = playbook.roles.get(card.role or "")
        if role and card.spawns and (child := playbook.children.get(role.playbook or "")):
            yield from graphs(child, histories, (*scope, role.name))


def _ways_taken(
    histories: Sequence[FullHistory], scope: tuple[str, ...]
) -> dict[_Way, Counter[str]]:
    """For each way that was taken, count how often it led to each role or target."""
    taken: dict[_Way, Counter[str]] = {}
    for history in histories:
        for within, decided in history.decisions:
            if within == scope and decided.route and (to := target_of(decided)):
                taken.setdefault((decided.role, decided.route, decided.branch), Counter())[to] += 1
    return taken


def _cards(
    playbook: Playbook, histories: Sequence[FullHistory], scope: tuple[str, ...]
) -> list[Card]:
    taken = _ways_taken(histories, scope)
    made = Counter(spawn.name for history in histories for spawn in history.spawns)
    voters = graph.members(playbook)
    cards: dict[str | None, Card] = {None: Card(None, 0, False)}
    for name, role in playbook.roles.items():
        full = "/".join([*scope, name])
        cards[name] = Card(name, made[full], name in voters)
        for member in role.parallel or ():
            together = made[full] if made["/".join([*scope, member])] else 0
            cards[name].rows.append(Row(member, "", member, together))
    for edge in graph.edges(playbook):
        card = cards[edge.role]
        counts = taken.pop((edge.role, edge.route, edge.branch), Counter())
        written = "abort" if card.is_voter and edge.to not in TARGETS else edge.to
        condition = _condition(edge.entry.when, edge.branch)
        for to in counts or [written]:
            card.rows.append(Row(edge.route, condition, to, counts[to or ""]))
    # A proof role that is entered on the way to `complete` passes by a way after its written ones.
    prover = playbook.proof_role
    onward = (prover.name, "pass", len(prover.on_pass)) if prover else None
    for way, counts in taken.items():  # the playbook does not write these, or no longer does
        source, route, _ = way
        if source in cards:
            why = "if entered on the way there" if way == onward else "since removed"
            cards[source].rows += (Row(route, why, to, times) for to, times in counts.items())
    return list(cards.values())


def _condition(when: str | None, branch: int) -> str:
    if when:
        return f"if {' '.join(bare(when).split())}"
    return "otherwise" if branch > 0 else ""


def _laid_out(name: str, cards: list[Card]) -> Graph:
    """Stack the cards, filling in their positions and those of their rows and rails."""
    y = 1
    for card in cards:
        card.y = y
        if card.role is None and len(card.rows) == 1:  # a plain start needs only a heading
            card.rows[0].label = ""
            card.rows[0].y = card.entry_y
            y += _HEAD_HEIGHT
        else:
            y += _HEAD_HEIGHT + _CARD_PADDING // 2
            for row in card.rows:
                row.y = y + _ROW_HEIGHT // 2
                y += _ROW_HEIGHT + (_CONDITION_HEIGHT if row.condition else 0)
            y += _CARD_PADDING
        card.height = y - card.y
        y += _CARD_GAP
    left = _lay_rails(cards) + 2
    return Graph(name, cards, left, left + _CARD_WIDTH + _TARGET_WIDTH, y - _CARD_GAP + 1)


def _lay_rails(cards: list[Card]) -> int:
    """Give each role's rail the nearest free place, short rails first. Returns the width."""
    rails = []
    for card in cards[1:]:
        if rows := [row for other in cards for row in other.rows if row.to == card.role]:
            heights = [card.entry_y, *(row.y for row in rows)]
            rails.append((min(heights), max(heights), card, rows))
    placed: list[tuple[int, int, int]] = []
    for top, bottom, card, rows in sorted(rails, key=lambda rail: rail[1] - rail[0]):
        in_the_way = {x for start, end, x in placed if start <= bottom and top <= end}
        x = _FIRST_RAIL
        while x in in_the_way:
            x += _RAIL_GAP
        placed.append((top, bottom, x))
        card.entered = any(row.taken for row in rows)
        for row in rows:
            bend = _BEND if card.entry_y > row.y else -_BEND
            row.path = (
                f"M0 {row.y}H{_BEND - x}q{-_BEND} 0 {-_BEND} {bend}"
                f"V{card.entry_y - bend}q0 {bend} {_BEND} {bend}H-6"
            )
    return max((x for _, _, x in placed), default=0)
