"""Testing playbooks and plugins without spending a cent.

The names here are public. They are imported on first use, since every pytest run on a machine that
has looppool imports this package.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from looppool.testing.model_server import (
        Error,
        Hang,
        ModelServer,
        Reply,
        Request,
        ToolUse,
        claude_environment,
    )
    from looppool.testing.played import Played
    from looppool.testing.playground import Playground

_HOMES = {"Played": "played", "Playground": "playground"}
"""The module of each public name that is not in `model_server`."""

__all__ = [
    "Error", "Hang", "ModelServer", "Played", "Playground", "Reply", "Request", "ToolUse",
    "claude_environment",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in __all__:
        home = _HOMES.get(name, "model_server")
        return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
