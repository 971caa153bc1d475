"""One request goes into a spawn, and one result comes out. A failed spawn is still a result.

The request's `Host` holds the services that the runner offers meanwhile, such as starting programs.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from looppool.types.access import Access
from looppool.types.events import Event, ToolCall
from looppool.types.playbook import Kind
from looppool.types.proof import Findings
from looppool.types.runs import RunInfo
from looppool.types.tries import Measurement


class Denial(Struct, frozen=True, omit_defaults=True):
    """A tool that an agent was refused, and the narrowest change that would permit it."""

    tool: str
    rule: str
    """An entry for `allow`. It is empty if no narrow one would help."""
    command: str = ""
    """For a shell command, the entry for `commands` that is better than that rule."""
    by_sandbox: bool = False
    """True if the role's sandbox is what refused it."""


EXTRA_USAGE = "further work would be paid extra usage, which needs `usage_limits: {extra: use}`"


class UsageLimit(Struct, frozen=True, omit_defaults=True):
    """The account's allowance is used up. `resets_at` is in epoch seconds, or None if unknown."""

    resets_at: float | None = None
    extra: bool = False
    """True if requests are still served, for money. The spawn may then have succeeded."""


class SpawnResult(Struct, frozen=True, omit_defaults=True):
    """What came of a spawn. It failed unless `exit_code` is 0 and there is no `error`."""

    output: str = ""
    exit_code: int = 0
    """The exit code is -1 if the spawn was cut short, or never started."""
    error: str | None = None
    data: Any = None
    """The structured reply, where the agent gives it apart from the text."""
    cost_usd: float | None = None
    """The cost of this spawn, and not of its whole conversation. None means unknown."""
    tokens: int | None = None
    """The input, cache-write and output tokens of this spawn, and not of its conversation."""
    output_tokens: int | None = None
    """The part of `tokens` that the model wrote."""
    model: str | None = None
    session_id: str | None = None
    tool_history: tuple[ToolCall, ...] = ()
    denials: tuple[Denial, ...] = ()
    limit: UsageLimit | None = None
    fatal: bool = False
    """True if trying again cannot help, as with no login or no credit."""
    timed_out: bool = False
    interrupted: bool = False
    """The spawn did not get to finish, and is to be run again on resume."""
    changed: bool | None = None
    """True if the spawn changed files. The runner checks only when a rule depends on it."""
    proof: Findings | None = None
    """What the proof found, if the role has one. The runner sets it, after `looppool_prove`."""
    outage: bool = False
    """True if it failed because its service is down, busy or out of reach. That is waited out."""
    broken: bool = False
    """True if every later message in its conversation would fail too. A new one is begun."""
    declined: bool = False
    """True if the service refused the conversation by its policy. The play waits for a person."""
    compacted: bool = False
    """True if the conversation was replaced by a summary. The next prompt has the task again."""
    cached_tokens: int | None = None
    """The input tokens that were read from a cache. They are no part of `tokens`."""
    metric: Measurement | None = None
    """What was measured, if the role has `metric`. The runner sets it."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and self.error is None and not self.interrupted


class Conversation(Struct, frozen=True):
    """The conversation that a role had in its last spawn."""

    id: str
    opening: str = ""
    """The conversation's first prompt."""
    cost_usd: float = 0.0
    compacted: bool = False
    """True if it was compacted, and has not been given the task since."""

    def starting_over(self, task: str, prompt: str, changes: str = "") -> str:
        """Build the first prompt of a new conversation that replaces this one, if it is lost."""
        earlier = [] if self.opening in prompt else [self.opening]
        if task not in self.opening and task not in prompt:
            earlier.insert(0, task)
        earlier += [changes] if changes else []
        note = "You began this earlier, so some of it may be done. The latest message follows."
        return "\n\n".join([*earlier, note, prompt]) if earlier else prompt


class Answer(Struct, frozen=True):
    """What a person said to an `ask` role."""

    approved: bool
    text: str = ""


class Process(Protocol):
    """A running program. Nothing that it starts outlives it, or the runner."""

    @property
    def exit_code(self) -> int | None:
        """None until it has exited and all output is read. A signal gives a negative code."""

    @property
    def stderr(self) -> str:
        """The last part of what the program wrote to stderr."""

    def write(self, data: bytes) -> None:
        """Queue input. It is sent while output is read, so neither side can block the other."""

    def close_input(self) -> None:
        """End its input, once all that is queued has been sent."""

    def read(self, timeout: float) -> bytes:
        """Return the program's next output, or `b""` if there was none in time."""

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
    def run_info(self) -> RunInfo:
        """The run, with plugins' top-level keys and the values of their flags."""

    @property
    def interrupted(self) -> bool:
        """True if the run must end at once. Code that does its own waiting should check this."""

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
        so. `idle_timeout` applies if the role sets none. With `poll`, a chunk, perhaps empty, comes
        at least that often, and only `emit`, not output, resets the idle timer.
        """

    def emit(self, event: Event) -> None:
        """Tell the live view, and other plugins, what the agent is doing."""

    def warn(self, text: str, *, once: bool = False) -> None:
        """Show a warning, and journal it. With `once`, this runner tells it only once a play."""

    def starting_over(self, prompt: str) -> str:
        """Add the task and the play's changes to a prompt, if the role's conversation is lost."""

    def mask(self, secret: str) -> None:
        """Mask one more value for the rest of the run, such as one that was added to `env`."""

    def save(self, name: str, data: bytes, *, append: bool = False) -> Path:
        """Store a file under `folder`, unmasked. Unless `append` is set, the write is atomic."""

    def load(self, name: str) -> bytes | None:
        """Return what this play saved under `name`, even before a resume, or else None."""


class SpawnRequest(Struct, kw_only=True):
    """A spawn that is about to be made. Plugins may change the first four fields in place."""

    prompt: str
    """An agent's prompt, a question, or a shell script whose values are in `env`."""
    env: dict[str, str]
    """The whole environment. It is never journaled."""
    cwd: Path
    timeout: float

    role: str
    kind: Kind
    config: Mapping[str, Any]
    """The role's keys, rendered and with their defaults; a plugin's are under its name.

    `commands`, `sandbox` and `settings` are in `access`, and `pass_env` has been applied to `env`.
    """
    vars: Mapping[str, Any]
    iteration: int
    max_iterations: int
    play_id: str
    number: int
    """The spawn's number within its play, counted from 1."""
    host: Host
    lane: tuple[str, ...] = ()
    """The `playbook` roles, or the member of a `parallel` role, that this spawn is inside."""
    repeats: int | None = None
    """The number of the spawn that this one repeats, if the runner died during that one."""
    may_write: bool = False
    """Whether this is an agent that may change files."""
    cost_left_usd: float | None = None
    conversation: Conversation | None = None
    answer: Answer | None = None
    """What `resume --approve` or `--reject` said to this question."""
    access: Access = Access()
    may_use_extra: bool = False
    """True if the agent may go on into paid extra usage. A plugin may set this in place too."""

    def __repr__(self) -> str:  # the environment must not reach a log
        return f"<SpawnRequest {self.number} of {self.play_id}: {self.role}>"


class Program(Struct, kw_only=True):
    """A program that a play is about to start. Plugins may change the first two fields in place."""

    argv: list[str]
    env: dict[str, str]
    """The whole environment."""

    cwd: Path
    purpose: str
    """`agent` or `run` for a role of that kind, a workspace's command such as `setup`, or
    `proof` or `metric` for the runs of such a role's command that looppool makes itself.

    Later releases may add others.
    """
    role: str | None
    """None for a command that belongs to no role."""
    config: Mapping[str, Any]
    """The role's keys, as in `SpawnRequest`."""
    play_id: str
    host: Host

    def __repr__(self) -> str:  # the environment must not reach a log
        return f"<Program for {self.role or self.purpose} in {self.play_id}>"


class Reply(Struct, frozen=True, kw_only=True):
    """A result as templates see it."""

    text: str
    marker: str | None
    content: str
    data: Any
    ok: bool
    exit_code: int
    session_id: str | None
    tool_history: tuple[ToolCall, ...]

    @classmethod
    def of(cls, result: SpawnResult, marker: str | None, content: str, data: Any) -> "Reply":
        return cls(
            text=result.output,
            marker=marker,
            content=content,
            data=data,
            ok=result.ok,
            exit_code=result.exit_code,
            session_id=result.session_id,
            tool_history=result.tool_history,
        )
