"""A run as one HTML page.

Invariants:
- All that is shown is in the markup. The script only filters, and opens what a link points to.
- Every value passes through `_Page.shown` and is then escaped, so no text can become markup.
- The page's policy forbids every request, and every script but its own.
"""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from looppool import PlayResult, RunResult, Spent, StoredRun, ToolCall, __version__
from looppool.system.terminal import printable
from looppool.types.records import Record
from looppool.types.text import shorten
from looppool.types.tries import overall
from looppool.types.units import format_duration, format_money
from looppool.views import grades
from looppool.views.format import count, moment, postponement, status, target_of, try_ending
from looppool.views.history import FullHistory, playbook_of, trimmed
from looppool.views.html import charts, diffs, route_graph, tries
from looppool.views.next_steps import answer_command, asking
from looppool.workspace.change_log import Changed, net

_FILES = Path(__file__).parent
_COLOURS = 8
_LINE_CHARS = 160
_STATES = (
    *("failed", "interrupted", "exhausted", "aborted", "paused"),
    *("playing", "completed", "undone", "pending"),
)
"""Plays are listed in this order, so that those that need the reader come first."""


class PlayView(NamedTuple):
    anchor: str
    result: PlayResult
    history: FullHistory
    diff: diffs.DiffSummary | None
    """The diff of the whole play, or None if its changes were not noted."""
    diffs: dict[tuple[int, str], diffs.DiffSummary]
    """The diffs of its spawns, by number and moment."""
    lost: str | None
    tries: tries.Chart | None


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
            tracks=(charts.by_worker if is_pool else charts.by_role)(plays, clock),
            costs=charts.costs(histories),
            curve=charts.curve(histories, clock),
            style=Markup((_FILES / "page.css").read_text(encoding="utf-8")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            version=__version__,
        )

    def _questions(self) -> list[tuple[PlayView, str]]:
        """The tasks that are parked, each with the command that answers it."""
        resume = f"looppool resume {self.run.id}"
        parked = set(asking(self.result) if self.run.manifest.backlog else ())
        return [
            (p, answer_command(resume, p.result.id)) for p in self.plays if p.result.id in parked
        ]

    def _view(self, anchor: str, play: PlayResult) -> PlayView:
        history = FullHistory.read_through(self.allowance.trim, self.run, play.id)
        log = history.changes()

        whole = diffs.of(log.whole(), log, self.allowance.play_chars) if log.began else None
        moments: dict[tuple[int, str], list[Changed]] = {}
        for changed in log.changes:
            moments.setdefault((changed.spawn, changed.moment), []).append(changed)
        each = {
            key: diffs.of(net(files), log, self.allowance.chars) for key, files in moments.items()
        }
        chart = tries.chart(history, log, self.allowance.chars)
        return PlayView(anchor, play, history, whole, each, log.lost, chart)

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
        return environment.get_template("page.html")


def _first_line(text: str) -> str:
    line = text.lstrip()[: _LINE_CHARS + 1].partition("\n")[0]
    return line if len(line) <= _LINE_CHARS else f"{line[: _LINE_CHARS - 1]}…"


def _cost(spent: Spent) -> str:
    return _floor(format_money(spent.cost), spent.cost, spent.unpriced)


def _tokens(spent: Spent) -> str:
    number = spent.tokens
    unit, size = ("M", 1e6) if number >= 999_500 else ("k", 1e3) if number >= 1000 else ("", 1)
    return _floor(f"{number / size:.3g}{unit}", number, spent.uncounted)


def _floor(text: str, known: float, unknown: int) -> str:
    """If some spawns reported nothing, the known amount is only a lower bound."""
    return text if not unknown else f"≥ {text}" if known else "unknown"


def _size(size: int) -> str:
    if size < 1024:
        return f"{size} B"
    return f"{size / 1024:.1f} KiB" if size < 2**20 else f"{size / 2**20:.1f} MiB"


_SHARE_CHARS = 4_000_000
"""All prompts share this much room. So do all replies, all tool calls and all diffs."""
_MOST_CHARS = 200_000
_LEAST_CHARS = 400
_CALL_CHARS = 160
_GIST_KEYS = ("command", "file_path", "path", "pattern", "url", "query", "description")


@dataclass(frozen=True)
class Allowance:
    chars: int
    """The room for one spawn's prompt. Its reply, tool calls and diff each get as much."""
    play_chars: int
    """The room for one play's diff."""
    mask: Callable[[str], str]

    @classmethod
    def shared_by(cls, result: RunResult, mask: Callable[[str], str]) -> "Allowance":
        spawns = sum(len(play.path) + 1 for play in result.plays)
        each = min(max(_SHARE_CHARS // max(spawns, 1), _LEAST_CHARS), _MOST_CHARS)
        return cls(each, max(_SHARE_CHARS // 4 // max(len(result.plays), 1), each), mask)

    def clip(self, value: Any, chars: int | None = None) -> str:
        """Shorten a value. It is masked first, since half of a secret would not be found."""
        text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
        chars = chars or self.chars
        return text if len(text) <= chars else shorten(self.mask(text), chars)

    def trim(self, record: Record) -> Record:
        return trimmed(record, self.clip, self._calls)

    def _calls(self, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
        """Keep the latest calls that fit, with their inputs as text, and the others' names."""
        kept = calls[-max(self.chars // _CALL_CHARS, 1) :]
        chars = max(self.chars // max(len(kept), 1), _CALL_CHARS) // 2
        return (
            *(ToolCall(call.name) for call in calls[: len(calls) - len(kept)]),
            *(
                ToolCall(
                    call.name,
                    self.clip(_as_text(call.input), chars),
                    call.output and self.clip(call.output, chars),
                    call.error and self.clip(call.error, chars),
                )
                for call in kept
            ),
        )


def _as_text(input: Any) -> str:
    """Put what a call is about on the first line, and its other arguments below."""
    if not isinstance(input, dict):
        return "" if input is None else _plain(input)
    main = next((key for key in _GIST_KEYS if key in input), None)
    others = (f"{key}: {_plain(value)}" for key, value in input.items() if key != main)
    return "\n".join([*([_plain(input[main])] if main else []), *others])


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
