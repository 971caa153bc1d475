"""What a confined claude needs before a spawn, and what must be put right after one."""

import stat
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from looppool.types.access import Sandbox
from looppool.types.spawns import SpawnRequest, SpawnResult

_PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".gitconfig", ".gitmodules"),
    *(".idea", ".vscode", ".ripgreprc", ".mcp.json", ".claude/[a-z]*"),
)
_NOT_STARTED = "Sandbox is required but failed to initialize"


class TemporaryFolder:
    """A play's own temporary folder, in place of the one that all the user's claudes share.

    It is in /tmp, since claude keeps sockets in it, whose paths must be short.
    """

    def __init__(self) -> None:
        self._folder: TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()

    def lend(self, request: SpawnRequest, sandbox: Sandbox) -> SpawnRequest:
        """Return a request whose commands have the folder."""
        with self._lock:
            self._folder = self._folder or TemporaryDirectory(prefix="looppool-", dir="/tmp")
        path = Path(self._folder.name).resolve()
        request.env.update(TMPDIR=str(path), CLAUDE_CODE_TMPDIR=str(path))
        sandbox = replace(sandbox, writable=(*sandbox.writable, path))
        return replace(request, access=replace(request.access, sandbox=sandbox))

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()


def with_failure_to_start(result: SpawnResult) -> SpawnResult:
    """If its sandbox does not start, claude refuses every command, and still reports success."""
    if not result.ok:
        return result
    for call in result.tool_history:
        if call.name == "Bash" and call.error and call.error.startswith(_NOT_STARTED):
            cause = call.error.removeprefix(_NOT_STARTED).partition(". ")[0]
            way_out = "check that bubblewrap and socat work"
            return replace(result, error=f"claude's sandbox did not start{cause} ({way_out})")
    return result


def remove_placeholders(folder: Path) -> None:
    """While a command runs, claude holds names such as `.bashrc` with empty, read-only files.

    A claude that is killed leaves them behind, where they would count as the play's work.
    """
    for path in [path for name in _PLACEHOLDERS for path in folder.glob(name)]:
        found = path.lstat()
        if (found.st_mode, found.st_size) == (stat.S_IFREG | 0o444, 0):
            path.unlink()
