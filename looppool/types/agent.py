"""The base class of agents, which plugins subclass."""

from collections.abc import Mapping
from typing import ClassVar

from looppool.types.outcomes import Outcome
from looppool.types.spawns import SpawnRequest, SpawnResult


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
