"""The files that claude reads once, as it starts, and whether they have changed since."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_INSTRUCTIONS_INSIDE = ("CLAUDE.md", "AGENTS.md", "rules/**/*.md", "projects/*/memory/MEMORY.md")
_SET_UP = (".mcp.json",)
_SET_UP_INSIDE = (
    *("settings.json", "settings.local.json", "plugins/installed_plugins.json"),
    *("skills/*/SKILL.md", "agents/**/*.md", "commands/**/*.md", "output-styles/*.md"),
)
_IMPORT = re.compile(rb"(?<![A-Za-z0-9])@\S")
_SESSION_HOOK = re.compile(rb'"Session(Start|End)"')

Stamps = dict[str, tuple[int, ...]]


class Context(NamedTuple):
    instructions: Stamps
    """What `/clear` reads again."""
    set_up: Stamps
    """What takes a new process."""

    @property
    def has_imports(self) -> bool:
        """Whether the instructions may draw in further files, which are not looked at."""
        return any(_holds(path, _IMPORT) for path in self.instructions)

    @property
    def has_session_hooks(self) -> bool:
        """They would fire for a process that is only waiting, and again at its `/clear`."""
        return any(_holds(path, _SESSION_HOOK) for path in self.set_up if path.endswith(".json"))


def _holds(path: str, pattern: re.Pattern[bytes]) -> bool:
    with suppress(OSError):
        return os.path.isfile(path) and bool(pattern.search(Path(path).read_bytes()))
    return False


def look(cwd: Path, env: Mapping[str, str]) -> Context:
    folders = [str(folder) for folder in (cwd, *cwd.parents)]
    home = env.get("HOME") or os.path.expanduser("~")
    own = {env.get("CLAUDE_CONFIG_DIR") or f"{home}/.claude", *(f"{f}/.claude" for f in folders)}
    inside = list(filter(os.path.isdir, own))
    set_up = _stamps(folders, _SET_UP) | _stamps(inside, _SET_UP_INSIDE)
    with suppress(OSError):
        set_up[str(cwd)] = (cwd.stat().st_ino,)
    return Context(_stamps(folders, _INSTRUCTIONS) | _stamps(inside, _INSTRUCTIONS_INSIDE), set_up)


def _stamps(folders: Iterable[str], patterns: Iterable[str]) -> Stamps:
    stamps: Stamps = {}
    for folder in folders:
        for pattern in patterns:
            for name in _matches(pattern, folder) if "*" in pattern else [pattern]:
                with suppress(OSError):
                    stat = os.stat(path := os.path.join(folder, name))
                    stamps[path] = (stat.st_ino, stat.st_size, stat.st_ctime_ns)
    return stamps


def _matches(pattern: str, folder: str) -> list[str]:
    return glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)
