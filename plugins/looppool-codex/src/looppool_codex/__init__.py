"""`agent: codex`."""

from looppool import Agent, hookimpl
from looppool_codex.agent import CodexAgent


@hookimpl
def looppool_agents() -> dict[str, type[Agent]]:
    return {"codex": CodexAgent}
