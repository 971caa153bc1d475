"""An account of how a play went, which a test that fails shows below its findings."""

from collections.abc import Iterator, Sequence

from looppool.testing.played import Played
from looppool.types.outcomes import PlayResult
from looppool.types.records import Decided
from looppool.views.format import gist
from looppool.views.history import FullHistory

_SHOWN_SPAWNS = 30
_REPLY_CHARS = 48


def paths(play: PlayResult, expected: Sequence[str] | None) -> Iterator[str]:
    if expected is not None:
        yield f"expected path: {' → '.join(expected) or '(no spawn)'}"
    yield f"actual path:   {' → '.join(play.path) or '(no spawn)'}"
    yield f"outcome:       {play.outcome}: {gist(play.reason, 300)}"


def decisions(played: Played, play_id: str) -> Iterator[str]:
    """Yield a line for each spawn, with its role, its reply, and what followed."""
    history = FullHistory.read(played.run, play_id)
    results = [(spawn.number, spawn.finished.result) for spawn in history.spawns if spawn.finished]
    replies = {number: result.output or result.error or "" for number, result in results}
    rows = [
        (decided.role, gist(replies.get(decided.spawn or 0, ""), _REPLY_CHARS), _sequel(decided))
        for _, decided in history.decisions
        if decided.role
    ]
    if len(rows) > _SHOWN_SPAWNS:
        yield f"({len(rows) - _SHOWN_SPAWNS} earlier spawns)"
    rows = rows[-_SHOWN_SPAWNS:]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for role, reply, sequel in rows:
        yield f"{role:{widths[0]}}  {reply:{widths[1]}}  {sequel}"


def _sequel(decided: Decided) -> str:
    """Say why a reply led on, and to which role or ending."""
    next_role = decided.step.role if decided.step else None
    target = decided.ending.outcome if decided.ending else next_role
    why = f"{decided.verdict}: {gist(decided.reason, 60)}" if decided.reason else decided.route
    return f"{why or decided.verdict} → {target}"
