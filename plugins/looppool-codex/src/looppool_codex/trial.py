"""Trying codex's sandbox once, before a role depends on it."""

import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from looppool import Sandbox
from looppool_codex.program import INSTALL, codex_home, find_codex
from looppool_codex.sandbox import sandbox_settings
from looppool_codex.settings import as_arguments

_TESTED_VERSION = (0, 177, 3)
_PATIENCE_SECONDS = 60
_ARRIVAL_SECONDS = 1
_PROBE = """
import _socket, sys
try:
    _socket.socket().connect(("127.0.0.1", int(sys.argv[1])))
except OSError:
    print("offline")
else:
    print("connected")
"""
_passed: set[tuple[str, Path]] = set()
"""Each codex that has passed, with its home. A failure is not kept, since it may be mended."""


def obstacle(env: Mapping[str, str]) -> str | None:
    """Return why codex's sandbox cannot be relied on, or None if it can."""
    try:
        codex = find_codex(env)
        setup = (codex, codex_home(env))
        if setup not in _passed and (why := _try(codex, env)):
            return why
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    _passed.add(setup)
    return None


def _try(codex: str, env: Mapping[str, str]) -> str | None:
    with (
        tempfile.TemporaryDirectory(prefix="looppool-codex-") as scratch,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        folder = Path(scratch).resolve()
        version = re.search(r"(\d+)\.(\d+)\.(\d+)", _run([codex, "--version"], env, folder).stdout)
        if version and tuple(map(int, version.groups())) < _TESTED_VERSION:
            return (
                f"codex {version[0]} is old, and may ignore parts of its sandbox "
                f"(update it with `{INSTALL}`)"
            )
        sandbox = Sandbox(hidden=(codex_home(env).resolve(),))
        settings = as_arguments(sandbox_settings(sandbox, env, folder, may_write=False))
        probe = [sys.executable, "-ISc", _PROBE, str(server.getsockname()[1])]
        done = _run([codex, "sandbox", *settings, "--", *probe], env, folder)
        # On the sandbox's own loopback, codex's proxy may happen to have the server's port. So it
        # is the server that tells whether a connection got out.
        found = done.stdout.strip()
        if found == "connected" and _was_reached(server):
            return _fault("a command reached a server outside it")
    if found in ("offline", "connected"):
        return None
    return _fault(" ".join(done.stderr.split())[-600:] or f"exit code {done.returncode}")


def _was_reached(server: socket.socket) -> bool:
    server.settimeout(_ARRIVAL_SECONDS)
    try:
        server.accept()[0].close()
    except TimeoutError:
        return False
    return True


def _fault(said: str) -> str:
    return (
        f"codex's sandbox does not work: {said} (mend what it names; on Linux, bubblewrap must be "
        "allowed to make user namespaces, which Ubuntu 24.04 and containers forbid by default)"
    )


def _run(argv: list[str], env: Mapping[str, str], cwd: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=_PATIENCE_SECONDS,
    )
