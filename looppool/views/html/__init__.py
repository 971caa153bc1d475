"""A run as one HTML page.

Invariants:
- All that is shown is in the markup. The script only filters, and opens what a link points to.
- Every value passes through `_Page.shown` and is then escaped, so no text can become markup.
- The page's policy forbids every request, and every script but its own.
"""

import base64
import hashlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from looppool import PlayResult, RunResult, StoredRun, __version__
from looppool.system.terminal import printable
from looppool.views.history import History, playbook_of, target_of
from looppool.views.html import charts, diffs
from looppool.views.html import filters as wording
from looppool.views.html import route_graph as routes
from looppool.views.html.allowance import Allowance
from looppool.workspace.change_log import Changed, net

_FILES = Path(__file__).parent
_COLOURS = 8


class PlayView(NamedTuple):
    anchor: str
    result: PlayResult
    history: History
    diff: diffs.Diff | None
    """None where changes were not noted."""
    diffs: dict[tuple[int, str], diffs.Diff]
    """By spawn and moment."""
    lost: str | None


def render(run: StoredRun, result: RunResult, mask: Callable[[str], str]) -> str:
    return _Page(run, result, mask).render()


class _Page:
    def __init__(self, run: StoredRun, result: RunResult, mask: Callable[[str], str]) -> None:
        self.run, self.result, self.mask = run, result, mask
        self.allowance = Allowance.shared_by(result, mask)
        self.plays = [self._view(f"p{n}", play) for n, play in enumerate(result.plays, 1)]
        self.playbook = playbook_of(run, [play.history for play in self.plays])
        self._colours = {name: number for number, name in enumerate(self.playbook.roles)}

    def render(self) -> str:
        result, plays, is_pool = self.result, self.plays, bool(self.playbook.matrix)
        histories = [play.history for play in plays]
        clock = charts.Clock(histories)
        script = (_FILES / "page.js").read_text(encoding="utf-8")
        states = Counter(wording.state(play) for play in result.plays)
        states["pending"] = len(result.pending)
        return self._template().render(
            run=self.run,
            result=result,
            playbook=self.playbook,
            is_pool=is_pool,
            is_going=any(play.ending is None for play in result.plays),
            plays=sorted(plays, key=lambda play: wording.STATES.index(wording.state(play.result))),
            states={state: states[state] for state in wording.STATES if states[state]},
            given=self._given(histories),
            totals=diffs.total(play.diff for play in plays),
            graphs=routes.graphs(self.playbook, histories),
            clock=clock,
            tracks=(charts.by_worker if is_pool else charts.by_role)(plays, clock),
            costs=charts.costs(histories),
            curve=charts.curve(histories, clock),
            style=Markup((_FILES / "page.css").read_text(encoding="utf-8")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            version=__version__,
        )

    def _view(self, anchor: str, play: PlayResult) -> PlayView:
        history = History.read(self.run, play.id, self.allowance.trim)
        log = history.changes()

        def diff(changes: list[Changed], chars: int) -> diffs.Diff:
            return diffs.of(net(changes), log, chars)

        whole = diff(log.changes, self.allowance.play_chars) if log.began else None
        moments: dict[tuple[int, str], list[Changed]] = {}
        for changed in log.changes:
            moments.setdefault((changed.spawn, changed.moment), []).append(changed)
        each = {key: diff(changes, self.allowance.chars) for key, changes in moments.items()}
        return PlayView(anchor, play, history, whole, each, log.lost)

    def _given(self, histories: list[History]) -> dict[str, Any]:
        """The user's variables. The journal has them masked as they were at the time."""
        known = histories[0].vars if histories else {}
        return {name: known[name] for name in self.run.manifest.given if name in known}

    def shown(self, value: Any) -> Any:
        if isinstance(value, Markup | int | float):
            return value
        return self.mask(printable(self.mask(str(value))))

    def colour(self, name: str) -> str:
        return f"c{self._colours.setdefault(name, len(self._colours)) % _COLOURS}"

    def _template(self) -> jinja2.Template:
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_FILES),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=self.shown,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= wording.FILTERS | {
            "colour": self.colour,
            "target": target_of,
            "clip": self.allowance.clip,
            "gist": lambda text: wording.gist(self.mask(text)),
        }
        return environment.get_template("page.html")
