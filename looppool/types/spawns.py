"""One request goes into a spawn, and one result comes out. A failed spawn is still a result."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from looppool.types.playbook import Kind

if TYPE_CHECKING:
    from looppool.types.agent import Host


class ToolCall(Struct, frozen=True, omit_defaults=True):
    """A tool that an agent used. Once it has returned, it has an `output` or an `error`."""

    name: str
    input: Any = None
    output: str | None = None
    error: str | None = None


class Denial(Struct, frozen=True):
    """A tool that an agent was refused, and the `allow` rule that would permit it."""

    tool: str
    rule: str


class UsageLimit(Struct, frozen=True):
    """The account's allowance is used up, until an epoch second if that is known."""

    resets_at: float | None = None


class SpawnResult(Struct, frozen=True, omit_defaults=True):
    """What came of a spawn. It failed unless `exit_code` is 0 and there is no `error`."""

    output: str = ""
    exit_code: int = 0
    """-1 where the spawn was cut short, or never started."""
    error: str | None = None
    data: Any = None
    """The structured reply, where the agent gives it apart from the text."""
    cost_usd: float | None = None
    """Of this spawn alone. None is unknown."""
    tokens: int | None = None
    """Input, cache-write and output tokens of this spawn alone."""
    output_tokens: int | None = None
    """The part of `tokens` that the model wrote."""
    model: str | None = None
    session_id: str | None = None
    tool_history: tuple[ToolCall, ...] = ()
    denials: tuple[Denial, ...] = ()
    limit: UsageLimit | None = None
    fatal: bool = False
    """Trying again cannot help, as with no login or no credit."""
    timed_out: bool = False
    interrupted: bool = False
    """The spawn did not get to finish, and is to be run again on resume."""
    changed: bool | None = None
    """Whether files changed. The runner finds out where a rule depends on it."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and self.error is None and not self.interrupted


class Conversation(Struct, frozen=True):
    """The conversation that a role had in its last spawn."""

    id: str
    opening: str = ""
    """Its first prompt."""
    cost_usd: float = 0.0

    def starting_over(self, task: str, prompt: str) -> str:
        """The prompt with which a new conversation can take the place of this one, once lost."""
        earlier = [] if self.opening in prompt else [self.opening]
        if task not in self.opening and task not in prompt:
            earlier.insert(0, task)
        note = "You began this earlier, so some of it may be done. The latest message follows."
        return "\n\n".join([*earlier, note, prompt]) if earlier else prompt


class Answer(Struct, frozen=True):
    """What a person said to an `ask` role."""

    approved: bool
    text: str = ""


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
    """The role's keys, rendered and with their defaults; a plugin's are under its name."""
    vars: Mapping[str, Any]
    iteration: int
    max_iterations: int
    play_id: str
    number: int
    """Counts the play's spawns, from 1."""
    host: "Host"
    lane: tuple[str, ...] = ()
    """The `playbook` roles, or the member of a `parallel` role, that this spawn is inside."""
    repeats: int | None = None
    """The number of the spawn that this one makes again, since the runner died during it."""
    may_write: bool = False
    """Whether this is an agent that may change files."""
    cost_left_usd: float | None = None
    conversation: Conversation | None = None
    answer: Answer | None = None
    """What `resume --approve` or `--reject` said to this question."""

    def __repr__(self) -> str:  # the environment must not reach a log
        return f"<SpawnRequest {self.number} of {self.play_id}: {self.role}>"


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
