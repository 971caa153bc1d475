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
from typing import Any

import jinja2
from markupsafe import Markup

from looppool import RunResult, Spent, StoredRun, __version__
from looppool.types.playbook import CONTAINER_KINDS
from looppool.types.tries import overall
from looppool.types.units import format_duration, format_money
from looppool.views import grades
from looppool.views.format import count, masked, moment, postponement, status, target_of, try_ending
from looppool.views.history import playbook_of
from looppool.views.html import charts, diffs, route_graph
from looppool.views.html.allowance import Allowance
from looppool.views.html.play_view import PlayView, play_view
from looppool.views.next_steps import answer_command, asking

_FILES = Path(__file__).parent
_COLOURS = 8
_LINE_CHARS = 160
_STATES = (
    "failed",
    "interrupted",
    "exhausted",
    "aborted",
    "paused",
    "playing",
    "completed",
    "undone",
    "pending",
)
"""Plays are listed in this order, so that those that need the reader come first."""


def render(run: StoredRun, result: RunResult, mask: Callable[[str], str]) -> str:
    return _Page(run, result, mask).render()


class _Page:
    def __init__(self, run: StoredRun, result: RunResult, mask: Callable[[str], str]) -> None:
        self.run, self.result, self.mask = run, result, mask
        self.allowance = Allowance.shared_by(result, mask)
        self.plays = [
            play_view(run, play, f"p{number}", self.allowance)
            for number, play in enumerate(result.plays, 1)
        ]
        self.playbook = playbook_of(run, [play.history for play in self.plays])
        self._colours = {name: number for number, name in enumerate(self.playbook.roles)}

    def render(self) -> str:
        result, plays = self.result, self.plays
        is_pool = bool(self.playbook.matrix)
        histories = [play.history for play in plays]
        clock = charts.TimeAxis(histories)
        script = (_FILES / "page.js").read_text(encoding="utf-8")
        states = Counter(status(play) for play in result.plays)
        states["pending"] = len(result.pending)
        return self._template().render(
            run=self.run,
            result=result,
            playbook=self.playbook,
            is_pool=is_pool,
            is_going=any(play.ending is None for play in result.plays),
            plays=sorted(plays, key=lambda play: _STATES.index(status(play.result))),
            states={state: states[state] for state in _STATES if states[state]},
            questions=self._questions(),
            graded=grades.by_grade(result.plays),
            given=histories[0].given(self.run) if histories else {},
            totals=diffs.total(play.diff for play in plays),
            graphs=route_graph.graphs(self.playbook, histories),
            clock=clock,
            tracks=charts.by_worker(plays, clock) if is_pool else charts.by_role(plays, clock),
            costs=charts.costs(histories),
            curve=charts.curve(histories, clock),
            style=Markup((_FILES / "page.css").read_text(encoding="utf-8")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            version=__version__,
        )

    def _questions(self) -> list[tuple[PlayView, str]]:
        """Return the tasks that wait for an answer, each with the command that gives one."""
        if not self.run.manifest.backlog:
            return []
        resume = f"looppool resume {self.run.id}"
        paused = set(asking(self.result))
        return [
            (play, answer_command(resume, play.result.id))
            for play in self.plays
            if play.result.id in paused
        ]

    def shown(self, value: Any) -> Any:
        """Make a value fit to show. Jinja calls this for all that a template prints."""
        if isinstance(value, Markup | int | float):
            return value
        return masked(str(value), self.mask)

    def colour(self, name: str) -> str:
        """Return a role's CSS class. A role that has none yet gets the next."""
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
        environment.filters |= {
            "state": status,
            "target": target_of,
            "postponement": postponement,
            "counted": count,
            "meaning": grades.meaning,
            "counts": grades.counts,
            "remarks": grades.remarks,
            "trial": grades.trial,
            "overall": overall,
            "try_ending": try_ending,
            "moment": moment,
            "duration": format_duration,
            "money": format_money,
            "cost": _cost,
            "tokens": _tokens,
            "size": _size,
            "kind": lambda step: type(step).__name__,
            "colour": self.colour,
            "clip": self.allowance.clip,
            "gist": lambda text: _first_line(self.mask(text)),
        }
        environment.tests["container"] = lambda kind: kind in CONTAINER_KINDS
        return environment.get_template("page.html")


def _first_line(text: str) -> str:
    line = text.lstrip()[: _LINE_CHARS + 1].partition("\n")[0]
    return line if len(line) <= _LINE_CHARS else f"{line[: _LINE_CHARS - 1]}…"


def _cost(spent: Spent) -> str:
    return _floor(format_money(spent.cost), spent.cost, spent.unpriced)


def _tokens(spent: Spent) -> str:
    number = spent.tokens
    return _floor(_three_digits(number), number, spent.uncounted)


def _three_digits(number: int) -> str:
    """Round a number as in `1.23M`. One that rounds up to a thousand takes the next unit."""
    rounded = float(f"{number:.3g}")
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if rounded >= size:
            return f"{rounded / size:g}{unit}"
    return str(number)


def _floor(text: str, known: float, unknown: int) -> str:
    """If some spawns reported nothing, the known amount is only a lower bound."""
    if not unknown:
        return text
    return f"≥ {text}" if known else "unknown"


def _size(size: int) -> str:
    if size < 1024:
        return f"{size} B"
    return f"{size / 1024:.1f} KiB" if size < 2**20 else f"{size / 2**20:.1f} MiB"
