"""Playing and resuming from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from looppool.pluginmanager.blame import blaming
from looppool.pluginmanager.manager import Plugins
from looppool.run import resume as resuming
from looppool.run import start as starting
from looppool.run.config import load
from looppool.store.codec import encode
from looppool.store.stored_run import open_run
from looppool.types.outcomes import RunResult
from looppool.types.runs import Options
from looppool.types.units import parse_duration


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
) -> RunResult:
    """Play a playbook, by path or shipped name, as `looppool play` does.

    `set` maps key paths such as `"budget.cost"` to values. `plugins` takes plugin objects as well
    as what `-p` takes, and `flags` has the values of plugins' flags: `{"verbosity": 0}` shows
    progress. A mistake that is found before anything is spawned raises `UsageError`; whatever
    happens later is in the result.
    """
    project = Path(cwd).resolve()
    given = {**(vars or {}), **({"task": task} if task else {})}
    loaded = load(os.fspath(playbook), project, Plugins(plugins, project), settings(set), given)
    options = _options(Options(), loaded.plugins, workers, maxfail, max_cost, max_time, flags)
    return starting.start(loaded, starting.collect(loaded, select), options, limit)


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
) -> RunResult:
    """Take up a stored run, by default the latest, as `looppool resume` does.

    `approve=False` rejects. Plugin objects are not stored with a run, so give them again.
    """
    stored = open_run(run, cwd=Path(cwd))
    loaded = resuming.load_stored(stored, plugins, settings(set), reload)
    earlier = stored.manifest.options
    options = _options(earlier, loaded.plugins, workers, maxfail, max_cost, max_time, flags)
    return resuming.resume(
        stored, loaded, options, keyword=select, limit=limit, approve=approve, message=message
    )


def settings(values: Mapping[str, Any] | None) -> list[str]:
    """A mapping as `--set` would have it. JSON is YAML."""
    return [f"{path}={encode(value).decode()}" for path, value in (values or {}).items()]


def _options(
    earlier: Options,
    plugins: Plugins,
    workers: int | None,
    maxfail: int | None,
    max_cost: float | None,
    max_time: float | str | None,
    flags: Mapping[str, Any] | None,
) -> Options:
    with blaming(plugins):
        defaults = plugins.flag_defaults()
    return earlier.updated(
        workers=workers,
        maxfail=maxfail,
        max_cost_usd=max_cost,
        max_seconds=None if max_time is None else parse_duration(max_time),
        plugins=tuple(dict.fromkeys(plugins.specs)),
        flags={**defaults, **earlier.flags, "verbosity": None, **(flags or {})},
    )
