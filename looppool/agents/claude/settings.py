"""The settings that claude is given for a role. It lays them over the user's own."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from looppool.agents.claude import compaction
from looppool.agents.claude.command_rules import rules_for
from looppool.types.spawns import SpawnRequest

Settings = dict[str, Any]

EDITING_TOOLS = ("Edit", "Write", "NotebookEdit")
_OUTLAST_THE_SPAWN = ("Workflow", "ScheduleWakeup", "CronCreate", "EnterWorktree")
"""These work on after the reply, or in another folder, where no guard or budget sees it."""
NO_MCP = "--strict-mcp-config"
_MANAGED_MCP_FILES = (
    Path("/etc/claude-code/managed-mcp.json"),
    Path("/Library/Application Support/ClaudeCode/managed-mcp.json"),
)
"""Where an organisation has chosen the MCP servers, claude refuses to start with `NO_MCP`."""


def runs_any_command(request: SpawnRequest) -> bool:
    permissions = request.config["permissions"]
    is_confined_writer = permissions != "read" and request.access.sandbox is not None
    return is_confined_writer or permissions in ("shell", "bypass")


def is_asked_for(request: SpawnRequest, tool: str) -> bool:
    """True if the role's own keys name a tool."""
    texts = (text for key in ("allow", "args") for text in request.config.get(key) or ())
    return any(re.search(rf"(?:^|[\s,=]){tool}(?:$|[\s,(])", text) for text in texts)


def role_settings(request: SpawnRequest) -> tuple[list[str], Settings]:
    """Return the role's `args` and its settings.

    claude obeys only one `--settings`, so one among the `args` is merged with ours. Raises
    `OSError` if that cannot be read.
    """
    arguments, given = split_settings(request.config.get("args", ()), request.cwd)
    tools = request.config.get("tools") or ()
    denied = [t for t in _OUTLAST_THE_SPAWN if not (t in tools or is_asked_for(request, t))]
    if request.access.denies_edits and not any(is_asked_for(request, t) for t in EDITING_TOOLS):
        denied += EDITING_TOOLS
    if request.config.get("tools") == ():  # MCP servers would offer it theirs
        arguments.append(NO_MCP)
    if NO_MCP in arguments and any(os.path.exists(file) for file in _MANAGED_MCP_FILES):
        arguments = [word for word in arguments if word != NO_MCP]
        denied.append("mcp__*")
    allowed = rules_for(request.access.commands, request.cwd)
    settings = merged(given, {"permissions": {"allow": allowed, "deny": denied}})
    settings = merged(settings, {"hooks": {"SessionStart": [compaction.hook(request)]}})
    if request.access.sandbox:
        from looppool.agents.claude.sandbox import sandbox_settings  # that imports this module

        if "--bare" in arguments or "sandbox" in given or request.env.get("CLAUDE_CODE_SIMPLE"):
            raise OSError(
                "claude's bare mode, or sandbox settings of its own, would open the sandbox "
                "(take them out of the role's `args` and `env`, or set its sandbox to false)"
            )
        settings = merged(settings, sandbox_settings(request, request.access.sandbox))
    return arguments, settings


def merged(base: Any, over: Any) -> Any:
    """Merge settings as claude does: mappings by key, and lists one after the other."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    return [*base, *over] if isinstance(base, list) and isinstance(over, list) else over


def split_settings(arguments: Sequence[str], cwd: Path) -> tuple[list[str], Settings]:
    """Take `--settings` out of the arguments, and read the JSON or the file that it is given."""
    rest = []
    given = "{}"
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag == "--settings":
            given = value if equals else next(words, "")
        else:
            rest.append(word)
    try:
        text = given if given.lstrip().startswith("{") else (cwd / given).read_bytes()
        return rest, {**json.loads(text)}
    except (OSError, ValueError, TypeError) as error:
        raise OSError(f"--settings cannot be read: {error} (mend the role's `args`)") from None
