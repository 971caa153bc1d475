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
    from looppool.launch.delegated import take_over
    from looppool.model import events, records
    from looppool.model.executors import Elsewhere, Executor, Handover, Uplink
    from looppool.model.hosting import Agent, Host, Process
    from looppool.model.outcomes import Ending, Outcome, PlayResult, RunResult, Spent
    from looppool.model.runs import PlayInfo, PluginKeys, RunInfo, Subcommand
    from looppool.model.spawns import (
        Answer,
        Conversation,
        Denial,
        SpawnRequest,
        SpawnResult,
        ToolCall,
        UsageLimit,
    )
    from looppool.store.reading import StoredRun, open_run

_HOMES = {
    "api": ("play", "resume"),
    "errors": ("LooppoolError", "UsageError"),
    "hookspecs": ("hookimpl",),
    "launch.delegated": ("take_over",),
    "model": ("events", "records"),
    "model.executors": ("Elsewhere", "Executor", "Handover", "Uplink"),
    "model.hosting": ("Agent", "Host", "Process"),
    "model.outcomes": ("Ending", "Outcome", "PlayResult", "RunResult", "Spent"),
    "model.runs": ("PlayInfo", "PluginKeys", "RunInfo", "Subcommand"),
    "model.spawns": (
        *("Answer", "Conversation", "Denial", "SpawnRequest", "SpawnResult", "ToolCall"),
        "UsageLimit",
    ),
    "store.reading": ("StoredRun", "open_run"),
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
            if home == "model":
                return importlib.import_module(f"looppool.model.{name}")
            return getattr(importlib.import_module(f"looppool.{home}"), name)
    raise AttributeError(f"module 'looppool' has no attribute {name!r}")
