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
    from looppool.types.agent import Agent, Host, Process
    from looppool.types.executors import Elsewhere, Executor, Handover, Uplink
    from looppool.types.outcomes import Ending, Outcome, PlayResult, RunResult, Spent
    from looppool.types.runs import PlayInfo, PluginKeys, RunInfo, Subcommand
    from looppool.types.spawns import (
        Answer,
        Conversation,
        Denial,
        SpawnRequest,
        SpawnResult,
        ToolCall,
        UsageLimit,
    )

_HOMES = {
    "api": ("play", "resume"),
    "errors": ("LooppoolError", "UsageError"),
    "hookspecs": ("hookimpl",),
    "run.remote": ("take_over",),
    "types": ("events", "records"),
    "types.executors": ("Elsewhere", "Executor", "Handover", "Uplink"),
    "types.agent": ("Agent", "Host", "Process"),
    "types.outcomes": ("Ending", "Outcome", "PlayResult", "RunResult", "Spent"),
    "types.runs": ("PlayInfo", "PluginKeys", "RunInfo", "Subcommand"),
    "types.spawns": (
        *("Answer", "Conversation", "Denial", "SpawnRequest", "SpawnResult", "ToolCall"),
        "UsageLimit",
    ),
    "store.stored_run": ("StoredRun", "open_run"),
}

__all__ = [
    "Agent", "Answer", "Conversation", "Denial", "Elsewhere", "Ending", "Executor", "Handover",
    "Host", "LooppoolError", "Outcome", "PlayInfo", "PlayResult", "PluginKeys", "Process",
    "RunInfo", "RunResult", "SpawnRequest", "SpawnResult", "Spent", "StoredRun", "Subcommand",
    "ToolCall", "Uplink", "UsageError", "UsageLimit", "events", "hookimpl", "open_run", "play",
    "records", "resume", "take_over",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            if home == "types":
                return importlib.import_module(f"looppool.types.{name}")
            return getattr(importlib.import_module(f"looppool.{home}"), name)
    raise AttributeError(f"module 'looppool' has no attribute {name!r}")
