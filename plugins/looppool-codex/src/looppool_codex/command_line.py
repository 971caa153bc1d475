"""Building codex's arguments and its message from a role's keys."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from looppool import SpawnRequest
from looppool_codex import settings
from looppool_codex.briefing import briefing
from looppool_codex.filesystem import left_writable
from looppool_codex.permissions import WRITING_RULES, with_permissions
from looppool_codex.program import find_codex
from looppool_codex.schemas import is_strict

Config = Mapping[str, Any]

KEYS = frozenset(
    {"session", "model", "effort", "system_prompt", "append_system_prompt", "args"}
    | {"permissions", "tools", "allow", "commands", "settings", "schema"}
)


def argv(request: SpawnRequest, thread: str | None, scratch: Path) -> list[str]:
    """Build the command. The prompt goes on stdin, and files that codex needs go in `scratch`."""
    config, loaded = request.config, settings.loaded(request)
    arguments = [find_codex(request.env), "exec"]
    if config["model"]:
        arguments.append(f"--model={config['model']}")
    if config["effort"]:
        arguments += settings.as_arguments({"model_reasoning_effort": config["effort"]})
    if config["system_prompt"]:
        (file := scratch / "instructions.md").write_text(config["system_prompt"], "utf-8")
        arguments += settings.as_arguments({"model_instructions_file": str(file)})
    if is_strict(config["schema"]):
        (file := scratch / "schema.json").write_text(json.dumps(config["schema"]))
        arguments += ["--output-schema", str(file)]
    arguments += with_permissions(request, loaded, scratch)
    if ours := [*filter(None, [briefing(request), config["append_system_prompt"]])]:
        # codex has no way to add to this setting, so the user's own text is given again.
        text = "\n\n".join([str(loaded.get("developer_instructions", "")), *ours]).lstrip("\n")
        arguments += settings.as_arguments({"developer_instructions": text})
    arguments += ["--json", "--skip-git-repo-check"]
    return [*arguments, "resume", thread, "-"] if thread else [*arguments, "-"]


def message(prompt: str, config: Config) -> str:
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
