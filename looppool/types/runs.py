"""A run as it is stored, and as plugins see it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from looppool.errors import LooppoolError, UsageError
from looppool.types.outcomes import PlayResult
from looppool.types.playbook import Budget
from looppool.types.source import Source

FORMAT = 2
"""The stored format. If a stored run would be misread, raise it and add an upgrade to the codec."""


class Options(Struct, frozen=True, kw_only=True):
    """The flags that hold for the whole run, resumes included."""

    workers: int = 1
    maxfail: int | None = None
    max_cost_usd: float | None = None
    max_seconds: float | None = None
    plugins: tuple[str, ...] = ()
    flags: dict[str, Any] = {}
    """The values of plugins' flags."""

    def updated(self, **given: Any) -> "Options":
        """With those of `given` that are not None."""
        for name, value in given.items():
            if isinstance(value, int | float) and not value > 0:
                raise UsageError(f"{name} cannot be {value} (give a number above 0)")
        return replace(self, **{name: value for name, value in given.items() if value is not None})


class Manifest(Struct, frozen=True, kw_only=True):
    """`run.json`: all that is needed to start any of the run's plays."""

    v: int = FORMAT
    id: str
    created: float
    project: str = ""
    """The folder that the run was started in."""
    source: Source
    sets: tuple[str, ...] = ()
    given: dict[str, Any] = {}
    """The variables that the user gave, the task among them."""
    task_path: str | None = None
    """The file that the task was read from, if that is in the project."""
    plays: dict[str, dict[str, Any]]
    """Each play's id, and its values from the matrix."""
    options: Options = Options()
    base_commit: str | None = None
    base_branch: str | None = None
    taken_up: float = 0.0
    """When a runner last took the run up."""
    earlier_seconds: float = 0.0
    """Wall-clock time that runners had spent on it by then."""
    away: dict[str, int] | None = None
    """For a run that an executor plays: the plays that it has now, with their tickets."""

    def seconds_until(self, moment: float) -> float:
        """The wall-clock time that runners had spent on the run by an epoch second."""
        return self.earlier_seconds + max(moment - self.taken_up, 0)


class RunInfo(Struct, frozen=True, kw_only=True):
    """A run that is starting, or being resumed."""

    id: str
    playbook: str
    project: Path
    folder: Path
    plays: tuple[str, ...]
    """The ids of the plays that are to be played now."""
    earlier: tuple[PlayResult, ...]
    """Where the plays that were started before now stand."""
    budget: Budget
    options: Options
    config: Mapping[str, Any]
    """Plugins' top-level keys, by plugin name."""
    warnings: tuple[str, ...]
    mask: Callable[[str], str]
    """Masks the secrets in a text."""
    base_commit: str | None = None
    merges_into: str | None = None
    """Under `workspace.merge`, the branch that the run began on."""
    delegated: bool = False
    """This is one play of a run that was started on another machine, where hooks fire too."""


def _not_played_here() -> list[str]:
    raise LooppoolError("the play is not being played here, so its changes are not known")


class PlayInfo(Struct, frozen=True, kw_only=True):
    id: str
    run: RunInfo
    folder: Path
    """Where its journal is."""
    changed_files: Callable[[], list[str]] = _not_played_here
    """Gives the paths that the play has changed so far, from the folder that it works in.

    It raises `LooppoolError` where they cannot be known: outside git, and anywhere but in the
    hooks of the runner that is playing it, from its first spawn until its work is committed.
    """
