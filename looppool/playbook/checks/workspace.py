"""Checks of what a playbook does to its worktrees."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from looppool.types.playbook import Playbook
from looppool.types.source import KeyProblem

_USE = re.compile(r"{{\s*(\w++)(?:(?!{{).)*?}}")
"""This matches a `{{ … }}`, and captures the name that it begins with."""
_RISKY_SETUPS = {
    r"\A(?![\s\S]*venv)[\s\S]*\bpip3? install\b[^;&|\n]{0,1000}\s(-e|--editable)\b": (
        "installs into your Python, which would then import a worktree, unless that is a virtual "
        "environment"
    ),
    r"\bln\s[^;&|\n]{0,1000}(venv|node_modules)": (
        "links your own packages, so tests may judge your checkout, and an install may change it"
    ),
}


def errors(playbook: Playbook) -> Iterator[KeyProblem]:
    for pattern in playbook.workspace.copy if playbook.workspace else ():
        if pattern.startswith("~") or ".." in pattern.split("/"):
            way_out = "write it from the project's folder, or have workspace.setup copy it"
            yield ("workspace", "copy"), f"copy cannot hold {pattern!r} ({way_out})"


def warnings(playbook: Playbook, values: Mapping[str, Any]) -> Iterator[KeyProblem]:
    """`values` has the variables that are known, since one of them may hold the command."""
    template = (playbook.workspace and playbook.workspace.setup) or ""
    setup = _USE.sub(lambda use: str(values.get(use[1], use[0])), template)
    for pattern, gap in _RISKY_SETUPS.items():
        if re.search(pattern, setup):
            yield ("workspace", "setup"), f"setup {gap} (remove that: a worktree needs none)"
