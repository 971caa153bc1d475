"""The claude agent: which process answers a spawn, and in which conversation."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from looppool.agents.claude import command_line, compaction, confined_spawn
from looppool.agents.claude.failures import not_started
from looppool.agents.claude.headless import HeadlessSession
from looppool.agents.claude.payer import payer
from looppool.agents.claude.providers import PROVIDERS
from looppool.agents.claude.warm import RoleKey, WarmPool, role_key
from looppool.system import open_files
from looppool.types.agent import Agent, Payer
from looppool.types.outcomes import Outcome
from looppool.types.playbook import AGENT_SETTINGS
from looppool.types.spawns import Conversation, SpawnRequest, SpawnResult

_LOST = "No conversation found"
_REPEATED_CHARS = 200
"""After an outage in a terminal, a prompt up to this long is sent again, and else `_GO_ON`."""
_GO_ON = "The service was down for a while. Go on with the last message before this notice."
_NEEDED = (
    *("ANTHROPIC_*", "CLAUDE_*", "DISABLE_*", "API_TIMEOUT_MS"),
    *("NODE_EXTRA_CA_CERTS", "SSL_CERT_*"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)


class _Session(Protocol):
    """A process that holds a conversation."""

    def can_take(self, request: SpawnRequest) -> bool: ...

    def turn(
        self, request: SpawnRequest, prompt: str, on_begun: Callable[[], None]
    ) -> SpawnResult: ...

    def close(self, *, clear: bool = False) -> None: ...


class _OpenSession(NamedTuple):
    session: _Session
    launch: command_line.Launch


class ClaudeAgent(Agent):
    """The agent named `claude`, which plays roles on the claude CLI."""

    keys = AGENT_SETTINGS | {"schema"}
    reports_cost = reports_tokens = limits_commands = has_own_sandbox = True

    def __init__(self) -> None:
        self._pool = WarmPool()
        self._open: dict[RoleKey, _OpenSession] = {}
        self._unanswered: dict[RoleKey, str] = {}
        """Long prompts that met an outage in a terminal, where they cannot be taken back."""
        self._temporary = confined_spawn.TemporaryFolder()

    @classmethod
    def obstacle(cls, env: Mapping[str, str]) -> str | None:
        try:
            claude = command_line.find_claude(env)
        except FileNotFoundError as error:
            return str(error)
        is_whole = not command_line.is_placeholder(claude)
        return None if is_whole else f"{claude} is only half installed (install it again)"

    @classmethod
    def sandbox_obstacle(cls, env: Mapping[str, str]) -> str | None:
        from looppool.agents.claude import sandbox  # most runs need none

        return sandbox.obstacle(env)

    @classmethod
    def needed_variables(cls, env: Mapping[str, str]) -> Sequence[str]:
        used = (provider for switch, provider in PROVIDERS.items() if env.get(switch))
        return [*_NEEDED, *(glob for provider in used for glob in provider.variables)]

    @classmethod
    def payer(cls, env: Mapping[str, str], config: Mapping[str, Any], cwd: Path) -> Payer:
        return payer(env, config, cwd)

    def spawn(self, request: SpawnRequest) -> SpawnResult:
        try:
            if sandbox := request.access.sandbox:
                return self._confined_spawn(self._temporary.lend(request, sandbox))
            return self._spawn(request)
        except OSError as error:
            if open_files.is_shortage(error):  # that is the runner's own failure
                raise
            return not_started(error)

    def _spawn(self, request: SpawnRequest) -> SpawnResult:
        on_begun = partial(self._pool.replenish, request)
        claude = command_line.find_claude(request.env)
        compaction.save_task(request)
        if request.config["session"] == "fresh":
            return self._pool.spawn(claude, request, on_begun)
        return self._converse(claude, request, on_begun)

    def _confined_spawn(self, request: SpawnRequest) -> SpawnResult:
        if request.repeats is not None:
            confined_spawn.remove_placeholders(request.cwd)
        result = confined_spawn.with_failure_to_start(self._spawn(request))
        if not result.ok:
            self._end_session(request)  # only a new process tries to start its sandbox again
            confined_spawn.remove_placeholders(request.cwd)
        return result

    def _converse(
        self, claude: str, request: SpawnRequest, on_begun: Callable[[], None]
    ) -> SpawnResult:
        """Take a turn in the role's conversation, or in a new one if claude has lost that."""

        def turn(conversation: Conversation | None, prompt: str) -> SpawnResult:
            return self._session(claude, request, conversation).turn(request, prompt, on_begun)

        earlier = request.conversation
        key = role_key(request)
        is_there_already = self._unanswered.pop(key, None) == request.prompt and earlier
        result = turn(earlier, _GO_ON if is_there_already else request.prompt)
        if earlier and command_line.SNAPSHOT_FLAG in (result.error or ""):
            command_line.note_system_prompt(request)  # an older claude takes the new one unasked
            result = turn(earlier, request.prompt)
        if earlier and _LOST in (result.error or ""):
            request.host.warn(
                f"claude no longer has the conversation of {request.role}: "
                "a new one is started, and given the task and the changes so far"
            )
            result = turn(None, request.host.starting_over(request.prompt))
        is_long = request.config["session"] == "terminal" and len(request.prompt) > _REPEATED_CHARS
        if is_long and result.outage and result.session_id:
            self._unanswered[key] = request.prompt
        if result.broken or result.declined or (result.limit and result.limit.extra):
            self._end_session(request)  # a process tells of extra usage only once
        return result

    def _session(
        self, claude: str, request: SpawnRequest, earlier: Conversation | None
    ) -> _Session:
        """Return the role's open session, or start one that resumes the conversation by id."""
        key = role_key(request)
        launch = command_line.launch(claude, request)
        if current := self._open.get(key):
            if earlier and current.launch == launch and current.session.can_take(request):
                return current.session
            self._end_session(request)
        session: _Session
        if launch.session == "terminal":
            from looppool.agents.claude.terminal.session import TerminalSession

            session = TerminalSession(claude, request, earlier)
        else:
            session = HeadlessSession(claude, request, earlier)
        self._open[key] = _OpenSession(session, launch)
        return session

    def _end_session(self, request: SpawnRequest) -> None:
        if current := self._open.pop(role_key(request), None):
            current.session.close()

    def close(self, outcome: Outcome) -> None:
        with ExitStack() as closing:
            closing.callback(self._temporary.close)
            closing.callback(self._pool.close)
            while self._open:
                _, current = self._open.popitem()
                closing.callback(current.session.close, clear=outcome.unsuccessful)
