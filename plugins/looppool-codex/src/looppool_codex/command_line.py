"""Building codex's arguments and its message from a role's keys."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from looppool import SpawnRequest
from looppool_codex import mcp, settings
from looppool_codex.briefing import briefing
from looppool_codex.filesystem import left_writable
from looppool_codex.permissions import WRITING_RULES, with_permissions
from looppool_codex.program import find_codex
from looppool_codex.schemas import is_strict

_ARGUMENT_BYTES = 120_000
"""Linux refuses an argument of 128 KiB, and codex reads developer instructions from no file."""

KEYS = frozenset(
    {"session", "model", "effort", "system_prompt", "append_system_prompt", "args"}
    | {"permissions", "tools", "allow", "commands", "settings", "schema"}
)


class Command(NamedTuple):
    argv: list[str]
    env: Mapping[str, str]
    has_instructions: bool
    """False if the role has no instructions, or if they are too long for an argument."""


def instructions(request: SpawnRequest) -> str:
    return "\n\n".join(filter(None, [briefing(request), request.config["append_system_prompt"]]))


def command(request: SpawnRequest, thread: str | None, scratch: Path) -> Command:
    """Build the command. The prompt goes on stdin, and files that codex needs go in `scratch`."""
    config = request.config
    loaded = settings.loaded(request)
    arguments = [find_codex(request.env), "exec"]
    # Without a network codex would retry for ever. It is the whole run that waits instead.
    arguments += settings.as_arguments({"features.unbounded_connection_retries": False})
    if config["model"]:
        arguments.append(f"--model={config['model']}")
    if config["effort"]:
        arguments += settings.as_arguments({"model_reasoning_effort": config["effort"]})
    if config["system_prompt"]:
        file = scratch / "instructions.md"
        file.write_text(config["system_prompt"], "utf-8")
        arguments += settings.as_arguments({"model_instructions_file": str(file)})
    if is_strict(config["schema"]):
        file = scratch / "schema.json"
        file.write_text(json.dumps(config["schema"]))
        arguments += ["--output-schema", str(file)]
    arguments += with_permissions(request, loaded, scratch)
    developer_arguments = _as_developer(instructions(request), loaded)
    arguments += developer_arguments
    log_settings = mcp.hiding_the_log(request, loaded)
    arguments += settings.as_arguments(log_settings)
    arguments += ["--json", "--skip-git-repo-check"]
    if thread:
        arguments += ["resume", thread]
    env = mcp.LOGGING if log_settings else {}
    return Command([*arguments, "-"], env, has_instructions=bool(developer_arguments))


def _as_developer(ours: str, loaded: settings.Settings) -> list[str]:
    """Return the arguments that give developer instructions, or none if those are too long.

    codex has no way to add to this setting, so the user's own text is given again.
    """
    text = f"{loaded.get('developer_instructions', '')}\n\n{ours}".lstrip("\n")
    words = settings.as_arguments({"developer_instructions": text})
    return words if ours and len(words[-1].encode(errors="replace")) <= _ARGUMENT_BYTES else []


def message(prompt: str, config: Mapping[str, Any]) -> str:
    """Add to the prompt a schema that the API would refuse. looppool checks replies either way."""
    if (schema := config["schema"]) is not None and not is_strict(schema):
        return f"{prompt}\n\nEnd with one JSON value that fits this schema:\n{json.dumps(schema)}"
    return prompt if prompt.strip() else "(The message is empty.)"


def passed_over(request: SpawnRequest) -> Iterator[str]:
    """Yield warnings about what codex cannot do as the role asks."""
    config = request.config
    if config["session"] == "terminal":
        yield "codex has no terminal session, so it plays as with `session: live`"
    if config["tools"]:
        yield "codex passes over a list of tools (it knows only `tools: []`)"
    for rule in config["allow"]:
        if rule not in WRITING_RULES:
            yield f"codex passes over the allow rule {rule!r} (it knows only Edit and Write)"
    if (sandbox := request.access.sandbox) and (paths := left_writable(sandbox)):
        yield (
            f"codex's sandbox cannot make a path such as {paths[0]} read-only, "
            "so changes to it are only undone afterwards"
        )
