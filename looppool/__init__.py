"""looppool: pytest for agent loops.

The names here, `looppool.supervisor` and `looppool.testing` are public, and keep working from
release to release. Everything else is private. They are imported on first use, since every plugin
imports this module.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from looppool.api import play, resume
    from looppool.errors import LooppoolError, UsageError
    from looppool.hookspecs import hookimpl
    from looppool.run.remote import take_over
    from looppool.store.stored_run import StoredRun, open_run
    from looppool.types import events, records
    from looppool.types.agent import Agent
    from looppool.types.events import ToolCall
    from looppool.types.executors import Elsewhere, Executor, Handover, Uplink
    from looppool.types.extensions import PluginKeys, Subcommand
    from looppool.types.outcomes import Ending, Outcome, PlayResult, RunResult, Spent
    from looppool.types.runs import PlayInfo, RunInfo
    from looppool.types.spawns import (
        Answer,
        Conversation,
        Denial,
        Host,
        Process,
        Program,
        SpawnRequest,
        SpawnResult,
        UsageLimit,
    )

_HOMES = {
    "api": ("play", "resume"),
    "errors": ("LooppoolError", "UsageError"),
    "hookspecs": ("hookimpl",),
    "run.remote": ("take_over",),
    "store.stored_run": ("StoredRun", "open_run"),
    "types": ("events", "records"),
    "types.agent": ("Agent",),
    "types.events": ("ToolCall",),
    "types.executors": ("Elsewhere", "Executor", "Handover", "Uplink"),
    "types.extensions": ("PluginKeys", "Subcommand"),
    "types.outcomes": ("Ending", "Outcome", "PlayResult", "RunResult", "Spent"),
    "types.runs": ("PlayInfo", "RunInfo"),
    "types.spawns": (
        *("Answer", "Conversation", "Denial", "Host", "Process", "Program", "SpawnRequest"),
        *("SpawnResult", "UsageLimit"),
    ),
}

__all__ = [
    "Agent", "Answer", "Conversation", "Denial", "Elsewhere", "Ending", "Executor", "Handover",
    "Host", "LooppoolError", "Outcome", "PlayInfo", "PlayResult", "PluginKeys", "Process",
    "Program", "RunInfo", "RunResult", "SpawnRequest", "SpawnResult", "Spent", "StoredRun",
    "Subcommand", "ToolCall", "Uplink", "UsageError", "UsageLimit", "events", "hookimpl",
    "open_run", "play", "records", "resume", "take_over",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            if home == "types":
                return importlib.import_module(f"looppool.types.{name}")
            return getattr(importlib.import_module(f"looppool.{home}"), name)
    raise AttributeError(f"module 'looppool' has no attribute {name!r}")
