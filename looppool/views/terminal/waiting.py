"""What the plays of a run wait for."""

from collections.abc import Iterator, Mapping
from itertools import islice

from looppool.views.format import flat
from looppool.views.terminal.lines import Line, field

_NAMED = 10


def waiting(reasons: Mapping[str, str], most: int = _NAMED) -> Iterator[Line]:
    """Those that wait for a play that has ended, or has none, come first, since they say why."""
    ordered = sorted(reasons.items(), key=lambda item: not item[1].endswith(")"))
    for index, (play_id, needs) in enumerate(islice(ordered, most)):
        yield field("" if index else "waiting", flat(f"{play_id} {needs}"))
    if len(reasons) > most:
        yield field("", f"and {len(reasons) - most:,} more (--json has them all)", "dim")
