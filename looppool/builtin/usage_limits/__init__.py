"""Telling a usage limit from other failures. The runner does the waiting."""

import re
import time
from collections.abc import Generator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from looppool import PluginKeys, SpawnRequest, SpawnResult, UsageLimit, hookimpl

_NAME = "usage_limits"


class Keys(Struct):
    """More ways in which an agent says that it has met a usage limit, and what to do at one."""

    patterns: list[str] = []
    extra: Literal["wait", "use"] = "wait"

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            try:
                matches_anything = re.search(pattern, "")
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
            if matches_anything:
                raise ValueError(f"{pattern!r} would take every failure for a usage limit")


@hookimpl
def looppool_keys() -> PluginKeys:
    return PluginKeys(_NAME, playbook=Keys)


@hookimpl
def looppool_before_spawn(request: SpawnRequest) -> None:
    if request.host.run_info.config.get(_NAME, {}).get("extra") == "use":
        request.may_use_extra = True


@hookimpl(wrapper=True)
def looppool_spawn(request: SpawnRequest) -> Generator[None, SpawnResult, SpawnResult]:
    result = yield
    if request.kind != "agent" or not isinstance(result, SpawnResult) or not _may_be_limit(result):
        return result
    # These compile many patterns, which a run that meets no failure need not wait for.
    from looppool.builtin.usage_limits.notices import notice_in
    from looppool.builtin.usage_limits.resets import reset_time

    patterns = request.host.run_info.config.get(_NAME, {}).get("patterns", ())
    notice = notice_in(result.error or "", patterns) or notice_in(result.output, patterns)
    if notice is None:
        return result
    first_line = notice.partition("\n")[0]
    error = result.error if first_line in (result.error or "") else first_line
    limit = UsageLimit(reset_time(notice, time.time()))
    return replace(result, error=error, limit=limit, outage=False, broken=False)


def _may_be_limit(result: SpawnResult) -> bool:
    """True for a failure, unless the agent gave a reset time, which beats parsing its text."""
    has_reset = result.limit is not None and result.limit.resets_at is not None
    return not (result.ok or result.interrupted or result.timed_out or has_reset)
