"""The claude agent: which process answers a spawn, and in which conversation."""

from typing import NamedTuple

from looppool.agents.claude import command_line
from looppool.agents.claude.headless import Headless
from looppool.model.hosting import Agent
from looppool.model.outcomes import Outcome
from looppool.model.schema import AGENT_SETTINGS
from looppool.model.spawns import Conversation, SpawnRequest, SpawnResult

_LOST = "No conversation found"


class _Open(NamedTuple):
    session: Headless
    started_with: object


class ClaudeAgent(Agent):
    keys = AGENT_SETTINGS | {"schema"}
    reports_cost = reports_tokens = True

    def __init__(self) -> None:
        self._open: dict[tuple[str, ...], _Open] = {}

    def spawn(self, request: SpawnRequest) -> SpawnResult:
        try:
            claude = command_line.find_claude(request.env)
            if request.config["session"] == "fresh":
                return Headless(claude, request, None).turn(request, request.prompt, is_last=True)
            return self._converse(claude, request)
        except OSError as error:
            why = f"claude could not be started: {error.strerror}" if error.strerror else str(error)
            return SpawnResult(exit_code=-1, error=why, cost_usd=0.0, tokens=0, fatal=True)

    def _converse(self, claude: str, request: SpawnRequest) -> SpawnResult:
        earlier = request.conversation
        result = self._session(claude, request, earlier).turn(
            request, request.prompt, is_last=False
        )
        if earlier and _LOST in (result.error or ""):
            request.host.warn(
                f"claude no longer has the conversation of {request.role}: "
                "a new one is started, and given the task again"
            )
            prompt = _starting_over(request, earlier)
            return self._session(claude, request, None).turn(request, prompt, is_last=False)
        return result

    def _session(
        self, claude: str, request: SpawnRequest, earlier: Conversation | None
    ) -> Headless:
        """The role's process, or else a new one that picks the conversation up by its id."""
        key = (*request.lane, request.role)
        wanted = (command_line.headless_arguments(request.config), dict(request.env), request.cwd)
        if current := self._open.get(key):
            if earlier and current.session.is_alive and current.started_with == wanted:
                return current.session
            self._open.pop(key).session.close()
        self._open[key] = _Open(Headless(claude, request, earlier), wanted)
        return self._open[key].session

    def close(self, outcome: Outcome) -> None:
        while self._open:
            self._open.popitem()[1].session.close(clear=outcome.unsuccessful)


def _starting_over(request: SpawnRequest, lost: Conversation) -> str:
    task = str(request.vars.get("task", ""))
    earlier = [] if lost.opening in request.prompt else [lost.opening]
    if task not in lost.opening and task not in request.prompt:
        earlier.insert(0, task)
    if not earlier:
        return request.prompt
    note = "You began this earlier, so some of it may be done. The latest message follows."
    return "\n\n".join([*earlier, note, request.prompt])
