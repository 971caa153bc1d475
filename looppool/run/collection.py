"""Collecting a run's plays: one for each combination of the matrix, selected by `-k` and `--lf`."""

import itertools
import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from looppool.errors import UsageError
from looppool.playbook import variables
from looppool.run.config import Config
from looppool.store.stored_run import StoredRun, stored_runs
from looppool.system.files import read_text
from looppool.system.globs import matching
from looppool.templates.renderer import Templates, texts_in
from looppool.types.limits import MIB, PLAYS
from looppool.types.outcomes import Outcome
from looppool.types.playbook import Axis, Playbook
from looppool.types.source import PlaybookError, Problem
from looppool.types.text import well_formed
from looppool.workspace.git import Git, in_repository

Plays = dict[str, dict[str, Any]]
"""Each play's id, and its values from the matrix."""


def collect(config: Config, last_failed: bool = False) -> Plays:
    playbook, keyword = config.playbook, config.keyword
    config.require_sound(*variables.missing(playbook, config.given))
    plays = _combinations(playbook, variables.resolve(playbook, config.given), config.project)
    chosen = select(plays, keyword)
    if not chosen:
        raise UsageError(f"-k {keyword!r} selects none of {len(plays)} plays (see --collect-only)")
    if last_failed:
        done = _completed_last_time(config)
        chosen = [play_id for play_id in chosen if play_id not in done]
        if not chosen:
            raise UsageError("--lf: every play completed last time (leave it out to play them all)")
    return {play_id: plays[play_id] for play_id in chosen}


def select_stored(run: StoredRun, keyword: str | None) -> list[str]:
    if not (chosen := select(run.manifest.plays, keyword)):
        raise UsageError(f"-k {keyword!r} selects no play of run {run.id} (see `looppool show`)")
    return chosen


def _completed_last_time(config: Config) -> set[str]:
    """Each play is judged by the latest run of this playbook that started it."""
    outcomes = {}
    for run in stored_runs(config.project):
        if run.manifest.source.name == config.playbook.name:
            outcomes.update({play.id: play.outcome for play in run.result().plays})
    return {play_id for play_id, outcome in outcomes.items() if outcome is Outcome.COMPLETED}


def _combinations(playbook: Playbook, vars: Mapping[str, Any], project: Path) -> Plays:
    if not playbook.matrix:
        return {playbook.name: {}}
    axes = {
        name: _values(playbook, name, {"task": "", **vars}, project) for name in playbook.matrix
    }
    if (count := math.prod(map(len, axes.values()))) > PLAYS:
        raise _error(playbook, (), f"the matrix has {count:,} plays (the limit is {PLAYS:,})")
    plays: Plays = {}
    seen: Counter[str] = Counter()
    for combination in itertools.product(*axes.values()):
        label = "-".join(map(_label, combination))
        play_id = f"{playbook.name}[{label}]"
        while play_id in plays:
            seen[label] += 1
            play_id = f"{playbook.name}[{label}#{seen[label] + 1}]"
        plays[play_id] = dict(zip(axes, combination, strict=True))
    return plays


def _label(value: Any) -> str:
    if isinstance(value, dict):
        return "-".join(map(_label, value.values()))
    return " ".join(value.split()) if isinstance(value, str) else json.dumps(value)


def _values(playbook: Playbook, name: str, vars: Mapping[str, Any], project: Path) -> list[Any]:
    axis, templates = playbook.matrix[name], Templates(playbook.source)
    if not isinstance(axis, Axis):
        rendered = templates.value(axis, vars)
        is_list_variable = (
            len(axis) == 1 and isinstance(axis[0], str) and isinstance(rendered[0], list)
        )
        values, why = rendered[0] if is_list_variable else rendered, "the list is empty"
    elif axis.glob is not None:
        pattern = templates.text(axis.glob, vars)
        values, why = _files(pattern, project), f"no file that git would keep matches {pattern!r}"
    else:
        file = templates.text(axis.lines or "", vars)
        try:
            lines = read_text(project / file, 64 * MIB).split("\n")
        except OSError as error:
            complaint = f"{file} cannot be read: {error.strerror} (it is relative to {project})"
            raise _error(playbook, (name,), complaint) from None
        values, why = [line.strip() for line in lines if line.strip()], f"{file} has no lines"
    if not values:
        raise _error(playbook, (name,), f"the matrix is empty: {why} (give {name} some values)")
    for _, text in texts_in(values):
        if text != well_formed(text):
            raise _error(playbook, (name,), f"{text!a} is not UTF-8 (rename it, or leave it out)")
    return list(values)


def _files(pattern: str, project: Path) -> list[str]:
    """The files that match, apart from those that git ignores, which no worktree would have."""
    found = matching(pattern, project)
    if in_repository(project):
        known = set(Git(project).paths("ls-files", "-zco", "--exclude-standard"))
        found = [path for path in found if Path(path).as_posix() in known]
    return [Path(path).as_posix() for path in found if os.path.isfile(project / path)]


def _error(playbook: Playbook, path: tuple[str, ...], text: str) -> PlaybookError:
    return PlaybookError([Problem(playbook.source.place(("matrix", *path)), text)])


def select(play_ids: Iterable[str], expression: str | None) -> list[str]:
    """Apply `-k` as pytest does: words that an id must hold, with `and`, `or`, `not` and brackets.

    Case does not matter. A whole id also selects its play, whatever it holds.
    """
    play_ids = list(play_ids)
    if not expression or not expression.strip():
        return play_ids
    if expression in play_ids:
        return [expression]
    return [play_id for play_id in play_ids if _Match(expression, play_id.lower()).whole()]


class _Match:
    def __init__(self, expression: str, subject: str) -> None:
        self.expression, self.subject = expression, subject
        self.tokens = re.findall(r"[()]|[^\s()]+", expression)[::-1]

    def whole(self) -> bool:
        holds = self._any()
        if self.tokens:
            self._refuse("`and` or `or`")
        return holds

    def _any(self) -> bool:
        holds = self._all()
        while self._accept("or"):
            holds |= self._all()
        return holds

    def _all(self) -> bool:
        holds = self._one()
        while self._accept("and"):
            holds &= self._one()
        return holds

    def _one(self) -> bool:
        if self._accept("not"):
            return not self._one()
        if self._accept("("):
            holds = self._any()
            return holds if self._accept(")") else self._refuse("`)`")
        if not self.tokens or self.tokens[-1] in ("and", "or", ")"):
            self._refuse("a word")
        return self.tokens.pop().lower() in self.subject

    def _accept(self, token: str) -> bool:
        return self.tokens[-1:] == [token] and bool(self.tokens.pop())

    def _refuse(self, expected: str) -> NoReturn:
        found = repr(self.tokens[-1]) if self.tokens else "the end"
        raise UsageError(
            f"-k {self.expression!r}: expected {expected} at {found} (such as 'api and not test')"
        )
