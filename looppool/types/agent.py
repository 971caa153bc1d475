"""The base class of agents, which plugins subclass."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from looppool.types.outcomes import Outcome
from looppool.types.spawns import SpawnRequest, SpawnResult


class Payer(Struct, frozen=True):
    """Who is billed for an agent's work, such as "a Max subscription"."""

    name: str
    """The words that follow "paid by" in the header."""
    warning: str = ""
    """Why that may not be what the user expects, with the way out."""


class Agent:
    """Answers the prompts of roles that name it. Each play makes an instance of its own.

    The members of a `parallel` role call `spawn` from several threads at once.
    """

    keys: ClassVar[frozenset[str]] = frozenset()
    """The role keys, such as `model`, that the agent uses. `check` reports others that are set.

    If `schema` is listed, the agent must give it to its model. If not, it is added to the prompt.
    """
    reports_cost: ClassVar[bool] = False
    """True if its results have `cost_usd`, so that a cost budget can limit it."""
    reports_tokens: ClassVar[bool] = False
    """True if its results have `tokens`, so that a token budget can limit it."""
    limits_commands: ClassVar[bool] = False
    """True if the agent runs only the commands that its role allows."""
    has_own_sandbox: ClassVar[bool] = False
    """True if the agent holds its commands to `request.access.sandbox` by itself.

    Otherwise every program that it starts through `request.host` is put inside bubblewrap.
    """

    @classmethod
    def obstacle(cls, env: Mapping[str, str]) -> str | None:
        """Return why no spawn could work, such as a missing program, with advice; or else None.

        This is called before a run starts. A reason refuses the run, with exit code 2. It is
        called again after a `fatal` result with exit code -1, for a program that never started. A
        reason that is new then, as in an update, is waited out.
        """
        return None

    @classmethod
    def sandbox_obstacle(cls, env: Mapping[str, str]) -> str | None:
        """Return why the agent cannot be confined here, with advice; or else None.

        An agent may start programs in any way, so one that does not override this is refused.
        """
        return "its agent has no sandbox (update the plugin that adds it)"

    @classmethod
    def needed_variables(cls, env: Mapping[str, str]) -> Sequence[str]:
        """Return globs: the variables that the agent needs to log in and run, under `pass_env`."""
        return ()

    @classmethod
    def payer(cls, env: Mapping[str, str], config: Mapping[str, Any], cwd: Path) -> Payer | None:
        """Return who pays for a role with these keys, for the header; or None if it is unknown."""
        return None

    def spawn(self, request: SpawnRequest) -> SpawnResult:
        """Make one spawn. Report a failure in the result rather than by raising."""
        raise NotImplementedError

    def close(self, outcome: Outcome) -> None:
        """The play has ended: close what was left open."""
