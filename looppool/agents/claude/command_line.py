"""Finding the claude program, and building its arguments from a role's keys."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from looppool.agents.claude import schemas
from looppool.types.spawns import SpawnRequest

NOT_FOUND = (
    "claude was not found at $LOOPPOOL_CLAUDE, on PATH, or at ~/.claude/local/claude "
    "(install it with `npm install -g @anthropic-ai/claude-code`)"
)
TESTED_VERSION = (2, 1, 358)
IDLE_TIMEOUT_SECONDS = 15 * 60.0

_PERMISSIONS = {
    "read": ["--permission-mode", "dontAsk"],
    "edit": ["--permission-mode", "acceptEdits"],
    "shell": ["--permission-mode", "acceptEdits"],
    "bypass": ["--dangerously-skip-permissions"],
}
_TEXT_KEYS = ("model", "effort", "system_prompt", "append_system_prompt")


class Launch(NamedTuple):
    """The settings that cannot change once a process has started, apart from its budget."""

    claude: str
    session: str
    arguments: list[str]
    env: dict[str, str]
    cwd: Path


def launch(claude: str, request: SpawnRequest) -> Launch:
    arguments = headless_arguments(request.config)
    return Launch(claude, request.config["session"], arguments, dict(request.env), request.cwd)


def find_claude(env: Mapping[str, str]) -> str:
    """Return claude's path, or raise `FileNotFoundError` with advice for the user."""
    if chosen := env.get("LOOPPOOL_CLAUDE"):
        if found := shutil.which(chosen, path=env.get("PATH")):
            return os.path.abspath(found)
        raise FileNotFoundError(
            f"$LOOPPOOL_CLAUDE is {chosen}, where there is no program "
            "(point it at claude, or unset it)"
        )
    local = os.path.join(env.get("HOME") or os.path.expanduser("~"), ".claude", "local", "claude")
    if found := shutil.which("claude", path=env.get("PATH")) or shutil.which(local):
        return os.path.abspath(found)
    raise FileNotFoundError(NOT_FOUND)


def version_in(text: str) -> tuple[int, ...] | None:
    found = re.search(r"\b(\d+)\.(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else None


def role_arguments(config: Mapping[str, Any]) -> list[str]:
    """Return the arguments that a role's keys give in every kind of session."""
    arguments = [*_PERMISSIONS[config["permissions"]]]
    if (config["session"], config["permissions"]) == ("terminal", "read"):
        arguments[-1] = "default"  # our hook denies the tools, so that it can report them
    for key in _TEXT_KEYS:
        if config.get(key):
            arguments += [f"--{key.replace('_', '-')}", config[key]]
    if (tools := config.get("tools")) is not None:
        arguments += ["--tools", ",".join(tools)]
        if not tools:  # otherwise the user's MCP servers would still offer their tools
            arguments.append("--strict-mcp-config")
    if rules := [*config.get("allow", ()), *["Bash"] * (config["permissions"] == "shell")]:
        arguments += ["--allowedTools", *rules]
    return arguments


def headless_arguments(config: Mapping[str, Any]) -> list[str]:
    """The prompt is sent on stdin, since a flag such as `--allowedTools` would swallow it."""
    arguments = ["-p", *role_arguments(config), "--verbose"]
    arguments += ["--input-format", "stream-json", "--output-format", "stream-json"]
    if schema := schemas.as_tool(config):
        arguments += ["--json-schema", json.dumps(schema)]
    return [*arguments, *config.get("args", ())]


def default_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Turn off background tasks, which would go on after the reply, unguarded and at a cost that
    no spawn reports. A role that wants them sets this variable to "" under `env`.
    """
    name = "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"
    return {} if name in env else {name: "1"}
