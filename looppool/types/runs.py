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
from looppool.types.tasks import Backlog, Task

FORMAT = 8
"""The stored format. Raise it if a stored run would be misread, and see `store.formats`."""


class Options(Struct, frozen=True, kw_only=True):
    """The flags that hold for the whole run, resumes included."""

    workers: int = 1
    """How many plays are played at once (`-n`)."""
    maxfail: int | None = None
    """How many unsuccessful plays stop the run (`--maxfail`)."""
    max_cost_usd: float | None = None
    """The cost limit of the whole run, in US dollars (`--max-cost`)."""
    max_seconds: float | None = None
    """The time limit of the whole run, by the clock (`--max-time`)."""
    plugins: tuple[str, ...] = ()
    """The values of `-p`."""
    flags: dict[str, Any] = {}
    """The values of plugins' flags."""
    sandbox: bool = False
    """True under `--sandbox`."""

    def updated(self, **given: Any) -> "Options":
        """Return a copy with the given values, ignoring those that are None."""
        for name, value in given.items():
            if isinstance(value, int | float) and not value > 0:
                raise UsageError(f"{name} cannot be {value} (give a number above 0)")
        return replace(self, **{name: value for name, value in given.items() if value is not None})


class Manifest(Struct, frozen=True, kw_only=True):
    """`run.json`: all that is needed to start any of the run's plays."""

    v: int = FORMAT
    """The version of the stored format."""
    id: str
    """The run's id."""
    created: float
    """When the run was started, in epoch seconds."""
    project: str = ""
    """The folder that the run was started in."""
    source: Source
    """The playbook as it was written, with its templates."""
    sets: tuple[str, ...] = ()
    """The changes that `--set` has made to it."""
    given: dict[str, Any] = {}
    """The variables that the user gave, the task among them."""
    task_path: str | None = None
    """The file that the task was read from, if that is in the project."""
    plays: dict[str, dict[str, Any]]
    """Each play's id, and its values from the matrix."""
    options: Options = Options()
    """The flags that hold for the whole run."""
    base_commit: str | None = None
    """The commit that the run began at, or None if there was none."""
    base_branch: str | None = None
    """The branch that the run began on, or None if there was none."""
    worktrees: str | None = None
    """The folder for the run's worktrees. None means `.looppool/worktrees/RUN` in the project."""
    taken_up: float = 0.0
    """When the run was last started or resumed, in epoch seconds."""
    earlier_seconds: float = 0.0
    """The wall-clock time that earlier runners had spent on the run by then."""
    away: dict[str, int] | None = None
    """The plays that the run's executor now has, with their tickets. None without an executor."""
    backlog: Backlog | None = None
    """The tasks, if the matrix has any."""

    def task_of(self, play_id: str) -> Task | None:
        backlog = self.backlog
        return backlog.tasks[self.plays[play_id][backlog.variable]] if backlog else None

    def seconds_until(self, moment: float) -> float:
        """Return the wall-clock time that runners had spent on the run by `moment`."""
        return self.earlier_seconds + max(moment - self.taken_up, 0)


class RunInfo(Struct, frozen=True, kw_only=True):
    """A run that is starting, or being resumed."""

    id: str
    """The run's id."""
    playbook: str
    """The playbook's name, which is that of its file without the extension."""
    project: Path
    """The folder that the run was started in."""
    folder: Path
    """The folder in which the run is stored."""
    plays: tuple[str, ...]
    """The ids of the plays that are to be played now."""
    earlier: tuple[PlayResult, ...]
    """The results so far of the plays that earlier runners started."""
    budget: Budget
    """The limits of each play."""
    options: Options
    """The flags that hold for the whole run."""
    config: Mapping[str, Any]
    """Plugins' top-level keys, by plugin name."""
    warnings: tuple[str, ...]
    """Lines for people, which say what is doubtful about the run."""
    mask: Callable[[str], str]
    """Masks the secrets in a text."""
    base_commit: str | None = None
    """The commit that the run began at, or None if there was none."""
    merges_into: str | None = None
    """Under `workspace.merge`, the branch that the run began on."""
    delegated: bool = False
    """True on a worker that plays one play of another machine's run. Hooks fire on both."""
    may_run: tuple[str, ...] = ()
    """Lines for people, which say what the agents may run and where that came from."""
    confined: str = ""
    """A line for people, which says what runs in a sandbox. It is empty if nothing does."""
    payers: tuple[str, ...] = ()
    """Lines for people, which say who pays for the agents."""
    inner_budgets: Mapping[str, Budget] = {}
    """The budgets of the `playbook` roles, by name. Each holds anew at every entry."""
    until: float | None = None
    """The moment that `--until` names, in epoch seconds."""
    tasks: str = ""
    """A line for people, which says how many tasks were left out. It is empty with no tasks."""
    waiting: Mapping[str, str] = {}
    """The plays that cannot start yet, each with what it needs."""
    uncommitted: int = 0
    """How many files differ from the last commit, if a new run is to work in the user's own."""


def _not_played_here() -> list[str]:
    raise LooppoolError("the play is not being played here, so its changes are not known")


class PlayInfo(Struct, frozen=True, kw_only=True):
    """A play that is being played, as hooks see it."""

    id: str
    """The play's id, such as `migrate[src/a.py]`."""
    run: RunInfo
    """The run that it is part of."""
    folder: Path
    """The folder that holds the play's journal."""
    changed_files: Callable[[], list[str]] = _not_played_here
    """Returns the paths that the play has changed so far, relative to its working folder.

    It raises `LooppoolError` where they cannot be known: outside git, and anywhere but in the
    hooks of the runner that is playing it, from its first spawn until its work is committed.
    """
    task: Task | None = None
    """Its task, if the matrix has tasks."""
