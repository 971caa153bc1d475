"""Finding the claude program, and building its arguments from a role's keys."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from looppool.agents.claude import schemas
from looppool.agents.claude.briefing import briefing
from looppool.agents.claude.saved import digest, file_with, name_for_role
from looppool.agents.claude.settings import NO_MCP, is_asked_for, role_settings
from looppool.types.limits import KIB
from looppool.types.spawns import Conversation, SpawnRequest

NOT_FOUND = (
    "claude was not found at $LOOPPOOL_CLAUDE, on PATH, or at ~/.claude/local/claude "
    "(install it with `npm install -g @anthropic-ai/claude-code`)"
)
TESTED_VERSION = (2, 1, 358)
OLDEST_VERSION = (2, 1, 187)
"""The oldest that was tried. Only its headless sessions work, and only unconfined."""
IDLE_TIMEOUT_SECONDS = 15 * 60.0
SNAPSHOT_FLAG = "--system-prompt-snapshot"

_PERMISSIONS = {
    "read": ["--permission-mode", "dontAsk"],
    "edit": ["--permission-mode", "acceptEdits"],
    "shell": ["--permission-mode", "acceptEdits"],
    "bypass": ["--dangerously-skip-permissions"],
}
_ARGUMENT_BYTES = 100 * KIB
"""Linux allows an argument 128 KiB. Only a longer system prompt is put in a file, since claude
would refuse that beside an `--append-system-prompt` among a role's own `args`."""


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


def is_placeholder(claude: str) -> bool:
    """Until npm has put the program in place, a text with no `#!` line stands there."""
    with suppress(OSError), open(claude, "rb") as file:
        start = file.read(64)
        return not start.startswith(b"#!") and b"\0" not in start
    return False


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
    for key in ("model", "effort"):
        if config.get(key):
            arguments += [f"--{key}", config[key]]
    for flag, text in _system_prompts(request).items():
        if len(text.encode(errors="replace")) > _ARGUMENT_BYTES:
            arguments += [f"{flag}-file", file_with(text, request.host, "system-{}.md")]
        elif text:
            arguments += [flag, text]
    if request.access.settings == "user":
        arguments.append("--setting-sources=user")
    if (tools := config.get("tools")) is not None:
        arguments += ["--tools", ",".join(tools)]
    if sandbox and not is_asked_for(request, r"mcp__\S+"):  # MCP servers would run unconfined
        arguments.append(NO_MCP)
    rules = list(config.get("allow", ()))
    if permissions == "shell":
        rules.append("Bash")
    if rules:
        arguments += ["--allowedTools", *rules]
    return arguments


def _system_prompts(request: SpawnRequest) -> dict[str, str]:
    added = filter(None, [briefing(request), request.config.get("append_system_prompt")])
    return {
        "--system-prompt": request.config.get("system_prompt") or "",
        "--append-system-prompt": "\n\n".join(added),
    }


def headless_arguments(request: SpawnRequest) -> list[str]:
    """The prompt is sent on stdin, since a flag such as `--allowedTools` would swallow it."""
    arguments = ["-p", *role_arguments(request), "--verbose"]
    arguments += ["--input-format", "stream-json", "--output-format", "stream-json"]
    if schema := schemas.as_tool(request.config):
        arguments += ["--json-schema", json.dumps(schema)]
    given, settings = role_settings(request)
    # Settings may hold a key, which a command line would show to every user of the machine.
    file = file_with(json.dumps(settings), request.host, "settings-{}.json")
    return [*arguments, "--settings", file, *given]


def conversation_arguments(request: SpawnRequest, resumed: Conversation | None) -> list[str]:
    """A conversation keeps its first system prompt, unless claude is told not to."""
    if request.config["session"] == "fresh":
        return []
    if not resumed:
        note_system_prompt(request)
        return []
    if request.host.load(name := name_for_role("briefing", request)) in (None, _told(request)):
        return ["--resume", resumed.id]
    request.host.save(name, b"changed")  # which of them claude has kept is no longer known
    return ["--resume", resumed.id, SNAPSHOT_FLAG, "off"]


def note_system_prompt(request: SpawnRequest) -> None:
    """Remember that the role's conversation has the system prompt of this request."""
    request.host.save(name_for_role("briefing", request), _told(request))


def _told(request: SpawnRequest) -> bytes:
    return digest(str(_system_prompts(request))).encode()


def default_environment(request: SpawnRequest) -> dict[str, str]:
    """Turn off what outlasts a spawn. A role that wants it sets the variable to "" under `env`.

    Background tasks would go on after the reply, unguarded and at a cost that no spawn reports.
    Auto-memory would pass notes from one fresh spawn to the next, and lies outside a sandbox.
    """
    names = ["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"]
    if request.config["session"] == "fresh" or request.access.sandbox:
        names.append("CLAUDE_CODE_DISABLE_AUTO_MEMORY")
    return {name: "1" for name in names if name not in request.env}
