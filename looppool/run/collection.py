"""Collecting a run's plays: one for each combination of the matrix, selected by `-k` and `--lf`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from looppool.errors import UsageError
from looppool.playbook import variables
from looppool.rules.needs import Needs
from looppool.run.config import Config
from looppool.run.keyword import select
from looppool.run.matrix import Matrix, Plays
from looppool.store.stored_run import stored_runs
from looppool.types.outcomes import Outcome, PlayResult
from looppool.types.tasks import Backlog

_WARNINGS_SHOWN = 20


@dataclass(frozen=True)
class Collection:
    plays: Plays
    """They are in the order in which one worker would take them."""
    backlog: Backlog | None = None
    warnings: tuple[str, ...] = ()

    @property
    def needs(self) -> Needs:
        return Needs(self.backlog, self.plays)

    def only(self, play_ids: Iterable[str]) -> "Collection":
        return replace(self, plays={play_id: self.plays[play_id] for play_id in play_ids})


def collect(config: Config, last_failed: bool = False) -> Collection:
    """With tasks, there may be no play left. Without them, that is a mistake."""
    playbook, keyword = config.playbook, config.keyword
    config.require_sound(*variables.missing(playbook, config.given))
    matrix = Matrix(config, variables.resolve(playbook, config.given))
    plays = matrix.plays
    chosen = select(plays, keyword)
    if plays and not chosen:
        raise UsageError(f"-k {keyword!r} selects none of {len(plays)} plays (see --collect-only)")
    completed = _completed_last_time(config) if last_failed else {}
    chosen = [play_id for play_id in chosen if play_id not in completed]
    if playbook.task_variable:
        return _with_tasks(config, matrix, {i: plays[i] for i in chosen}, completed)
    if not chosen:
        raise UsageError("--lf: every play completed last time (leave it out to play them all)")
    return Collection(plays, warnings=_capped(matrix.warnings)).only(chosen)


def _with_tasks(
    config: Config, matrix: Matrix, plays: Plays, completed: dict[str, PlayResult]
) -> Collection:
    from looppool.run.backlog import read_backlog, without  # most runs have no tasks

    backlog, doubts = read_backlog(config, matrix, plays)
    # A task whose plays had nothing to change is never finished, and must hold nobody up.
    idle = {play_id for play_id, play in completed.items() if play.changed_nothing}
    busy = {values[backlog.variable] for i, values in matrix.plays.items() if i not in idle}
    backlog = without(backlog, backlog.tasks.keys() - busy)
    playable = backlog.tasks.keys() - backlog.held.keys()
    plays = {i: values for i, values in plays.items() if values[backlog.variable] in playable}
    collection = Collection(plays, backlog, _capped([*matrix.warnings, *doubts]))
    # The plays that can never start in this run come last.
    return collection.only([*collection.needs.in_order(list(plays)), *plays])


def _completed_last_time(config: Config) -> dict[str, PlayResult]:
    """Each play is judged by the latest run of this playbook that started it."""
    results = {}
    for run in stored_runs(config.project):
        if run.manifest.source.name == config.playbook.name:
            results.update({play.id: play for play in run.result().plays})
    return {i: play for i, play in results.items() if play.outcome is Outcome.COMPLETED}


def _capped(warnings: list[str]) -> tuple[str, ...]:
    if (more := len(warnings) - _WARNINGS_SHOWN) <= 0:
        return tuple(warnings)
    return (*warnings[:_WARNINGS_SHOWN], f"there are {more:,} more warnings about the matrix")
