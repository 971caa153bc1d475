"""What a night counts, and what it finds wrong."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

_SHOWN = 20


class Problem(Enum):
    REPLY = "Replies lost"
    RECORD = "Records rewritten"
    BUDGET = "Spawns past a budget"
    OUTAGE = "Outages that cost a failure or an iteration"
    CONVERSATION = "Prompts to a conversation known to be broken"
    WORK = "Work lost, doubled or unproved"
    CHECKOUT = "Harm to the user's files"
    PROCESS = "Processes left"
    LITTER = "Worktrees, branches or locks left"
    TROUBLE = "Failed plays, hangs and unexpected warnings"


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)
    problems: list[tuple[Problem, str]] = field(default_factory=list)
    kept: Path | None = None
    """A copy of the project, its home folder and the stand-in's log, if anything went wrong."""

    def require(self, condition: object, problem: Problem, text: str) -> None:
        if not condition:
            self.add(problem, text)

    def add(self, problem: Problem, text: str) -> None:
        self.counts[problem.value] += 1
        self.problems.append((problem, text))

    def __str__(self) -> str:
        lines = [f"- {problem.value}: {text}" for problem, text in self.problems[:_SHOWN]]
        return "\n".join([*lines, f"{len(self.problems)} in all. The files are in {self.kept}."])
