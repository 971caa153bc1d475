"""What a role's keys let codex do, as flags and settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from looppool import SpawnRequest
from looppool_codex.sandbox import check_args, sandbox_settings
from looppool_codex.settings import Settings, as_arguments, distrust, table

WRITING_RULES = frozenset({"Edit", "Write"})
_WORK_OUTSIDE = ("apps", "plugins", "browser_use", "computer_use")
"""The tools of these features, like those of MCP servers, are not held by codex's sandbox."""
_OWN_TOOLS = ("shell_tool", "view_image", "image_generation", "multi_agent", "goals")


def only_reads(config: Mapping[str, Any]) -> bool:
    is_reader = config["permissions"] == "read" and WRITING_RULES.isdisjoint(config["allow"])
    return is_reader or config["tools"] == ()  # codex cannot drop `apply_patch`


def with_permissions(request: SpawnRequest, loaded: Settings, scratch: Path) -> list[str]:
    """Return the role's `args`, after the settings that they may override and before the rest."""
    config, sandbox = request.config, request.access.sandbox
    has_tools = config["tools"] != ()
    settings: Settings = {}
    if sandbox or not has_tools:
        servers = table(loaded, "mcp_servers")
        settings["mcp_servers"] = {name: {"enabled": False} for name in servers}
        features = _WORK_OUTSIDE if has_tools else _WORK_OUTSIDE + _OWN_TOOLS
        settings |= {f"features.{name}": False for name in features}
    if not has_tools or (sandbox and not sandbox.network):
        settings["web_search"] = "disabled"
    arguments = [*as_arguments(settings), *config["args"], *as_arguments(distrust(request))]
    # A command that one of the user's rules allows would run with no sandbox at all.
    must_hold = sandbox or (request.access.denies_edits and only_reads(config))
    if must_hold and "--ignore-rules" not in arguments:
        arguments.append("--ignore-rules")
    if not sandbox:
        return [*_mode(config), *arguments]
    check_args(config["args"])
    temporary = scratch.resolve() / "tmp"
    temporary.mkdir()
    held = sandbox_settings(sandbox, request.env, temporary, may_write=not only_reads(config))
    return [*arguments, *as_arguments(held)]


def _mode(config: Mapping[str, Any]) -> list[str]:
    if config["permissions"] == "bypass" and not only_reads(config):
        return ["--dangerously-bypass-approvals-and-sandbox"]
    settings = {
        "approval_policy": "never",
        "sandbox_workspace_write.network_access": config["permissions"] == "shell",
    }
    mode = "read-only" if only_reads(config) else "workspace-write"
    return ["--sandbox", mode, *as_arguments(settings)]
