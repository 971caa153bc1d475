"""What templates may see."""

from typing import Any, Protocol

from looppool.rules.budgets import max_iterations
from looppool.rules.markers import instructions
from looppool.rules.state import State
from looppool.templates.renderer import Names
from looppool.types.playbook import Playbook, Role
from looppool.types.spawns import RoleReply

BUILT_IN_NAMES = frozenset(
    {"task", "message", "iteration", "max_iterations", "reply", "replies", "markers", "spent"}
)
YIELDING_NAMES = frozenset(
    {"changes", "history", "task_path", "exists", "proof", "find_tests", "loose_ends", "tries"}
)
"""These were added after the first release, so a variable or a plugin's function of the same name
takes their place."""


class Evaluator(Protocol):
    """Renders templates. This is the only way in which the rules can read a file."""

    def text(self, text: str, names: Names) -> str: ...

    def expression(self, text: str, names: Names) -> Any: ...

    def value(self, value: Any, names: Names) -> Any: ...


def names_for(
    playbook: Playbook, state: State, role: Role | None, routed: RoleReply | None = None
) -> dict[str, Any]:
    """Return the names for a role's templates or, given `routed`, for that reply's routes."""
    replies = dict.fromkeys(playbook.roles) | state.replies
    if role and routed:
        replies[role.name] = routed
    return {
        **state.vars,
        # A task's variable has its fields too, unless a route has set it to something else.
        **{name: task for name, task in state.tasks.items() if state.vars[name] == task},
        "task": state.task,
        "message": state.message,
        "iteration": state.iteration(role.name) if role else 0,
        "max_iterations": (
            max_iterations(playbook.budget, role) if role else playbook.budget.iterations
        ),
        "reply": routed or state.reply,
        "replies": replies,
        "markers": "",
        "spent": state.spent,
    }


def marker_instructions(role: Role, names: Names, evaluate: Evaluator) -> str:
    """Render `{{ markers }}`. If several entries of a route have `means`, the first counts."""
    meanings = {
        marker: evaluate.text(branch.means, names).strip()
        for marker, route in role.markers.items()
        for branch in reversed(route)
        if branch.means
    }
    return instructions(role, meanings)
