"""What an agent is, and what the runner does for it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

from looppool.types.events import Event
from looppool.types.outcomes import Outcome
from looppool.types.spawns import SpawnRequest, SpawnResult

if TYPE_CHECKING:
    from looppool.types.runs import RunInfo


class Process(Protocol):
    """A running program. Nothing that it starts outlives it, or the runner."""

    @property
    def exit_code(self) -> int | None:
        """None until it has ended and all of its output is read. Negative for a signal."""

    @property
    def stderr(self) -> str:
        """The end of what it wrote there."""

    def write(self, data: bytes) -> None:
        """Queue input. It is sent while output is read, so neither side can block the other."""

    def close_input(self) -> None:
        """End its input, once all that is queued has been sent."""

    def read(self, timeout: float) -> bytes:
        """Its next output, or nothing if there was none in time."""

    def stop(self) -> None:
        """Begin to stop it: SIGINT, then SIGTERM, then SIGKILL. Its output can still be read."""

    def close(self, grace: float = 0) -> None:
        """Give it `grace` seconds to end by itself, stop it, and wait until nothing is left."""


class Host(Protocol):
    """The runner's services to one spawn, as `request.host`."""

    @property
    def folder(self) -> Path:
        """The play's folder in the run."""

    @property
    def run_info(self) -> "RunInfo":
        """The run, with plugins' top-level keys and the values of their flags."""

    @property
    def interrupted(self) -> bool:
        """The run is to end at once. Code that waits by itself should look at this."""

    def run(
        self,
        argv: Sequence[str],
        *,
        stdin: str = "",
        on_line: Callable[[str], None] | None = None,
        merge_stderr: bool = False,
    ) -> SpawnResult:
        """Run a program to its end, under the request's folder, environment and timeouts.

        Its stdout is the result's `output`, or else is given to `on_line` as it comes. On a
        non-zero exit, `error` has the end of its stderr. With `merge_stderr` both streams are
        the output, which loses its middle rather than being refused if it is too long.
        """

    def start(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        terminal: tuple[int, int] | None = None,
    ) -> Process:
        """Start a program that may outlast the spawn, though not the play.

        `env` is added to the request's. `terminal` is the rows and columns of a PTY for it.
        Raises `OSError` if it cannot be started.
        """

    def follow(
        self, process: Process, *, idle_timeout: float | None = None, poll: float | None = None
    ) -> Iterator[bytes]:
        """Yield a program's output until it ends, and keep that as the spawn's transcript.

        On a timeout or an interrupt the program is stopped, and the spawn's result is marked
        so. `idle_timeout` holds if the role gives none. With `poll`, there is a chunk, perhaps
        empty, at least that often, and only events count as breaking a silence.
        """

    def emit(self, event: Event) -> None:
        """Tell the live view, and other plugins, what the agent is doing."""

    def warn(self, text: str) -> None:
        """Show a warning, and journal it."""

    def mask(self, secret: str) -> None:
        """Mask one more value for the rest of the run, such as one that was added to `env`."""

    def save(self, name: str, data: bytes, *, append: bool = False) -> Path:
        """Store a file under `folder`, unmasked. Like the journal, it is put back if it is lost."""

    def load(self, name: str) -> bytes | None:
        """What was saved under this name in this play, also before a resume."""


class Agent:
    """Answers the prompts of roles that name it. Each play makes an instance of its own.

    The members of a `parallel` role call `spawn` from several threads at once.
    """

    keys: ClassVar[frozenset[str]] = frozenset()
    """The settings, such as `model`, that it acts on. `check` notes a role's others.

    With `schema` among them the agent tells its model the schema; otherwise the prompt does.
    """
    reports_cost: ClassVar[bool] = False
    reports_tokens: ClassVar[bool] = False

    @classmethod
    def obstacle(cls, env: Mapping[str, str]) -> str | None:
        """Why no spawn could work, such as a missing program, and the way out.

        It is asked before a run starts, which is then refused with exit code 2.
        """
        return None

    def spawn(self, request: SpawnRequest) -> SpawnResult:
        """Make one spawn. Report a failure in the result rather than by raising."""
        raise NotImplementedError

    def close(self, outcome: Outcome) -> None:
        """The play has ended: close what was left open."""
