"""`writes`, `protect` and `append_only`: what a spawn may not change is put back."""

from collections.abc import Generator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from looppool import PlayInfo, SpawnRequest, SpawnResult, hookimpl, records

if TYPE_CHECKING:
    from looppool.workspace.guards.guard import Guard

_guards: dict[Path, dict[Path, "Guard"]] = {}
"""For each play that has guarded roles, by its folder: a guard for each place that it works in."""


@hookimpl
def looppool_record(play: PlayInfo, record: records.Record) -> None:
    """Notes that a play has guarded roles, so that its very first spawn fixes what is ignored."""
    if isinstance(record, records.Configured):
        for source in record.source.family():
            roles = [source.data.get("defaults"), *source.data["roles"].values()]
            if any(map(_is_guarded, filter(None, roles))):
                _guards.setdefault(play.folder, {})


@hookimpl(wrapper=True, tryfirst=True)
def looppool_before_spawn(request: SpawnRequest) -> Generator[None, Any, Any]:
    """Around the other plugins: they may move the spawn, and what they write is not its doing."""
    play_cwd = request.cwd
    answers = yield
    if _is_guarded(request.config):
        _guard(request, play_cwd / request.cwd).watch(request)
    elif _guards.get(request.host.folder) == {}:
        _guard(request, play_cwd).prepare(request.host)
    return answers


@hookimpl
def looppool_after_spawn(request: SpawnRequest, result: SpawnResult) -> str | None:
    if not _is_guarded(request.config):
        return None
    refusal = _guard(request, request.cwd).judge(request)
    if refusal and (result.interrupted or result.limit or result.fatal):
        request.host.warn(f"{request.role}: {refusal}")  # its verdict will speak of the other cause
    return refusal


@hookimpl
def looppool_play_end(play: PlayInfo) -> None:
    _guards.pop(play.folder, None)


def _is_guarded(keys: Mapping[str, Any]) -> bool:
    return keys.get("writes") is not None or bool(keys.get("protect") or keys.get("append_only"))


def _guard(request: SpawnRequest, root: Path) -> "Guard":
    from looppool.workspace.guards.guard import Guard

    folder = request.host.folder
    return _guards.setdefault(folder, {}).setdefault(root, Guard(root, request.host.run_info))
