"""Any program as an agent: the prompt on its stdin, the reply on its stdout."""

from looppool.types.agent import Agent
from looppool.types.spawns import SpawnRequest, SpawnResult


class CommandAgent(Agent):
    def spawn(self, request: SpawnRequest) -> SpawnResult:
        return request.host.run(request.config["agent"]["command"], stdin=request.prompt)
