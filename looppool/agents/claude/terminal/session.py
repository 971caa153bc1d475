"""A conversation in the interactive claude.

Invariants:
- Nothing is typed before claude's start hook, and Enter is pressed only in the input box.
- A prompt counts as delivered only once claude's `UserPromptSubmit` hook reports all of it.
- After any failure the process is stopped, since a menu or the old prompt may be left on its
  screen. The next spawn picks the conversation up by its id.
"""

import time
from collections.abc import Callable

from msgspec.structs import replace

from looppool.agents.claude import command_line, notices, schemas
from looppool.agents.claude.denials import with_hints
from looppool.agents.claude.failures import no_result
from looppool.agents.claude.payer import payer
from looppool.agents.claude.terminal.program import POLL_SECONDS, TerminalProgram
from looppool.agents.claude.terminal.screen import arrived_whole, as_text
from looppool.agents.claude.terminal.turn import TerminalTurn
from looppool.types.spawns import EXTRA_USAGE, Conversation, SpawnRequest, SpawnResult

_DIALOG_SECONDS = 3.0
_CONFIRM_SECONDS = 60.0
_GRACE_SECONDS = 10.0
_SLOWNESS = 5
"""Each step may take a fixed time plus this multiple of claude's start-up time, so that a busy
machine is not mistaken for a dialog.
"""


class _TurnFailed(Exception):
    pass


class _BlockedByDialog(_TurnFailed):
    pass


class TerminalSession:
    def __init__(self, claude: str, request: SpawnRequest, resumed: Conversation | None) -> None:
        self._program = TerminalProgram(claude, request, resumed)
        self._charged_usd = None if resumed else 0.0
        """The part of the conversation's cost that earlier turns have reported, if it is known."""
        self._slack_seconds: float | None = None
        """What each step may take beyond its fixed time. It is None until claude has started."""

    def can_take(self, request: SpawnRequest) -> bool:
        return self._program.is_alive

    def turn(self, request: SpawnRequest, prompt: str, on_begun: Callable[[], None]) -> SpawnResult:
        program = self._program
        turn = TerminalTurn(request.host)
        idle = command_line.IDLE_TIMEOUT_SECONDS
        output = request.host.follow(program.process, idle_timeout=idle, poll=POLL_SECONDS)
        program.stop_draining(output)
        try:
            self._deliver(turn, schemas.in_words(prompt, request.config), request)
            on_begun()
            self._await_reply(turn, request)
        except _TurnFailed as failure:
            return with_hints(self._give_up(turn, failure), turn.denied, request)
        result = turn.result(self._charge(turn))
        program.start_draining()
        return with_hints(result, turn.denied, request)

    def _give_up(self, turn: TerminalTurn, failure: _TurnFailed) -> SpawnResult:
        program = self._program
        is_dialog = program.is_alive and isinstance(failure, _BlockedByDialog)
        ended = no_result(program.screen.last_words, program.process.exit_code)
        turn.error = turn.error or (str(failure) if program.is_alive else ended)
        program.stop()
        result = turn.result(self._charge(turn))
        return replace(result, fatal=result.fatal or is_dialog)

    def _deliver(self, turn: TerminalTurn, prompt: str, request: SpawnRequest) -> None:
        program = self._program
        is_new = self._slack_seconds is None
        if is_new:
            self._await_start(request)
        program.until(lambda: not program.is_working)  # a background task may have begun a turn
        is_old = (program.version or ()) < command_line.TESTED_VERSION
        text = as_text(prompt, escape_mentions=is_old)  # it may ignore our env variable
        if not program.submit(text, self._allow(_GRACE_SECONDS)):
            raise self._dialog(request) if is_new else _TurnFailed(self._at_dialog)
        program.turn = turn
        if not program.until(lambda: turn.received is not None, self._allow(_CONFIRM_SECONDS)):
            shown = program.screen.last_words
            raise _TurnFailed(f"claude did not take the prompt; it shows: {shown}")
        if not arrived_whole(text, turn.received or ""):
            raise _TurnFailed("claude did not get the prompt whole, so it was stopped")

    def _await_start(self, request: SpawnRequest) -> None:
        program = self._program
        began = time.monotonic()
        program.until(lambda: program.screen.takes_pastes)
        self._slack_seconds = _SLOWNESS * (time.monotonic() - began)
        if not program.until(lambda: program.is_ready, self._allow(_DIALOG_SECONDS)):
            raise self._dialog(request)
        program.until(lambda: program.cost_usd is not None, self._allow(_GRACE_SECONDS))
        if self._charged_usd is None:
            self._charged_usd = program.cost_usd

    def _await_reply(self, turn: TerminalTurn, request: SpawnRequest) -> None:
        program = self._program
        requests = program.requests
        program.until(lambda: self._is_over(turn) or self._reason_to_stop(turn, request))
        if not self._is_over(turn):
            raise _TurnFailed(self._reason_to_stop(turn, request))
        counted = requests + max(turn.requests, 1)  # the status line tells the cost a little later
        program.until(lambda: program.requests >= counted, self._allow(_GRACE_SECONDS))
        self._note_extra_usage(turn, request)

    def _note_extra_usage(self, turn: TerminalTurn, request: SpawnRequest) -> None:
        """An agent may itself print claude's notice, so it counts only if a subscription pays."""
        limit, self._program.screen.extra_usage = self._program.screen.extra_usage, None
        if limit and "subscription" in payer(request.env, request.config, request.cwd).name:
            if request.may_use_extra:
                request.host.warn(notices.USING_EXTRA, once=True)
            else:
                turn.limit = limit

    def _reason_to_stop(self, turn: TerminalTurn, request: SpawnRequest) -> str | None:
        cost_left_usd = request.cost_left_usd
        self._note_extra_usage(turn, request)
        if turn.limit and turn.limit.extra and turn.goes_on:
            return EXTRA_USAGE
        if turn.asking_since and self._has_passed(turn.asking_since):
            return self._at_dialog
        if cost_left_usd is not None and turn.is_using_tools and self._owed >= cost_left_usd:
            return "Reached maximum budget"  # claude's own --max-budget-usd works only with -p
        return turn.error

    def _is_over(self, turn: TerminalTurn) -> bool:
        if turn.stopped_at is None:
            return False
        return turn.is_over or (self._has_passed(turn.stopped_at) and not self._program.keeps_a_log)

    def _has_passed(self, since: float) -> bool:
        return time.monotonic() - since > self._allow(_GRACE_SECONDS)

    def _allow(self, seconds: float) -> float:
        return seconds + (self._slack_seconds or 0)

    @property
    def _owed(self) -> float:
        return max((self._program.cost_usd or 0) - (self._charged_usd or 0), 0)

    def _charge(self, turn: TerminalTurn) -> float | None:
        """Return what is owed as the cost of this turn, or None if claude has not told it."""
        if turn.received is None:
            return 0.0
        is_known = self._charged_usd is not None and (self._owed or not turn.requests)
        owed = round(self._owed, 9)
        self._charged_usd = self._program.cost_usd
        return owed if is_known else None

    def _dialog(self, request: SpawnRequest) -> _BlockedByDialog:
        is_bypass = request.config["permissions"] == "bypass"
        command = "claude --dangerously-skip-permissions" if is_bypass else "claude"
        return _BlockedByDialog(
            f"claude is asking something that only you may answer, or is not running hooks: "
            f'"{self._program.screen.last_words}" '
            f"(run `{command}` once in {request.cwd}, answer it, and resume)"
        )

    @property
    def _at_dialog(self) -> str:
        return f"claude is waiting at a dialog: {self._program.screen.last_words}"

    def close(self, *, clear: bool = False) -> None:
        program = self._program
        program.stop_draining()
        starts = program.starts
        seconds = self._allow(_DIALOG_SECONDS)
        if clear and program.is_alive and program.submit("/clear", seconds):
            program.until(lambda: program.starts > starts, seconds)
        program.close()
