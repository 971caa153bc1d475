"""A stored run, in the types by which views are told of a live one."""

from collections.abc import Iterable

from msgspec.structs import replace

from looppool.playbook.builder import build
from looppool.store.stored_run import StoredRun
from looppool.types.extensions import Extensions
from looppool.types.outcomes import RunResult
from looppool.types.playbook import Budget
from looppool.types.records import Configured, Record
from looppool.types.runs import RunInfo


def stored_info(run: StoredRun, play_ids: Iterable[str], records: Iterable[Record]) -> RunInfo:
    """Describe a stored run as hooks see a live one, under the latest budget among `records`."""
    configured = [record for record in records if isinstance(record, Configured)]
    latest = max(configured, key=lambda record: record.at, default=None)
    backlog = run.manifest.backlog
    return RunInfo(
        id=run.id,
        playbook=run.manifest.source.name,
        project=run.layout.project,
        folder=run.folder,
        plays=tuple(play_ids),
        earlier=(),
        budget=latest.budget if latest else Budget(),
        inner_budgets=build(latest.source, Extensions(), []).inner_budgets if latest else {},
        options=run.manifest.options,
        config={},
        warnings=(),
        mask=lambda text: text,  # no plugin is loaded, and the records are masked already
        tasks=backlog.left_out() if backlog else "",
    )


def stored_result(run: StoredRun, play_ids: Iterable[str]) -> RunResult:
    """Return where a stored run stands, counting only some of its plays."""
    result = run.result()
    chosen = set(play_ids)
    plays = tuple(play for play in result.plays if play.id in chosen)
    pending = tuple(play_id for play_id in result.pending if play_id in chosen)
    waiting = {play_id: needs for play_id, needs in result.waiting.items() if play_id in chosen}
    return replace(result, plays=plays, pending=pending, waiting=waiting)
