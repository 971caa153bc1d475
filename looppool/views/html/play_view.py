"""All that the page shows of one play."""

from typing import NamedTuple

from looppool import PlayResult, StoredRun
from looppool.views.history import FullHistory
from looppool.views.html import diffs, tries
from looppool.views.html.allowance import Allowance
from looppool.workspace.change_log import Changed, net


class PlayView(NamedTuple):
    anchor: str
    result: PlayResult
    history: FullHistory
    diff: diffs.DiffSummary | None
    """The diff of the whole play, or None if its changes were not noted."""
    diffs: dict[tuple[int, str], diffs.DiffSummary]
    """The diffs of its spawns, by number and moment."""
    lost: str | None
    """Why some of its changes could not be noted, if so."""
    tries: tries.Chart | None


def play_view(run: StoredRun, play: PlayResult, anchor: str, allowance: Allowance) -> PlayView:
    history = FullHistory.read_through(allowance.trim, run, play.id)
    log = history.changes()
    by_moment: dict[tuple[int, str], list[Changed]] = {}
    for changed in log.changes:
        by_moment.setdefault((changed.spawn, changed.moment), []).append(changed)
    return PlayView(
        anchor=anchor,
        result=play,
        history=history,
        diff=diffs.of(log.whole(), log, allowance.play_chars) if log.began else None,
        diffs={key: diffs.of(net(each), log, allowance.chars) for key, each in by_moment.items()},
        lost=log.lost,
        tries=tries.chart(history, log, allowance.chars),
    )
