"""Stored runs, from the outside: for `show`, reports, `tell` and `stop`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from looppool.errors import StorageError, UsageError, suggest
from looppool.rules.needs import Needs
from looppool.rules.state import State, apply
from looppool.store import inbox
from looppool.store.codec import JournalReader
from looppool.store.formats import refuse_newer, upgraded
from looppool.store.layout import Layout, link_runs, links_folder, runs_folder
from looppool.system.lock import is_held
from looppool.types.outcomes import Ending, Outcome, PlayResult, RunResult
from looppool.types.records import Ended, Record
from looppool.types.runs import Manifest

_DIED = Ending(Outcome.INTERRUPTED, "the runner died", signal=9, cause="died")


class StoredRun:
    """A run on disk. Reading it disturbs no runner."""

    def __init__(self, project: Path, run_id: str) -> None:
        self.layout = Layout(project, run_id)
        """The paths of the run's files, for looppool's own use."""
        self.id = run_id
        """The run's id."""

    @property
    def folder(self) -> Path:
        """The folder in which the run is stored."""
        return self.layout.folder

    @property
    def is_live(self) -> bool:
        """True if a runner is playing it."""
        return is_held(self.layout.lock)

    @property
    def is_going(self) -> bool:
        """True if a runner is playing it, or has left plays of it going on other machines."""
        return self.is_live or bool(self.manifest.away)

    @cached_property
    def manifest(self) -> Manifest:
        """The content of `run.json`, as it was when this was first read."""
        path = self.layout.manifest
        try:
            fields = msgspec.json.decode(path.read_bytes())
            refuse_newer(fields["v"], path)
            return msgspec.convert(upgraded(fields), Manifest)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise StorageError(f"{path} cannot be read: {error} (start a new run)") from None

    def records(self, play_id: str) -> Iterator[Record]:
        """A play's journal, with its secrets masked. A damaged record raises `LooppoolError`."""
        return JournalReader(self.layout.journal(play_id)).read()

    def result(self) -> RunResult:
        """Where the run stands. A damaged journal counts as far as it goes, and as failed."""
        live, away = self.is_live, self.manifest.away or {}
        states = {
            play_id: self._state(play_id, is_going=live or play_id in away)
            for play_id in self.manifest.plays
        }
        return run_result(self.manifest, states, self.manifest.seconds_until(last_at(states)))

    def _state(self, play_id: str, *, is_going: bool) -> State:
        state = State()
        try:
            for _, reached in JournalReader(self.layout.journal(play_id)).replay(state):
                state = reached
        except StorageError as error:
            return replace(state, ending=Ending(Outcome.FAILED, str(error)))
        has_died = state.source and not (state.ending or is_going)
        return apply(state, Ended(ending=_DIED)) if has_died else state

    def tell(self, text: str) -> None:
        """Add a note to the next agent spawn of each play that is going."""
        self._post(inbox.Tell(text))

    def stop(self, *, now: bool = False) -> None:
        """Pause the run once its current spawns end, or interrupt it `now`."""
        self._post(inbox.Stop(now))

    def _post(self, message: inbox.Tell | inbox.Stop) -> None:
        if not self.is_live:
            way_out = "if it is unfinished, `looppool resume` takes it up"
            raise UsageError(f"run {self.id} is not running ({way_out})")
        inbox.post(self.layout.inbox, message)


def last_at(states: Mapping[str, State]) -> float:
    return max(state.last_at for state in states.values())


def begun_plays(states: Mapping[str, State]) -> dict[str, PlayResult]:
    return {i: state.result(i) for i, state in states.items() if state.source or state.ending}


def run_result(manifest: Manifest, states: Mapping[str, State], seconds: float) -> RunResult:
    """Where a run stands, from the state of each of its plays."""
    begun = begun_plays(states)
    return RunResult(
        id=manifest.id,
        plays=tuple(begun.values()),
        pending=tuple(play_id for play_id in states if play_id not in begun),
        seconds=seconds,
        waiting=Needs(manifest.backlog, manifest.plays, begun.values()).waiting(),
    )


def stored_runs(project: Path) -> list[StoredRun]:
    """The project's runs, oldest first, which is the order of their ids."""
    with suppress(OSError):  # a reader that may not write here can do without the links
        link_runs(project)
    folders = {runs_folder(project), links_folder(project)}
    try:
        ids = {manifest.parent.name for folder in folders for manifest in folder.glob("*/run.json")}
    except OSError as error:
        complaint = f"{error.filename} cannot be read: {error.strerror}"
        raise StorageError(f"{complaint} (use the account that started the runs)") from None
    return [StoredRun(project, run_id) for run_id in sorted(ids)]


def open_run(run: str | None = None, *, cwd: str | Path = ".") -> StoredRun:
    """A stored run, by its id or a part of it that no other has. Default: the latest."""
    project = Path(cwd).resolve()
    runs = stored_runs(project)
    if not runs:
        raise UsageError(f"there are no runs in {project} (start one with `looppool play`)")
    if run is None:
        return runs[-1]
    matches = [r for r in runs if r.id == run] or [r for r in runs if run in r.id]
    if len(matches) != 1:
        way_out = suggest(run, [stored.id for stored in (matches or runs)[-5:]])
        raise UsageError(f"{run!r} names {len(matches) or 'no'} runs here ({way_out})")
    return matches[0]


def open_live_run(name: str | None) -> StoredRun:
    """Like `open_run`, but the default is the latest run that is live, if any is.

    An old run that is being resumed is more likely meant than a newer one that has ended.
    """
    live = [] if name else [run for run in stored_runs(Path.cwd()) if run.is_live]
    return live[-1] if live else open_run(name)
