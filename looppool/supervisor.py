"""The supervisor of the `supervise` playbook, for programs that own their worker.

    supervise = create_claude_supervisor()
    decision = supervise(SupervisorContext(task, tool_history, session_id))

It has no rules of its own: the markers, the prompt, the budgets and the agent are the playbook's.
"""

import functools
import shutil
import signal
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from looppool.hookspecs import hookimpl
from looppool.playbook.discovery import shipped_playbooks
from looppool.pluginmanager.manager import Plugins
from looppool.rules import budgets
from looppool.rules.context import marker_instructions
from looppool.rules.markers import read_markers
from looppool.run.config import Config, settings
from looppool.run.start import start
from looppool.store.stored_run import StoredRun
from looppool.templates.renderer import Templates
from looppool.types.events import ToolCall
from looppool.types.outcomes import Outcome
from looppool.types.playbook import Budget, Role
from looppool.types.spawns import RoleReply, SpawnRequest, SpawnResult

__all__ = [
    "ClaudeSupervisorConfig",
    "ParsedResponse",
    "SpawnResult",
    "SupervisorContext",
    "SupervisorDecision",
    "ToolCall",
    "build_supervisor_prompt",
    "create_claude_supervisor",
    "parse_response",
    "spawn_supervisor",
]

_CLEAR = "/clear"
_ACTIONS: dict[str, Literal["complete", "abort"]] = {"[COMPLETE]": "complete", "[ABORT]": "abort"}


@dataclass(frozen=True)
class ParsedResponse:
    """A supervisor's reply, split into its marker and the rest."""

    action: Literal["complete", "abort", "continue"]
    """What the marker asks for. With no marker, it is `continue`."""
    content: str
    """The reply without its marker."""
    raw: str
    """The reply as it was given."""


@dataclass
class SupervisorContext:
    """What the supervisor is shown for one decision."""

    task_description: str
    """What the worker was asked to do."""
    tool_history: Sequence[ToolCall | Mapping[str, Any]]
    """Each call has `name`, `input`, and `output` or `error`, as attributes or as keys."""
    session_id: str | None
    """The id of the worker's conversation, if it has one."""
    iteration_count: int = 0
    """The caller's own count. It is not read, since the supervisor counts for itself."""
    max_iterations: int = 50
    """The caller's own cap. It is not read, since the supervisor has that of its config."""
    last_reply: str = ""
    """What the worker said last."""


@dataclass(frozen=True)
class ClaudeSupervisorConfig:
    """The settings of a supervisor."""

    max_iterations: int = 50
    """How many decisions the supervisor may make before it aborts."""
    timeout: float = 30
    """The longest that one decision may take, in seconds."""
    max_consecutive_failures: int = 3
    """How many failures in a row make it abort."""


@dataclass(frozen=True)
class SupervisorDecision:
    """`stop` means done, and `continue` ask again. For the others, send the worker `command`."""

    action: Literal["stop", "inject", "abort", "continue"]
    """What the caller is to do."""
    command: str | None = None
    """The text to send to the worker, for `inject` and `abort`."""
    reason: str = ""
    """Why, in words."""


def parse_response(output: str) -> ParsedResponse:
    """Read the marker in a reply. If it has none, the whole reply is an instruction."""
    role = _supervisor_role()
    found, content = read_markers(output, role.markers, role.match)
    marker = next(iter(found), "")
    return ParsedResponse(_ACTIONS.get(marker, "continue"), content, output)


def build_supervisor_prompt(
    context: SupervisorContext, iteration_count: int, max_iterations: int
) -> str:
    """Render the playbook's own prompt for the supervisor, about the caller's worker."""
    role = _supervisor_role()
    templates = Templates(_shipped_config().playbook.source)
    calls = tuple(map(_tool_call, context.tool_history))
    result = SpawnResult(context.last_reply, session_id=context.session_id, tool_history=calls)
    names = {
        "task": context.task_description,
        "iteration": iteration_count,
        "max_iterations": max_iterations,
        "changes": {"known": False},  # the caller's worker may be in any folder
        "history": [],
        "proof": None,
        "find_tests": None,
        "replies": {"worker": RoleReply.of(result, None, context.last_reply, None)},
    }
    markers = marker_instructions(role, names, templates)
    return templates.file(role.template or "", {**names, "markers": markers})


def spawn_supervisor(prompt: str, timeout: float = 30) -> SpawnResult:
    """Run one `claude -p` with no tools. A failure is returned in the result, never raised."""
    one_spawn = _OneSpawn(prompt)
    # These cut the playbook down to one spawn of its supervisor, with no retry and no wait.
    changes = {
        "start": "supervisor",
        "budget": {"failures": 1, "wait": 0},
        "roles.supervisor": {"prompt": "", "timeout": timeout, "markers": None, "next": None},
        "roles.proof": None,
    }
    try:
        with tempfile.TemporaryDirectory(prefix="looppool-") as scratch:
            config = _load(Path(scratch), settings(changes), one_spawn, "no:changes")
            run = start(config)
            # If the scratch folder is inside a repository, the run was stored outside of it.
            shutil.rmtree(StoredRun(config.project, run.id).folder)
    except Exception as error:
        return SpawnResult(exit_code=-1, error=str(error) or repr(error))
    if run.outcome is Outcome.INTERRUPTED:  # the signal was meant for the caller
        signal.raise_signal(run.ending.signal)
    return one_spawn.result or SpawnResult(exit_code=-1, error=run.reason)


def create_claude_supervisor(
    config: ClaudeSupervisorConfig | None = None,
) -> Callable[[SupervisorContext], SupervisorDecision]:
    """Make a supervisor for one task. It counts its iterations, and its failures in a row."""
    return _Supervisor(config or ClaudeSupervisorConfig())


class _Supervisor:
    def __init__(self, config: ClaudeSupervisorConfig) -> None:
        self._timeout = config.timeout
        self._budget = Budget(
            iterations=config.max_iterations, failures=config.max_consecutive_failures
        )
        self._iterations = self._failures = 0

    def __call__(self, context: SupervisorContext) -> SupervisorDecision:
        cap = budgets.max_iterations(self._budget, _supervisor_role())
        iteration = self._iterations + 1
        if iteration > cap:
            return SupervisorDecision("abort", _CLEAR, f"the budget of {cap} iterations is used up")
        result = spawn_supervisor(build_supervisor_prompt(context, iteration, cap), self._timeout)
        if not result.ok:
            return self._after_failure(result.error or f"exit code {result.exit_code}")
        self._iterations, self._failures = iteration, 0
        return _decision(parse_response(result.output))

    def _after_failure(self, why: str) -> SupervisorDecision:
        self._failures += 1
        if budgets.out_of_failures(self._budget, self._failures):
            return SupervisorDecision("abort", _CLEAR, f"{self._failures} failures in a row: {why}")
        return SupervisorDecision("continue", reason=f"the supervisor failed: {why}")


def _decision(response: ParsedResponse) -> SupervisorDecision:
    """Turn a reply into a decision. An instruction is worded as the playbook's worker gets it."""
    if response.action == "complete":
        return SupervisorDecision("stop", reason=response.content)
    if response.action == "abort":
        return SupervisorDecision("abort", _CLEAR, response.content)
    playbook = _shipped_config().playbook
    instruction = Templates(playbook.source).text(
        playbook.roles["worker"].prompt or "", {"message": response.content}
    )
    has_marker = response.content != response.raw.strip()
    return SupervisorDecision(
        "inject", instruction, "the work goes on" if has_marker else "the reply had no marker"
    )


class _OneSpawn:
    """A plugin that gives the spawn its prompt and the caller's folder, and keeps the result."""

    def __init__(self, prompt: str) -> None:
        self._prompt = prompt
        self.result: SpawnResult | None = None

    @hookimpl
    def looppool_before_spawn(self, request: SpawnRequest) -> None:
        request.prompt, request.cwd = self._prompt, Path.cwd()

    @hookimpl
    def looppool_after_spawn(self, result: SpawnResult) -> None:
        self.result = result


def _load(project: Path, sets: Sequence[str] = (), *plugins: object) -> Config:
    """Load the shipped `supervise`, with none of the user's installed plugins."""
    file = str(shipped_playbooks()["supervise"])
    return Config.load(file, project, Plugins(plugins, installed=False), sets, {"task": ""})


@functools.cache
def _shipped_config() -> Config:
    return _load(Path())


def _supervisor_role() -> Role:
    return _shipped_config().playbook.roles["supervisor"]


def _tool_call(call: Any) -> ToolCall:
    def get(name: str) -> Any:
        return call.get(name) if isinstance(call, Mapping) else getattr(call, name, None)

    return ToolCall(str(get("name")), get("input"), get("output"), get("error"))
