"""Where claude is, and the arguments for a role."""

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
    """All that is fixed once a process has started, its budget aside."""

    claude: str
    session: str
    arguments: list[str]
    env: dict[str, str]
    cwd: Path


def launch(claude: str, request: SpawnRequest) -> Launch:
    arguments = headless_arguments(request.config)
    return Launch(claude, request.config["session"], arguments, dict(request.env), request.cwd)


def find_claude(env: Mapping[str, str]) -> str:
    """Raises `FileNotFoundError`, with the way out."""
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
    """What a role's keys come to, in any kind of session."""
    arguments = [*_PERMISSIONS[config["permissions"]]]
    if (config["session"], config["permissions"]) == ("terminal", "read"):
        arguments[-1] = "default"  # a hook does the denying there, and so can report it
    for key in _TEXT_KEYS:
        if config.get(key):
            arguments += [f"--{key.replace('_', '-')}", config[key]]
    if (tools := config.get("tools")) is not None:
        arguments += ["--tools", ",".join(tools)]
        if not tools:  # or the user's MCP servers would still offer theirs
            arguments.append("--strict-mcp-config")
    if rules := [*config.get("allow", ()), *["Bash"] * (config["permissions"] == "shell")]:
        arguments += ["--allowedTools", *rules]
    return arguments


def headless_arguments(config: Mapping[str, Any]) -> list[str]:
    """The prompt goes by stdin, so no list of values can swallow it."""
    arguments = ["-p", *role_arguments(config), "--verbose"]
    arguments += ["--input-format", "stream-json", "--output-format", "stream-json"]
    if schema := schemas.as_tool(config):
        arguments += ["--json-schema", json.dumps(schema)]
    return [*arguments, *config.get("args", ())]


def default_environment(env: Mapping[str, str]) -> dict[str, str]:
    """A background task would work on after the reply, unguarded and at a cost that no spawn
    reports. A role that wants them sets this variable to "" under `env`.
    """
    name = "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"
    return {} if name in env else {name: "1"}
