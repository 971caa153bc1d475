"""What a failing test shows of a play: its path beside the expected one, and each decision."""

from collections.abc import Iterator, Sequence

from looppool.testing.played import Played
from looppool.types.outcomes import PlayResult
from looppool.types.records import Decided, SpawnFinished

_SHOWN_SPAWNS = 30
_REPLY_CHARS = 48


def paths(play: PlayResult, expected: Sequence[str] | None) -> Iterator[str]:
    if expected is not None:
        yield f"expected path: {' → '.join(expected) or '(no spawn)'}"
    yield f"actual path:   {' → '.join(play.path) or '(no spawn)'}"
    yield f"outcome:       {play.outcome}: {_one_line(play.reason, 300)}"


def decisions(played: Played, play_id: str) -> Iterator[str]:
    """A line for each spawn: its role, its reply, and what followed."""
    replies: dict[int | None, str] = {}
    rows = []
    for record in played.records(play_id):
        if isinstance(record, SpawnFinished):
            replies[record.spawn] = record.result.output or record.result.error or ""
        elif isinstance(record, Decided) and record.role:
            reply = _one_line(replies.get(record.spawn, ""), _REPLY_CHARS)
            rows.append((record.role, reply, _sequel(record)))
    if len(rows) > _SHOWN_SPAWNS:
        yield f"({len(rows) - _SHOWN_SPAWNS} earlier spawns)"
    rows = rows[-_SHOWN_SPAWNS:]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for role, reply, sequel in rows:
        yield f"{role:{widths[0]}}  {reply:{widths[1]}}  {sequel}"


def _sequel(decided: Decided) -> str:
    target = decided.ending.outcome if decided.ending else decided.step and decided.step.role
    why = f"{decided.verdict}: {_one_line(decided.reason, 60)}" if decided.reason else decided.route
    return f"{why or decided.verdict} → {target}"


def _one_line(text: str, chars: int) -> str:
    line = " ".join(text[: chars * 10].split())
    return line if len(line) <= chars else f"{line[: chars - 1]}…"
