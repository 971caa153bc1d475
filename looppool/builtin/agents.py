"""The stock agents: claude, and any command."""

import argparse

from looppool import Agent, ClaudeAgent, CommandAgent, hookimpl


@hookimpl
def looppool_addoption(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-warm", action="store_true", help="start no claude process before it is needed"
    )


@hookimpl
def looppool_agents() -> dict[str, type[Agent]]:
    return {"claude": ClaudeAgent, "command": CommandAgent}
