"""A `PreToolUse` hook that holds claude's file tools to the sandbox, whatever rules allow them.

claude runs it as a script before each such call, so it imports only the standard library. Its
argument has the limits, as JSON. It denies a call and tells the model why, or allows a read of
what a command could read too. A write is left to the role's permissions.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

READING_TOOLS = ("Read", "Grep", "Glob")


def named_path(arguments: dict[str, Any]) -> str:
    """The path that a tool's call names. It is empty if there is none."""
    named = arguments.get("file_path") or arguments.get("notebook_path") or arguments.get("path")
    return named or ""


def objection(call: dict[str, Any], limits: dict[str, Any]) -> str | None:
    """Why the call is denied, or None. Of the listed paths, the nearest around its own decides."""
    paths, root = limits["paths"], limits["root"]
    path = Path(call["cwd"], Path(named_path(call["tool_input"])).expanduser()).resolve()
    reach = next((paths[p] for p in map(str, (path, *path.parents)) if p in paths), "readable")
    if call["tool_name"] in READING_TOOLS:
        # claude keeps long outputs beside its transcript, and tells the model to read them there.
        is_output = path.is_relative_to(Path(call["transcript_path"]).resolve().with_suffix(""))
        hidden = (Path(other) for other in paths if paths[other] == "hidden")
        holds_hidden = not path.is_relative_to(root) and any(path in h.parents for h in hidden)
        is_denied = (reach == "hidden" and not is_output) or holds_hidden
        return f"The sandbox hides {path}, or a part of it." if is_denied else None
    if path.is_relative_to(root) and re.match(limits["protected"], f"{path.relative_to(root)}/"):
        return f"{path} is protected: it may not be changed, added or deleted."
    return None if reach == "writable" else f"The sandbox does not let you write {path}."


def answer(call: dict[str, Any], limits: dict[str, Any]) -> dict[str, str]:
    if said := objection(call, limits):
        return {"permissionDecision": "deny", "permissionDecisionReason": said}
    return {"permissionDecision": "allow"} if call["tool_name"] in READING_TOOLS else {}


if __name__ == "__main__":
    given = answer(json.load(sys.stdin.buffer), json.loads(sys.argv[1]))
    print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **given}}))
