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
    """The tool's name, such as `Bash`."""
    rule: str
    """An entry for `allow`. It is empty if no narrow one would help."""
    command: str = ""
    """For a shell command, the entry for `commands` that is better than that rule."""
    by_sandbox: bool = False
    """True if the role's sandbox is what refused it."""


EXTRA_USAGE = "further work would be paid extra usage, which needs `usage_limits: {extra: use}`"


class UsageLimit(Struct, frozen=True, omit_defaults=True):
    """The account's allowance is used up."""

    resets_at: float | None = None
    """When the allowance returns, in epoch seconds, or None if that is unknown."""
    extra: bool = False
    """True if requests are still served, for money. The spawn may then have succeeded.

    The next spawn waits all the same, unless the playbook says `extra: use`.
    """


class SpawnResult(Struct, frozen=True, omit_defaults=True):
    """What came of a spawn. It failed unless `exit_code` is 0 and there is no `error`."""

    output: str = ""
    """The agent's final text, or what the command printed."""
    exit_code: int = 0
    """The program's exit code. It is -1 if the spawn was cut short, or never started."""
    error: str | None = None
    """What went wrong, or None."""
    data: Any = None
    """The structured reply, where the agent gives it apart from the text."""
    cost_usd: float | None = None
    """The cost of this spawn, and not of its whole conversation. None means unknown."""
    tokens: int | None = None
    """The input, cache-write and output tokens of this spawn, and not of its conversation."""
    output_tokens: int | None = None
    """The part of `tokens` that the model wrote."""
    model: str | None = None
    """The model that answered, if the agent says."""
    session_id: str | None = None
    """The id of the agent's conversation."""
    tool_history: tuple[ToolCall, ...] = ()
    """The agent's tool calls, oldest first."""
    denials: tuple[Denial, ...] = ()
    """The tools that the agent was refused."""
    limit: UsageLimit | None = None
    """The usage limit that the agent met, if any. That is waited out."""
    fatal: bool = False
    """True if trying again cannot help, as with no login or no credit."""
    timed_out: bool = False
    """True if the spawn was stopped by `timeout` or `idle_timeout`."""
    interrupted: bool = False
    """True if the spawn did not get to finish, and is to be run again on resume."""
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
        """True if the spawn neither failed nor was interrupted."""
        return self.exit_code == 0 and self.error is None and not self.interrupted


class Conversation(Struct, frozen=True):
    """The conversation that a role had in its last spawn."""

    id: str
    """The agent's id for it. It is empty if the conversation must be begun anew."""
    opening: str = ""
    """The conversation's first prompt."""
    cost_usd: float = 0.0
    """What its spawns have cost so far, in US dollars."""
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
    """True for a yes, and False for a no."""
    text: str = ""
    """The words that came with the answer, if any."""


class Process(Protocol):
    """A running program. Nothing that it starts outlives it, or the runner."""

    @property
    def exit_code(self) -> int | None:
        """Its exit code, once it has exited and all output is read. A signal's is negative."""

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
    """A spawn that is about to be made.

    Plugins may change the first four fields in place, and `may_use_extra`.
    """

    prompt: str
    """An agent's prompt, a question, or a shell script whose values are in `env`."""
    env: dict[str, str]
    """The whole environment. It is never journaled."""
    cwd: Path
    """The folder that the spawn works in."""
    timeout: float
    """The longest that the spawn may take, in seconds."""

    role: str
    """The role's name."""
    kind: Kind
    """The role's kind. Hooks see only `agent`, `run` and `ask`."""
    config: Mapping[str, Any]
    """The role's keys, rendered and with their defaults; a plugin's are under its name.

    `commands`, `sandbox` and `settings` are in `access`, and `pass_env` has been applied to `env`.
    """
    vars: Mapping[str, Any]
    """The play's variables, as templates see them."""
    iteration: int
    """How often the play has entered this role, counted from 1. Retries do not count."""
    max_iterations: int
    """The cap on `iteration`."""
    play_id: str
    """The id of the play."""
    number: int
    """The spawn's number within its play, counted from 1."""
    host: Host
    """The runner's services to this spawn, such as starting a program."""
    lane: tuple[str, ...] = ()
    """The `playbook` roles, or the member of a `parallel` role, that this spawn is inside."""
    repeats: int | None = None
    """The number of the spawn that this one repeats, if the runner died during that one."""
    may_write: bool = False
    """True if this is an agent that may change files."""
    cost_left_usd: float | None = None
    """The least that any cost budget leaves, in US dollars, or None if there is no such budget."""
    conversation: Conversation | None = None
    """The conversation of the role's last spawn, or None if it has had none."""
    answer: Answer | None = None
    """What `resume --approve` or `--reject` said to this question."""
    access: Access = Access()
    """The commands that the spawn may run, and its sandbox."""
    may_use_extra: bool = False
    """True if the agent may go on into paid extra usage. A plugin may set this in place too."""

    def __repr__(self) -> str:  # the environment must not reach a log
        return f"<SpawnRequest {self.number} of {self.play_id}: {self.role}>"


class Program(Struct, kw_only=True):
    """A program that a play is about to start. Plugins may change the first two fields in place."""

    argv: list[str]
    """The program and its arguments."""
    env: dict[str, str]
    """The whole environment."""

    cwd: Path
    """The folder that it is started in."""
    purpose: str
    """Why the program is started.

    It is `agent` or `run` for a role of that kind, the key of a workspace's command such as
    `setup`, or `proof` or `metric` for the further runs that looppool makes of such a role's
    command. Later releases may add others.
    """
    role: str | None
    """The role's name, or None for a command that belongs to no role."""
    config: Mapping[str, Any]
    """The role's keys, as in `SpawnRequest`."""
    play_id: str
    """The id of the play that starts it."""
    host: Host
    """The runner's services."""

    def __repr__(self) -> str:  # the environment must not reach a log
        return f"<Program for {self.role or self.purpose} in {self.play_id}>"


class RoleReply(Struct, frozen=True, kw_only=True):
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
    def of(cls, result: SpawnResult, marker: str | None, content: str, data: Any) -> "RoleReply":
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
