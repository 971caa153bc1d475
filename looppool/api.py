"""Playing, resuming, showing and undoing from Python."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from looppool.errors import UsageError
from looppool.pluginmanager.manager import Plugins
from looppool.run.config import Config, plugins_of, settings
from looppool.run.keyword import select_stored
from looppool.run.resume import resume as resume_run
from looppool.run.start import start
from looppool.store.stored_run import open_run
from looppool.types.outcomes import RunResult
from looppool.types.units import next_time_of_day, parse_duration
from looppool.types.work import Patch, UndoResult


def play(
    playbook: str | os.PathLike[str],
    task: str = "",
    *,
    vars: Mapping[str, Any] | None = None,
    set: Mapping[str, Any] | None = None,
    plugins: Sequence[str | object] = (),
    cwd: str | os.PathLike[str] = ".",
    workers: int | None = None,
    select: str | None = None,
    limit: int | None = None,
    maxfail: int | None = None,
    max_cost: float | None = None,
    max_time: float | str | None = None,
    flags: Mapping[str, Any] | None = None,
    sandbox: bool = False,
    until: str | None = None,
) -> RunResult:
    """Play a playbook, by path or shipped name, as `looppool play` does.

    `set` maps key paths such as `"budget.cost"` to values. `plugins` takes plugin objects as well
    as what `-p` takes, and `flags` has the values of plugins' flags: `{"verbosity": 0}` shows
    progress. A mistake that is found before anything is spawned raises `UsageError`; whatever
    happens later is in the result.
    """
    project = Path(cwd).resolve()
    given = dict(vars or {})
    if task:
        given["task"] = task
    config = Config.load(
        os.fspath(playbook), project, Plugins(plugins, project), settings(set), given
    )
    config = _with_options(
        config, flags, select, limit, workers, maxfail, max_cost, max_time, sandbox, until
    )
    return start(config)


def resume(
    run: str | None = None,
    *,
    approve: bool | None = None,
    message: str | None = None,
    reload: bool = False,
    set: Mapping[str, Any] | None = None,
    plugins: Sequence[str | object] = (),
    cwd: str | os.PathLike[str] = ".",
    workers: int | None = None,
    select: str | None = None,
    limit: int | None = None,
    maxfail: int | None = None,
    max_cost: float | None = None,
    max_time: float | str | None = None,
    flags: Mapping[str, Any] | None = None,
    sandbox: bool = False,
    until: str | None = None,
) -> RunResult:
    """Resume a stored run, by default the latest, as `looppool resume` does.

    `approve=False` rejects. Plugin objects are not stored with a run, so give them again.
    """
    stored = open_run(run, cwd=Path(cwd))
    config = Config.of_run(stored, plugins_of(stored, plugins), settings(set), reload)
    config = _with_options(
        config, flags, select, limit, workers, maxfail, max_cost, max_time, sandbox, until
    )
    return resume_run(config, stored, approve=approve, message=message)


def diff(
    run: str | None = None,
    *,
    cwd: str | os.PathLike[str] = ".",
    select: str | None = None,
    spawn: int | None = None,
    stat: bool = False,
    secrets: bool = False,
) -> Patch:
    """Give the work of a stored run, by default the latest, as `looppool diff` does in a pipe."""
    from looppool.morning import diff

    stored = open_run(run, cwd=Path(cwd))
    plays = select_stored(stored, select)
    mask = Plugins((), stored.layout.project).masker().text
    shown: diff.Secrets = "shown" if secrets else "left out"
    return diff.diff(stored, plays, mask, spawn=spawn, stat=stat, secrets=shown)


def undo(
    run: str | None = None,
    *,
    cwd: str | os.PathLike[str] = ".",
    select: str | None = None,
    cut_off: Literal["undo", "spare"] | None = None,
    spare: Sequence[str] = (),
) -> list[UndoResult]:
    """Take the work of a stored run out, as `looppool undo` does. There is a result for each play.

    Where the user's own edits are in the way, it raises `UsageError` and has changed nothing.
    """
    from looppool.morning import undo

    if cut_off not in (None, "undo", "spare"):
        raise UsageError(f"cut_off cannot be {cut_off!r} (give 'undo' or 'spare')")
    stored = open_run(run, cwd=Path(cwd))
    files = [spare] if isinstance(spare, str) else spare
    return undo.undo(stored, select_stored(stored, select), cut_off, files)


def _with_options(
    config: Config,
    flags: Mapping[str, Any] | None,
    select: str | None,
    limit: int | None,
    workers: int | None,
    maxfail: int | None,
    max_cost: float | None,
    max_time: float | str | None,
    sandbox: bool,
    until: str | None,
) -> Config:
    """Lay the arguments of `play` or `resume` over a config. Nothing is shown unless asked for."""
    with _reading("until"):
        end = None if until is None else next_time_of_day(until, time.time())
    with _reading("max_time"):
        max_seconds = None if max_time is None else parse_duration(max_time)
    return config.with_options(
        {"verbosity": None, **(flags or {})},
        keyword=select,
        limit=limit,
        until=end,
        sandbox=sandbox,
        workers=workers,
        maxfail=maxfail,
        max_cost_usd=max_cost,
        max_seconds=max_seconds,
    )


class _BadArgument(UsageError, ValueError):
    """This is a `ValueError` too, since that is what 0.1.0 raised for a bad `max_time`."""


@contextmanager
def _reading(argument: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise _BadArgument(f"{argument}: {error}") from None
