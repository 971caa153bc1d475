"""The git command."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from looppool.errors import WorkspaceError

_TIMEOUT_SECONDS = 600
_AIMING_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE"}
    | {"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"}
)


def inherited_environment() -> dict[str, str]:
    """Ours, without what would aim git at another checkout, as it does inside a git hook."""
    return {name: value for name, value in os.environ.items() if name not in _AIMING_VARIABLES}


@dataclass(frozen=True)
class Git:
    """Git in one folder.

    It runs in a session of its own and outside the keepers, so that it finishes its step even
    if the runner is killed. It holds `held_fds` open meanwhile, as a keeper does.
    """

    cwd: Path
    held_fds: Sequence[int] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    runs_hooks: bool = True

    def __call__(self, *args: str, stdin: bytes = b"") -> str:
        """Its output, without the final newline. Raises `WorkspaceError` if it fails."""
        return os.fsdecode(self.raw(*args, stdin=stdin)).removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """Its output, or None if it fails."""
        try:
            return self(*args)
        except WorkspaceError:
            return None

    def raw(self, *args: str, stdin: bytes = b"") -> bytes:
        quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        hooks = () if self.runs_hooks else ("-c", f"core.hooksPath={os.devnull}")
        try:
            done = subprocess.run(
                ["git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", *hooks, *args],
                cwd=self.cwd,
                env={**inherited_environment(), **quiet, **self.env},
                input=stdin,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                start_new_session=True,
                pass_fds=self.held_fds,
                restore_signals=False,  # or the runner's death would end it by SIGPIPE
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise WorkspaceError(f"git could not be run in {self.cwd}: {error}") from None
        if done.returncode:
            said = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise WorkspaceError(f"`git {args[0]}` failed in {self.cwd}: {said}")
        return done.stdout

    def holds(self, commit: str, ancestor: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def paths(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return [path for path in self(*args).split("\0") if path]


def find_git_folder(folder: Path) -> tuple[Path, Path] | None:
    """The top of the checkout that holds a folder, and git's own folder for that checkout.

    Every command needs this, so it is found without starting git.
    """
    for top in (folder, *folder.parents):
        own = top / ".git"
        if os.path.isfile(own):  # in a worktree or a submodule, it names the real folder
            own = top / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()
        if os.path.isfile(own / "HEAD"):
            return top, own.resolve()
    return None


def in_repository(folder: Path) -> bool:
    return find_git_folder(folder) is not None
