"""The stock agents: claude, and any command."""

from looppool import Agent, hookimpl
from looppool.agents.claude.agent import ClaudeAgent
from looppool.agents.command import CommandAgent


@hookimpl
def looppool_agents() -> dict[str, type[Agent]]:
    return {"claude": ClaudeAgent, "command": CommandAgent}
