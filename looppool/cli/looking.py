"""What the commands that look at a stored run share."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from looppool.errors import LooppoolError
from looppool.store.stored_run import StoredRun, open_run, stored_runs
from looppool.types.outcomes import RunResult
from looppool.types.playbook import Budget
from looppool.types.records import Configured, Record
from looppool.types.runs import RunInfo

LIVE_RUN_HELP = "a run's id, or part of it (default: the latest that is running)"


def run_in_hand(name: str | None) -> StoredRun:
    """An old run that was resumed is more likely meant than a newer one that has ended."""
    live = [] if name else [run for run in stored_runs(Path.cwd()) if run.is_live]
    return live[-1] if live else open_run(name)


def readable(run: StoredRun, play_id: str) -> Iterator[Record]:
    """A journal as far as it goes. The play's result tells of any damage."""
    with suppress(LooppoolError):
        yield from run.records(play_id)


def only(play_ids: Iterable[str], result: RunResult) -> RunResult:
    chosen = set(play_ids)
    plays = tuple(play for play in result.plays if play.id in chosen)
    return replace(result, plays=plays, pending=tuple(i for i in result.pending if i in chosen))


def as_info(run: StoredRun, plays: Iterable[str], records: Iterable[Record]) -> RunInfo:
    """A stored run as the console knows a live one, under the latest budget among `records`."""
    rules = [record for record in records if isinstance(record, Configured)]
    return RunInfo(
        id=run.id,
        playbook=run.manifest.source.name,
        project=run.layout.project,
        folder=run.folder,
        plays=tuple(plays),
        earlier=(),
        budget=max(rules, key=lambda record: record.at).budget if rules else Budget(),
        options=run.manifest.options,
        config={},
        warnings=(),
        mask=str,
    )
