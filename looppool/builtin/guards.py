"""`writes`, `protect` and `append_only`: what a spawn may not change is put back."""

from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

import looppool
from looppool import PlayInfo, SpawnRequest, SpawnResult, hookimpl, records


class Guards:
    def __init__(self) -> None:
        self._guards: dict[str, dict[Path, looppool.Guard]] = {}
        """For each play that has guarded roles, a guard for each folder that it works in."""

    @hookimpl
    def looppool_record(self, play: PlayInfo, record: records.Record) -> None:
        """Note that a play has guarded roles, so that its first spawn fixes what is ignored."""
        if isinstance(record, records.Configured):
            for source in record.source.family():
                roles = [source.data.get("defaults"), *source.data["roles"].values()]
                if any(role and _is_guarded(role) for role in roles):
                    self._guards.setdefault(play.id, {})

    @hookimpl(wrapper=True, tryfirst=True)
    def looppool_before_spawn(self, request: SpawnRequest) -> Generator[None, Any, Any]:
        """Other plugins go first: they may move the spawn, and what they write is not its doing."""
        play_cwd = request.cwd
        answers = yield
        if _is_guarded(request.config):
            self._guard(request, play_cwd / request.cwd).watch(request)
        elif self._guards.get(request.play_id) == {}:  # a later role is guarded, and this is first
            self._guard(request, play_cwd).prepare(request.host)
        return answers

    @hookimpl
    def looppool_after_spawn(self, request: SpawnRequest, result: SpawnResult) -> str | None:
        if not _is_guarded(request.config):
            return None
        refusal = self._guard(request, request.cwd).judge(request)
        is_held_up = not result.ok and (result.limit or result.outage or result.declined)
        if refusal and (result.interrupted or result.fatal or is_held_up):
            request.host.warn(f"{request.role}: {refusal}")  # its verdict names the other cause
        return refusal

    @hookimpl
    def looppool_play_end(self, play: PlayInfo) -> None:
        self._guards.pop(play.id, None)

    def _guard(self, request: SpawnRequest, root: Path) -> "looppool.Guard":
        guards = self._guards.setdefault(request.play_id, {})
        if root not in guards:  # the members of a `parallel` role may both get here, and share one
            guards.setdefault(root, looppool.Guard(root, request.host.run_info))
        return guards[root]


def _is_guarded(keys: Mapping[str, Any]) -> bool:
    return keys.get("writes") is not None or bool(keys.get("protect") or keys.get("append_only"))
