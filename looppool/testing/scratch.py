"""A scratch git repository, and an environment in which no real agent can start."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from looppool.system.files import remove
from looppool.workspace.git import Git
from looppool.workspace.repository import FALLBACK_IDENTITY

_AGENT_PROGRAMS = ("claude", "codex")
_WITHHELD = ("PYTEST_", "ANTHROPIC_", "CLAUDE_CODE_", "OPENAI_", "CODEX_")
"""Prefixes: the options of the outer pytest, and the agents' accounts."""
_GIT_ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | FALLBACK_IDENTITY


class Scratch:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._attempts = self._root / "attempts"
        self.project = self._root / "project"
        self.project.mkdir()
        self.git = Git(self.project, env=_GIT_ENVIRONMENT)
        self.git("init", "--quiet", "--template=", "--initial-branch=main")

    def commit(self) -> None:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Before the play")

    @contextmanager
    def sealed(self, *, real_agents: bool = False) -> Iterator[None]:
        """Hide the user's git settings, accounts and agents from programs started in the block."""
        env = {
            **os.environ,
            **_GIT_ENVIRONMENT,
            "LOOPPOOL_WORKTREES": str(self._root / "worktrees"),
        }
        if not real_agents:
            decoys = self._decoys()
            env = {name: value for name, value in env.items() if not name.startswith(_WITHHELD)}
            env["PATH"] = os.pathsep.join([str(decoys), env.get("PATH", os.defpath)])
            env["LOOPPOOL_CLAUDE"] = str(decoys / "claude")
        with environment(env):
            yield

    def attempts(self) -> list[str]:
        """List the agent programs that commands have tried to start."""
        return sorted(set(self._attempts.read_text().split())) if self._attempts.exists() else []

    def _decoys(self) -> Path:
        """Return a folder of programs with the agents' names, which note the attempt and fail."""
        log = shlex.quote(str(self._attempts))
        for name in _AGENT_PROGRAMS:
            script = f"#!/bin/sh\necho {name} >>{log}\necho 'no {name} in a test' >&2\nexit 126\n"
            write_files(self._root / "bin", {name: script})
        return self._root / "bin"


@contextmanager
def environment(env: Mapping[str, str]) -> Iterator[None]:
    """Make `env` the whole of this process's environment for a while."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(env)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def write_files(folder: Path, files: Mapping[str, str | None]) -> None:
    """Write files under `folder`. None deletes one, and text that begins `#!` is executable."""
    for name, text in files.items():
        path = folder / name
        if text is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode(errors="replace"))
            if text.startswith("#!"):
                path.chmod(0o755)
        else:
            remove(path)
