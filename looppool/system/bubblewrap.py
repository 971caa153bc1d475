"""Confining a program with bubblewrap."""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from looppool.types.access import Sandbox

SCRATCH = (Path("/tmp"), Path("/var/tmp"), Path("/run"))
"""A program gets empty folders of its own in place of these, which hold others' sockets."""

_ISOLATION = (
    *("--die-with-parent", "--new-session", "--unshare-all", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_PATIENCE_SECONDS = 30


def obstacle() -> str | None:
    """Return why no program can be confined here, with the way out; or else None."""
    if sys.platform != "linux":
        return "commands are confined by bubblewrap, which exists only on Linux (use a Linux VM)"
    if not (bwrap := shutil.which("bwrap")):
        return "bubblewrap was not found on PATH (install it, as with `apt install bubblewrap`)"
    if complaint := _try(bwrap):
        return (
            f"bubblewrap cannot start: {complaint} (allow it to make user namespaces: Ubuntu 24.04 "
            "needs an AppArmor profile for it, and a container must be started with that right)"
        )
    return None


@functools.cache
def _try(bwrap: str) -> str | None:
    """Return why bubblewrap cannot start, or None. Being installed is not enough."""
    argv = [bwrap, *_ISOLATION, "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode == 0:
        return None
    return done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}"


def confine(
    sandbox: Sandbox, argv: Sequence[str], env: Mapping[str, str], cwd: Path
) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment that start a program inside the sandbox."""
    network = ["--share-net"] if sandbox.network else []
    options = [*_ISOLATION, *network, *_mounts(sandbox)]
    kept = {name: value for name, value in env.items() if name not in sandbox.secrets}
    wrapped = [shutil.which("bwrap") or "bwrap", *options, "--chdir", str(cwd), "--", *argv]
    return wrapped, kept | {"TMPDIR": "/tmp"}


def _mounts(sandbox: Sandbox) -> Iterator[str]:
    """A later mount covers an earlier one, so the outer paths come first."""
    sealed = []
    for path, reach in sandbox.paths.items():
        if reach == "readable" and os.path.islink(path):
            yield from ("--symlink", os.path.realpath(path), str(path))
        elif reach != "hidden":
            yield from ("--bind" if reach == "writable" else "--ro-bind-try", str(path), str(path))
        elif os.path.isdir(path):
            yield from ("--tmpfs", str(path))
            if sandbox.reach(path.parent) == "writable":  # work that is put here would be lost
                sealed += ["--remount-ro", str(path)]
        elif os.path.exists(path):
            yield from ("--ro-bind", os.devnull, str(path))
    yield from sealed
