"""Telling the user what an agent was denied, and the narrowest flags that would allow it."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence

from looppool.templates.renderer import is_template
from looppool.types.playbook import Role
from looppool.types.spawns import Denial

_TOO_WIDE = re.compile(r"(Bash|Write)?(\([:*/. ]*\))?")
"""This matches an empty rule, and one that allows every command or every write."""
_MOST_HINTS = 5


def explain(role: Role, denials: Sequence[Denial], consequence: str, inner: str | None) -> str:
    """Say what a role was denied, and how to allow it.

    `inner` names the role's playbook if that is an inner one, which no flag reaches.
    """
    tools = list(dict.fromkeys(denial.tool for denial in denials))
    keys = {key: _as_json(entries) for key, entries in _changes(role, denials)}
    if keys and inner:
        lines = (f"{key}: {value}" for key, value in keys.items())
        way_out = f"to allow it, in the playbook {inner}: {' and '.join(lines)}"
    elif keys:
        settings = (f"roles.{role.name}.{key}={value}" for key, value in keys.items())
        flags = (f"--set {shlex.quote(setting)}" for setting in settings)
        way_out = f"to allow it: {' '.join(flags)}"
    elif any(denial.by_sandbox for denial in denials):
        way_out = "the sandbox holds it; its keys `writable` and `readable` open more"
    elif "Bash" in tools and role.permissions == "edit":
        way_out = "no narrow rule allows that; under --sandbox it may run any command"
    else:
        way_out = "no narrow rule allows that"
    return f"{role.name} was denied {', '.join(tools)}{consequence} ({way_out})"


def _changes(role: Role, denials: Sequence[Denial]) -> Iterator[tuple[str, list[str]]]:
    """Yield each key of the role that would have to be set, with all of its entries."""
    commands = [denial.command for denial in denials if denial.command]
    rules = [d.rule for d in denials if not (d.command or _TOO_WIDE.fullmatch(d.rule))]
    if rules:
        yield "allow", [*role.allow, *rules[:_MOST_HINTS]]
    if commands or (rules and any(role.commands)):  # to set `allow` takes the old `commands` away
        yield "commands", [*role.commands, *commands[:_MOST_HINTS]]


def _as_json(entries: Sequence[str]) -> str:
    """These keys are rendered, so an entry that looks like a template is wrapped in `raw`."""
    texts = [f"{{% raw %}}{e}{{% endraw %}}" if is_template(e) else e for e in entries if e]
    return json.dumps(list(dict.fromkeys(texts)), ensure_ascii=False)
