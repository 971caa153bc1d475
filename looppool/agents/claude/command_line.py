"""Finding the claude program, and building its arguments from a role's keys."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from looppool.agents.claude import schemas
from looppool.agents.claude.briefing import briefing
from looppool.agents.claude.settings import is_asked_for, role_settings
from looppool.store import layout
from looppool.types.spawns import Conversation, Host, SpawnRequest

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
_TEXT_KEYS = ("model", "effort", "system_prompt")


class Launch(NamedTuple):
    """The settings that cannot change once a process has started, apart from its budget."""

    claude: str
    session: str
    arguments: list[str]
    env: dict[str, str]
    cwd: Path


def launch(claude: str, request: SpawnRequest) -> Launch:
    arguments = headless_arguments(request)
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


def own_folder(env: Mapping[str, str]) -> Path:
    """The folder in which claude keeps the user's settings."""
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"))


def role_arguments(request: SpawnRequest) -> list[str]:
    """Return the arguments that a role's keys give in every kind of session."""
    config, sandbox = request.config, request.access.sandbox
    permissions = "edit" if sandbox and config["permissions"] != "read" else config["permissions"]
    arguments = [*_PERMISSIONS[permissions]]
    if (config["session"], permissions) == ("terminal", "read"):
        arguments[-1] = "default"  # our hook denies the tools, so that it can report them
    for key in _TEXT_KEYS:
        if config.get(key):
            arguments += [f"--{key.replace('_', '-')}", config[key]]
    if added := "\n\n".join(filter(None, [briefing(request), config.get("append_system_prompt")])):
        arguments += ["--append-system-prompt", added]
    if request.access.settings == "user":
        arguments.append("--setting-sources=user")
    if (tools := config.get("tools")) is not None:
        arguments += ["--tools", ",".join(tools)]
    # The user's MCP servers would offer their tools to a role with none, and run unconfined.
    if (tools is not None and not tools) or (sandbox and not is_asked_for(request, r"mcp__\S+")):
        arguments.append("--strict-mcp-config")
    if rules := [*config.get("allow", ()), *["Bash"] * (permissions == "shell")]:
        arguments += ["--allowedTools", *rules]
    return arguments


def headless_arguments(request: SpawnRequest) -> list[str]:
    """The prompt is sent on stdin, since a flag such as `--allowedTools` would swallow it."""
    arguments = ["-p", *role_arguments(request), "--verbose"]
    arguments += ["--input-format", "stream-json", "--output-format", "stream-json"]
    if schema := schemas.as_tool(request.config):
        arguments += ["--json-schema", json.dumps(schema)]
    given, settings = role_settings(request)
    return [*arguments, "--settings", str(_saved(request.host, json.dumps(settings))), *given]


def _saved(host: Host, settings: str) -> Path:
    """Settings may hold a key, which a command line would show to every user of the machine."""
    name = f"claude/settings-{_digest(settings)}.json"
    path = layout.saved(host.folder, name)
    return path if path.exists() else host.save(name, settings.encode())


def conversation_arguments(request: SpawnRequest, resumed: Conversation | None) -> list[str]:
    """A conversation keeps its first system prompt, which is wrong once its rights have changed."""
    if request.config["session"] == "fresh":
        return []
    name, told = f"claude/briefing-{_digest(str([request.lane, request.role]))}", briefing(request)
    if not resumed:
        request.host.save(name, _digest(told).encode())
        return []
    is_outdated = request.host.load(name) not in (None, _digest(told).encode())
    return ["--resume", resumed.id, *["--system-prompt-snapshot", "off"] * is_outdated]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def default_environment(request: SpawnRequest) -> dict[str, str]:
    """Turn off what outlasts a spawn. A role that wants it sets the variable to "" under `env`.

    Background tasks would go on after the reply, unguarded and at a cost that no spawn reports.
    Auto-memory would pass notes from one fresh spawn to the next, and lies outside a sandbox.
    """
    names = ["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"]
    if request.config["session"] == "fresh" or request.access.sandbox:
        names.append("CLAUDE_CODE_DISABLE_AUTO_MEMORY")
    return {name: "1" for name in names if name not in request.env}
