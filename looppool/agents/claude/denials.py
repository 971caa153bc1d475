"""The narrowest change to a role that would allow a tool call that claude has denied.

There is none for a call outside the project, or for code that is typed into an interpreter.
"""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from looppool.agents.claude.command_rules import (
    Words,
    patterns_for,
    through_check,
    without_redirections,
    without_timeout,
)
from looppool.agents.claude.path_hook import READING_TOOLS, named_path
from looppool.agents.claude.settings import EDITING_TOOLS, runs_any_command
from looppool.system.shell_words import simple_commands
from looppool.types.events import ToolCall
from looppool.types.spawns import Denial, SpawnRequest, SpawnResult

_PLAIN = re.compile(r"[\w./:=@+,-]+")
_ALREADY_ALLOWED = re.compile(
    r"(cd|ls|cat|head|tail|grep|rg|wc|sort|uniq|cut|echo|printf|pwd|true|diff|find|which|sed -n"
    r"|git (diff|status|log|show|ls-files|grep|blame|rev-parse))( |$)"
)
"""claude runs these by itself. If it denies one, that is for its path, and no rule helps."""
_RUNS_ANYTHING = re.compile(
    r"python[\d.]*|node|deno|bun|ruby|perl|php|(ba|z|da)?sh|awk|env|xargs|eval|exec|run|timeout"
    r"|npx|for|done|fi|git|gh|npm|pnpm|yarn|pip3?|uv|cargo|go|make|docker|kubectl|ssh"
)
"""A command that ends in one of these words would allow far more than itself."""
_NEVER_ADVISED = re.compile(r"sudo|su|doas|source|\.")
_OUTSIDE = re.compile(r"([\d&]?[<>]+)?['\"]?(/(?!dev/null)|~|\.\./)")
_OWN_FOLDERS = frozenset({"..", ".git", ".claude"})


def with_hints(
    result: SpawnResult, denied: Sequence[ToolCall], request: SpawnRequest
) -> SpawnResult:
    """Add the denied calls to a result, each with the change that would allow it."""
    denials = dict.fromkeys(denial for call in denied for denial in _denials(call, request))
    return replace(result, denials=tuple(denials)) if denials else result


def _denials(call: ToolCall, request: SpawnRequest) -> list[Denial]:
    tool = call.name
    arguments = call.input if isinstance(call.input, dict) else {}
    sandbox = request.access.sandbox
    if tool == "Bash":
        missing = _missing_commands(request, str(arguments.get("command", "")))
        plain = Denial(tool, "", by_sandbox=bool(sandbox) and runs_any_command(request))
        return [Denial(tool, f"Bash({each} *)", each) for each in missing] or [plain]
    path = os.path.normpath(request.cwd / str(named_path(arguments)))
    rule = _rule(request, tool, arguments, path)
    # claude itself denies edits of some files that the sandbox leaves open, such as git's hooks.
    is_held = sandbox and sandbox.reach(Path(path)) != "writable"
    return [Denial(tool, rule, by_sandbox=bool(is_held) and not rule)]


def _rule(request: SpawnRequest, tool: str, arguments: dict[str, Any], path: str) -> str:
    inner = Path(os.path.relpath(path, request.cwd))
    # A call that names no path has the play's folder, of which nothing is left to match.
    is_plain = bool(re.fullmatch(r"[\w ./@+-]+", path.removeprefix(str(request.cwd))))
    if tool in EDITING_TOOLS:
        may_edit_already = request.config["permissions"] != "read"
        helps = is_plain and not may_edit_already and _OWN_FOLDERS.isdisjoint(inner.parts)
        return f"Edit(./{inner})" if helps else ""
    if tool in READING_TOOLS:
        helps = is_plain and inner.parts[:1] == ("..",) and not request.access.sandbox
        if not helps or path == "/":
            return ""
        return f"Read(/{path}/**)" if os.path.isdir(path) else f"Read(/{path})"
    if tool == "WebFetch":
        host = re.match(r"https?://([\w.-]+)(?:[:/]|$)", str(arguments.get("url")))
        return f"WebFetch(domain:{host[1]})" if host else ""
    return tool if _PLAIN.fullmatch(tool) else ""


def _missing_commands(request: SpawnRequest, script: str) -> Iterator[str]:
    """Yield the entries for `commands` that would allow the parts of a denied script."""
    if runs_any_command(request):  # so it was a rule of the user's that denied it
        return
    patterns = patterns_for(request.access.commands, request.cwd)
    for command in simple_commands(script):
        words = without_timeout(without_redirections(command.words))
        text = " ".join([*command.assignments, *words])
        is_allowed = any(fnmatchcase(each, p) for p in patterns for each in (text, f"{text} "))
        if not words or is_allowed or _ALREADY_ALLOWED.match(text):
            continue
        if any(map(_OUTSIDE.match, command.words[1:])):
            continue
        if (kept := _narrowest(words)) and all(map(_PLAIN.fullmatch, command.assignments)):
            yield " ".join([*command.assignments, *kept])


def _narrowest(words: Words) -> Words | None:
    """A check may be run again with other arguments. Any other command is advised whole."""
    if _NEVER_ADVISED.fullmatch(words[0]):
        return None
    plain = list(takewhile(_PLAIN.fullmatch, words))
    if check := through_check(plain):
        return check
    last = next((word for word in reversed(plain) if not word.startswith("-")), "")
    if not last or _RUNS_ANYTHING.fullmatch(os.path.basename(last)):
        return None
    return None if re.search(r"[*$`\n]", " ".join(words)) else words
