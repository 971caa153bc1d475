"""looppool: pytest for agent loops.

The names here, `looppool.supervisor` and `looppool.testing` are public, and keep working from
release to release. Everything else is private. They are imported on first use, since every plugin
imports this module.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from looppool.agents.claude.agent import ClaudeAgent
    from looppool.agents.command import CommandAgent
    from looppool.api import diff, play, resume, undo
    from looppool.errors import LooppoolError, Pause, TemplateError, UsageError
    from looppool.hookspecs import hookimpl
    from looppool.run.remote import take_over
    from looppool.store.stored_run import StoredRun, open_run
    from looppool.system.files import read_text
    from looppool.system.markdown import markdown_lines, prose_lines, split_front_matter
    from looppool.system.shell_script import ShellScript
    from looppool.tasks.fields import parse_task
    from looppool.types import events, records
    from looppool.types.access import Access, Sandbox
    from looppool.types.agent import Agent, Payer
    from looppool.types.events import ToolCall
    from looppool.types.executors import Elsewhere, Executor, Handover, Uplink
    from looppool.types.extensions import PluginKeys, Subcommand
    from looppool.types.masker import is_secret_name
    from looppool.types.outcomes import ChangeSize, Ending, Outcome, PlayResult, RunResult, Spent
    from looppool.types.playbook import ProofKeys
    from looppool.types.proof import Claim, Findings, Objection, TestCommand, TestResult, TestRun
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
    from looppool.types.tasks import Task
    from looppool.types.tries import Measurement, Try
    from looppool.types.work import Patch, UndoResult
    from looppool.views.history import History
    from looppool.views.report import Report
    from looppool.views.terminal.live_view import LiveView
    from looppool.views.terminal.question import ask_user
    from looppool.workspace.guards.guard import Guard

_HOMES = {
    "agents.claude.agent": ("ClaudeAgent",),
    "agents.command": ("CommandAgent",),
    "api": ("diff", "play", "resume", "undo"),
    "errors": ("LooppoolError", "Pause", "TemplateError", "UsageError"),
    "hookspecs": ("hookimpl",),
    "run.remote": ("take_over",),
    "store.stored_run": ("StoredRun", "open_run"),
    "system.files": ("read_text",),
    "system.markdown": ("markdown_lines", "prose_lines", "split_front_matter"),
    "system.shell_script": ("ShellScript",),
    "tasks.fields": ("parse_task",),
    "types": ("events", "records"),
    "types.access": ("Access", "Sandbox"),
    "types.agent": ("Agent", "Payer"),
    "types.events": ("ToolCall",),
    "types.executors": ("Elsewhere", "Executor", "Handover", "Uplink"),
    "types.extensions": ("PluginKeys", "Subcommand"),
    "types.masker": ("is_secret_name",),
    "types.outcomes": ("ChangeSize", "Ending", "Outcome", "PlayResult", "RunResult", "Spent"),
    "types.playbook": ("ProofKeys",),
    "types.proof": ("Claim", "Findings", "Objection", "TestCommand", "TestResult", "TestRun"),
    "types.runs": ("PlayInfo", "RunInfo"),
    "types.spawns": (
        "Answer", "Conversation", "Denial", "Host", "Process", "Program", "SpawnRequest",
        "SpawnResult", "UsageLimit",
    ),
    "types.tasks": ("Task",),
    "types.tries": ("Measurement", "Try"),
    "types.work": ("Patch", "UndoResult"),
    "views.history": ("History",),
    "views.report": ("Report",),
    "views.terminal.live_view": ("LiveView",),
    "views.terminal.question": ("ask_user",),
    "workspace.guards.guard": ("Guard",),
}  # fmt: skip
"""The public names, by the module that each is imported from when it is first used."""

__all__ = [
    "Access", "Agent", "Answer", "ChangeSize", "Claim", "ClaudeAgent", "CommandAgent",
    "Conversation", "Denial", "Elsewhere", "Ending", "Executor", "Findings", "Guard", "Handover",
    "History", "Host", "LiveView", "LooppoolError", "Measurement", "Objection", "Outcome", "Patch",
    "Pause", "Payer", "PlayInfo", "PlayResult", "PluginKeys", "Process", "Program", "ProofKeys",
    "Report", "RunInfo", "RunResult", "Sandbox", "ShellScript", "SpawnRequest", "SpawnResult",
    "Spent", "StoredRun", "Subcommand", "Task", "TemplateError", "TestCommand", "TestResult",
    "TestRun", "ToolCall", "Try", "UndoResult", "Uplink", "UsageError", "UsageLimit", "ask_user",
    "diff", "events", "hookimpl", "is_secret_name", "markdown_lines", "open_run", "parse_task",
    "play", "prose_lines", "read_text", "records", "resume", "split_front_matter", "take_over",
    "undo",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            if home == "types":  # these two names are modules
                return importlib.import_module(f"looppool.types.{name}")
            return getattr(importlib.import_module(f"looppool.{home}"), name)
    raise AttributeError(f"module 'looppool' has no attribute {name!r}")
