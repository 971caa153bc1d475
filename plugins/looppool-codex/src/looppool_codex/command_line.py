"""Finding the codex program, and building its arguments from a role's keys."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from looppool import SpawnRequest
from looppool_codex.schemas import is_strict

Config = Mapping[str, Any]

KEYS = frozenset(
    {"session", "model", "effort", "system_prompt", "append_system_prompt", "args"}
    | {"permissions", "allow", "schema"}
)
_WRITING_RULES = frozenset({"Edit", "Write"})


def argv(request: SpawnRequest, thread: str | None, scratch: Path) -> list[str]:
    """Build the command. The prompt goes on stdin, and files that codex needs go in `scratch`."""
    config = request.config
    arguments = [_find_codex(request.env), "exec", *_permissions(config)]
    if config["model"]:
        arguments.append(f"--model={config['model']}")
    if config["effort"]:
        arguments += _setting("model_reasoning_effort", config["effort"])
    if config["system_prompt"]:
        (file := scratch / "instructions.md").write_text(config["system_prompt"], "utf-8")
        arguments += _setting("model_instructions_file", str(file))
    if config["append_system_prompt"]:
        arguments += _setting("developer_instructions", config["append_system_prompt"])
    if is_strict(config["schema"]):
        (file := scratch / "schema.json").write_text(json.dumps(config["schema"]))
        arguments += ["--output-schema", str(file)]
    arguments += [*config["args"], "--json", "--skip-git-repo-check"]
    return [*arguments, "resume", thread, "-"] if thread else [*arguments, "-"]


def message(prompt: str, config: Config) -> str:
    """Add to the prompt a schema that the API would refuse. looppool checks replies either way."""
    if (schema := config["schema"]) is not None and not is_strict(schema):
        return f"{prompt}\n\nEnd with one JSON value that fits this schema:\n{json.dumps(schema)}"
    return prompt if prompt.strip() else "(The message is empty.)"


def only_reads(config: Config) -> bool:
    return config["permissions"] == "read" and _WRITING_RULES.isdisjoint(config["allow"])


def passed_over(config: Config) -> Iterator[str]:
    """Yield warnings about values that mean something only to another agent."""
    if config["session"] == "terminal":
        yield "codex has no terminal session, so it plays as with `session: live`"
    for rule in config["allow"]:
        if rule not in _WRITING_RULES:
            yield f"codex passes over the allow rule {rule!r} (it knows only Edit and Write)"


def _permissions(config: Config) -> list[str]:
    if config["permissions"] == "bypass":
        return ["--dangerously-bypass-approvals-and-sandbox"]
    return [
        *("--sandbox", "read-only" if only_reads(config) else "workspace-write"),
        *_setting("approval_policy", "never"),
        *_setting("sandbox_workspace_write.network_access", config["permissions"] == "shell"),
    ]


def _setting(key: str, value: str | bool) -> list[str]:
    """codex reads the value as TOML, whose strings are like JSON's except that DEL is escaped."""
    written = json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return ["--config", f"{key}={written}"]


def _find_codex(env: Mapping[str, str]) -> str:
    chosen = env.get("LOOPPOOL_CODEX")
    if found := shutil.which(chosen or "codex", path=env.get("PATH")):
        return os.path.abspath(found)
    if chosen:
        raise FileNotFoundError(
            f"$LOOPPOOL_CODEX is {chosen}, where there is no program "
            "(point it at codex, or unset it)"
        )
    raise FileNotFoundError(
        "codex was not found at $LOOPPOOL_CODEX or on PATH "
        "(install it with `npm install -g @openai/codex`)"
    )
