"""Any program as an agent: the prompt on its stdin, the reply on its stdout."""

from collections.abc import Mapping

from looppool.system import bubblewrap
from looppool.types.agent import Agent
from looppool.types.spawns import SpawnRequest, SpawnResult


class CommandAgent(Agent):
    """The agent of `agent: {command: […]}`. The prompt is its input, and the reply its output."""

    @classmethod
    def sandbox_obstacle(cls, env: Mapping[str, str]) -> str | None:
        return bubblewrap.obstacle()

    def spawn(self, request: SpawnRequest) -> SpawnResult:
        return request.host.run(request.config["agent"]["command"], stdin=request.prompt)
