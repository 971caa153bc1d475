"""claude's own sandbox, set up to hold a role to a `Sandbox`.

claude confines only its shell. So the tools that take a path are held by a hook, and those that
reach the network are turned off. Given `allowUnsandboxedCommands: false` on its command line,
claude ignores what a project's settings would loosen, but not what the user's own do.
"""

import functools
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from looppool.agents.claude import command_line, path_hook
from looppool.agents.claude.settings import EDITING_TOOLS, Settings, runs_any_command
from looppool.system import bubblewrap
from looppool.types.access import Sandbox
from looppool.types.spawns import SpawnRequest
from looppool.workspace.guards.protected import protected_pattern

_OWN_FOLDERS = ("shell-snapshots", "skills", "plugins")
"""claude's shell starts from the first of these, and skills run scripts from the others."""
_PATIENCE_SECONDS = 30


def obstacle(env: Mapping[str, str]) -> str | None:
    """claude does not notice a bubblewrap that cannot start: every command then simply fails."""
    if sys.platform != "darwin":
        if why := bubblewrap.obstacle():
            return why
        for program, package in (("bwrap", "bubblewrap"), ("socat", "socat")):
            if not shutil.which(program, path=env.get("PATH")):
                return f"claude's sandbox needs {program} on PATH (`apt install {package}`)"
    try:
        version = _version(command_line.find_claude(env))
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if version < command_line.TESTED_VERSION:
        return "this claude is old, and would ignore parts of its sandbox (run `claude update`)"
    return None


@functools.cache
def _version(claude: str) -> tuple[int, ...]:
    done = subprocess.run(
        [claude, "--version"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_PATIENCE_SECONDS,
    )
    return command_line.version_in(done.stdout.decode(errors="replace")) or ()


def sandbox_settings(request: SpawnRequest, sandbox: Sandbox) -> Settings:
    """Bash is allowed here and not by a flag, so it is denied if claude rejects these settings."""
    own = [command_line.own_folder(request.env) / name for name in _OWN_FOLDERS]
    fixed = [path for path in sandbox.readable if sandbox.reach(path.parent) == "writable"]
    denied = [f"Bash({command})" for command in excluded_commands(request.env)]
    if not sandbox.network:
        denied += ["WebFetch", "WebSearch"]
    inside = (path for path in sandbox.hidden if path.is_relative_to(request.cwd))
    denied += (f"Read(/{path})" for path in inside)  # this also keeps them out of a search
    return {
        "sandbox": {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "autoAllowBashIfSandboxed": runs_any_command(request),
            "filesystem": {
                "disabled": False,
                "allowWrite": [*map(str, sandbox.writable)],
                "denyWrite": [*map(str, fixed)],
                "denyRead": [*map(str, sandbox.hidden)],
                "allowRead": [*map(str, _shown(sandbox)), *map(str, own)],
            },
            "credentials": {"envVars": [{"name": n, "mode": "deny"} for n in sandbox.secrets]},
            "network": {
                "allowedDomains" if sandbox.network else "deniedDomains": ["*"],
                "strictAllowlist": True,
                "allowLocalBinding": True,  # on Linux, each command has a loopback of its own
            },
        },
        "permissions": {
            "allow": ["Bash"] if runs_any_command(request) else [],
            "deny": denied,
            "additionalDirectories": [str(p) for p in sandbox.writable if p != request.cwd],
        },
        "disableAllHooks": False,
        "hooks": {"PreToolUse": [_path_hook(request, sandbox, own)]},
    }


def _shown(sandbox: Sandbox) -> list[Path]:
    """The paths that may be read although they are inside a hidden folder."""
    paths = (*sandbox.writable, *sandbox.readable)
    return [path for path in paths if sandbox.reach(path.parent) == "hidden"]


def _path_hook(request: SpawnRequest, sandbox: Sandbox, own: list[Path]) -> Settings:
    # The tools run in claude's own process, whose variables can be read under /proc.
    paths = {Path("/proc"): "hidden", **dict.fromkeys(own, "readable"), **sandbox.paths}
    limits = {
        "paths": {str(path): reach for path, reach in paths.items()},
        "root": str(request.cwd),
        "protected": protected_pattern(request.config.get("protect", ()), request.cwd),
    }
    command = shlex.join([sys.executable, "-IS", path_hook.__file__, json.dumps(limits)])
    return {
        "matcher": "|".join([*EDITING_TOOLS, *path_hook.READING_TOOLS]),
        "hooks": [{"type": "command", "command": f"{command} || exit 2"}],
    }


def excluded_commands(env: Mapping[str, str]) -> list[str]:
    """The commands that the user's settings take out of the sandbox. They are denied instead."""
    try:
        settings = json.loads((command_line.own_folder(env) / "settings.json").read_bytes())
        return [*map(str, settings["sandbox"]["excludedCommands"])]
    except (FileNotFoundError, ValueError, LookupError, TypeError):  # claude finds none either
        return []
