"""`session: fresh`, from a small pool of processes that were started while a model was thinking.

Invariants:
- A process answers one spawn.
- It is used only where a process started now would do the same: with the same program, arguments,
  environment, folder and set-up. It is sent `/clear` first if its context may be out of date.
- Only a role that has been spawned gets a spare process, so a play of one spawn starts only one.
"""

import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from looppool.agents.claude import command_line
from looppool.agents.claude.headless import EXIT_GRACE_SECONDS, HeadlessSession
from looppool.agents.claude.settings import NO_MCP
from looppool.system.globs import matching
from looppool.types.spawns import SpawnRequest, SpawnResult
from looppool.workspace.stamps import stamp

MAX_SPARES = 3

RoleKey = tuple[str, ...]

# The lists named `…_INSIDE` are of files in a `.claude` folder, and the others of files beside one.
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_INSTRUCTIONS_INSIDE = ("CLAUDE.md", "AGENTS.md", "rules/**/*.md", "projects/*/memory/MEMORY.md")
_SET_UP = (".mcp.json",)
_SET_UP_INSIDE = (
    *("settings.json", "settings.local.json", "plugins/installed_plugins.json"),
    *("skills/*/SKILL.md", "agents/**/*.md", "commands/**/*.md", "output-styles/*.md"),
)
_IMPORT = re.compile(rb"(?<![A-Za-z0-9])@\S")
_SESSION_HOOK = re.compile(rb'"Session(Start|End)"')

_Stamps = dict[str, int]


def role_key(request: SpawnRequest) -> RoleKey:
    """What tells a role from the others of its play, since two lanes may use the same name."""
    return (*request.lane, request.role)


class _ConfigFiles(NamedTuple):
    instructions: _Stamps
    """The files, such as CLAUDE.md, that `/clear` reads again."""
    set_up: _Stamps
    """The files, such as settings.json, that claude reads only at launch."""

    @property
    def has_imports(self) -> bool:
        """True if the instructions may import other files, whose changes we would not see."""
        return any(_holds(path, _IMPORT) for path in self.instructions)

    @property
    def has_session_hooks(self) -> bool:
        """Session hooks would fire for a spare that is only waiting, and again at its `/clear`."""
        return any(_holds(path, _SESSION_HOOK) for path in self.set_up if path.endswith(".json"))


def _holds(path: str, pattern: re.Pattern[bytes]) -> bool:
    with suppress(OSError):
        return os.path.isfile(path) and bool(pattern.search(Path(path).read_bytes()))
    return False


def _config_files(cwd: Path, env: Mapping[str, str]) -> _ConfigFiles:
    folders = [str(folder) for folder in (cwd, *cwd.parents)]
    own = {str(command_line.own_folder(env)), *(f"{f}/.claude" for f in folders)}
    inside = list(filter(os.path.isdir, own))
    set_up = _stamps(folders, _SET_UP) | _stamps(inside, _SET_UP_INSIDE)
    with suppress(OSError):
        set_up[str(cwd)] = cwd.stat().st_ino  # a spare would stay in a folder that was replaced
    instructions = _stamps(folders, _INSTRUCTIONS) | _stamps(inside, _INSTRUCTIONS_INSIDE)
    return _ConfigFiles(instructions, set_up)


def _stamps(folders: Iterable[str], patterns: Iterable[str]) -> _Stamps:
    stamps: _Stamps = {}
    for folder in folders:
        for pattern in patterns:
            names = matching(pattern, Path(folder), hidden=True) if "*" in pattern else [pattern]
            for name in names:
                with suppress(OSError):
                    path = os.path.join(folder, name)
                    stamps[path] = stamp(os.stat(path))
    return stamps


@dataclass
class _Spare:
    process: HeadlessSession
    config_files: _ConfigFiles
    always_clear: bool


@dataclass
class _PooledRole:
    """A role's latest spawn, and the spare process that waits for its next one."""

    claude: str
    request: SpawnRequest
    launch: command_line.Launch
    is_expected: bool = False
    """True if the role may be spawned again, and a spare could then serve it."""
    is_at_work: bool = True
    spare: _Spare | None = None


class WarmPool:
    def __init__(self) -> None:
        self._roles: dict[RoleKey, _PooledRole] = {}
        self._latest: dict[tuple[str, ...], str] = {}
        """The role that each lane spawned last."""
        self._leaving: list[threading.Thread] = []
        """The threads that are closing processes, so that no spawn has to wait for that."""
        self._lock = threading.Lock()

    def spawn(
        self, claude: str, request: SpawnRequest, on_begun: Callable[[], None]
    ) -> SpawnResult:
        key = role_key(request)
        launch = command_line.launch(claude, request)
        with self._lock:
            before = self._roles.get(key)
            role = self._roles[key] = _PooledRole(claude, request, launch)
        is_steady = before is None or before.launch == launch
        flags = request.host.run_info.options.flags
        # A role's own `args` may name a session, or files that claude reads only at launch.
        has_own_args = any(word != NO_MCP for word in request.config.get("args", ()))
        is_wanted = not (flags.get("no_warm") or has_own_args)
        may_return = request.iteration < request.max_iterations
        process = self._take(before.spare, request, is_steady) if before and before.spare else None
        is_warm = process is not None
        process = process or HeadlessSession(claude, request, None)

        def begun() -> None:
            # In a spare, a start hook would run too early and its output would be out of date.
            is_plain = not process.ran_start_hooks
            role.is_expected = is_steady and is_wanted and may_return and is_plain
            on_begun()

        try:
            process.ask(request, request.prompt, begun)
        finally:
            role.is_at_work = False
        result = process.result(request)
        if is_warm and result.ok and not (request.may_write or result.tool_history):
            self._dismiss(process, EXIT_GRACE_SECONDS)  # it left nothing running
            return result
        return process.last_result(request)

    def replenish(self, request: SpawnRequest) -> None:
        """Start spare processes. This is called once the model is busy with `request`."""
        with self._lock:
            repeats = self._latest.get(request.lane) == request.role
            self._latest[request.lane] = request.role
            for role in self._roles.values():
                is_due = not role.is_at_work or (role.request is request and repeats)
                has_room = sum(bool(each.spare) for each in self._roles.values()) < MAX_SPARES
                if role.is_expected and is_due and has_room and not role.spare:
                    with suppress(OSError):  # the next spawn will report the error
                        role.spare = _start(role, request.cost_left_usd)

    def _take(
        self, spare: _Spare, request: SpawnRequest, is_steady: bool
    ) -> HeadlessSession | None:
        now = _config_files(request.cwd, request.env)
        is_current = is_steady and now.set_up == spare.config_files.set_up
        if not (is_current and spare.process.can_take(request)):
            self._dismiss(spare.process, 0)
            return None
        if spare.always_clear or now.instructions != spare.config_files.instructions:
            spare.process.clear()
        return spare.process

    def _dismiss(self, process: HeadlessSession, grace: float) -> None:
        thread = threading.Thread(target=process.close, kwargs={"grace": grace}, daemon=True)
        with self._lock:
            thread.start()
            self._leaving = [*filter(threading.Thread.is_alive, self._leaving), thread]

    def close(self) -> None:
        while self._roles:
            _, role = self._roles.popitem()
            if role.spare:
                self._dismiss(role.spare.process, 0)
        while self._leaving:
            self._leaving.pop().join()


def _start(role: _PooledRole, cost_left_usd: float | None) -> _Spare | None:
    request = role.request
    if (seen := _config_files(request.cwd, request.env)).has_session_hooks:
        return None
    has_git_status = not request.config.get("system_prompt")
    process = HeadlessSession(role.claude, replace(request, cost_left_usd=cost_left_usd), None)
    return _Spare(process, seen, always_clear=has_git_status or seen.has_imports)
