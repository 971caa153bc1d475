"""Each spawn is one `codex exec`. A live session is a thread that the next one resumes."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from looppool import Agent, Payer, Process, SpawnRequest, SpawnResult
from looppool_codex import command_line, failures, mcp, payers, program, trial, variables
from looppool_codex.memory import ThreadMemory
from looppool_codex.permissions import only_reads
from looppool_codex.rollout import Rollout
from looppool_codex.stream import Turn, Usage

_EXIT_GRACE_SECONDS = 3.0
_LOST = "no rollout found"
_REPLACED = "These instructions hold from now on, in place of any earlier ones of their kind."
_GO_ON = "The service was down for a while. Go on with the last message before this notice."
_EXTRA = (
    "codex has reached the plan's limit, and further work would spend credits "
    "(allow that with `usage_limits: {extra: use}`)"
)


class CodexAgent(Agent):
    keys = command_line.KEYS
    reports_tokens = True
    has_own_sandbox = True
    limits_commands = False
    """codex's rules cannot deny all other commands, and run an allowed one outside its sandbox."""

    @classmethod
    def obstacle(cls, env: Mapping[str, str]) -> str | None:
        """Report only a codex that has vanished. One that was never there may not be needed."""
        path = program.vanished(env)
        return f"codex is no longer at {path} (`{program.INSTALL}`)" if path else None

    @classmethod
    def sandbox_obstacle(cls, env: Mapping[str, str]) -> str | None:
        return trial.obstacle(env)

    @classmethod
    def needed_variables(cls, env: Mapping[str, str]) -> Sequence[str]:
        return variables.needed(env)

    @classmethod
    def payer(cls, env: Mapping[str, str], config: Mapping[str, Any], cwd: Path) -> Payer | None:
        return payers.payer(env, config.get("args", ()))

    def spawn(self, request: SpawnRequest) -> SpawnResult:
        for warning in command_line.passed_over(request):
            request.host.warn(warning, once=True)
        try:
            return _converse(request)
        except OSError as error:
            return failures.not_started(error)


def _converse(request: SpawnRequest) -> SpawnResult:
    """Take a turn in the role's thread, or in a new one if it has none or codex has lost it."""
    earlier = None if request.config["session"] == "fresh" else request.conversation
    thread = earlier.id if earlier else None
    # A thread keeps a message that met an outage, so each probe would add it once more.
    is_there_already = ThreadMemory(request, thread).has_unanswered(request.prompt)
    result = _take_turn(request, _GO_ON if is_there_already else request.prompt, thread)
    unanswered = request.prompt if result.outage else ""
    ThreadMemory(request, result.session_id).save_unanswered(unanswered)
    if thread and _LOST in (result.error or ""):
        request.host.warn(
            f"codex no longer has the conversation of {request.role}: "
            "a new one is started, and given the task and the changes so far"
        )
        return _take_turn(request, request.host.starting_over(request.prompt), None)
    return result


def _take_turn(request: SpawnRequest, prompt: str, thread: str | None) -> SpawnResult:
    turn = Turn(request.host.emit)
    rollout = Rollout(request.env, thread)
    instructions = command_line.instructions(request)
    with tempfile.TemporaryDirectory(
        prefix="looppool-codex-", ignore_cleanup_errors=True
    ) as scratch:
        command = command_line.command(request, thread, Path(scratch))
        # A thread keeps its first developer instructions, so later ones go in a message.
        if thread:
            is_instructed = ThreadMemory(request, thread).has_instructions(instructions)
        else:
            is_instructed = command.has_instructions
        if instructions and not is_instructed:
            prompt = f"{_REPLACED}\n\n{instructions}\n\n{prompt}"
        process = request.host.start(command.argv, env=command.env)
        try:
            process.write(command_line.message(prompt, request.config).encode(errors="replace"))
            process.close_input()
            was_stopped = _follow(request, process, turn, rollout)
        finally:
            process.close()
    rollout.read(turn.thread)
    for warning in mcp.failures(process.stderr):
        request.host.warn(warning, once=True)
    error = _EXTRA if was_stopped else turn.failure(process.exit_code, process.stderr)
    memory = ThreadMemory(request, turn.thread)
    if rollout.is_compacted:  # a summary may have lost what came in a message
        memory.save_instructions("")
    elif not (thread and error):  # a resumed turn that failed may not have kept its message
        memory.save_instructions(instructions)
    return _result(request, turn, rollout, error, process.exit_code)


def _follow(request: SpawnRequest, process: Process, turn: Turn, rollout: Rollout) -> bool:
    """Read to the turn's end, and give codex a moment to save its thread and exit.

    Returns True if the turn is to be stopped midway, since it would go on into paid credits.
    """
    for chunk in request.host.follow(process):
        turn.feed(chunk)
        if turn.is_over:
            break
        if turn.has_just_used_a_tool and not request.may_use_extra:
            rollout.read(turn.thread)
            if rollout.extra:
                return True
    deadline = time.monotonic() + _EXIT_GRACE_SECONDS
    while process.exit_code is None and (left := deadline - time.monotonic()) > 0:
        process.read(left)
    turn.feed(b"\n")
    return False


def _result(
    request: SpawnRequest, turn: Turn, rollout: Rollout, error: str | None, exit_code: int | None
) -> SpawnResult:
    usage = _usage(request, turn, rollout)
    would_edit_help = only_reads(request.config) and request.config["tools"] != ()
    result = SpawnResult(
        output="" if error else turn.reply,
        exit_code=max(exit_code or 0, 1) if error else 0,
        error=error,
        tokens=usage.tokens if usage else None,
        output_tokens=usage.output_tokens if usage else None,
        cached_tokens=usage.cached_tokens if usage else None,
        model=rollout.model or request.config["model"],
        session_id=turn.thread,
        tool_history=tuple(turn.tools),
        denials=rollout.denials if would_edit_help else (),
        limit=None if request.may_use_extra else rollout.extra,
        compacted=rollout.is_compacted,
    )
    return failures.classified(result, rollout.error_code)


def _usage(request: SpawnRequest, turn: Turn, rollout: Rollout) -> Usage | None:
    """Return the tokens of this turn alone, or None if they are unknown."""
    if total := turn.usage or rollout.usage:
        return ThreadMemory(request, turn.thread).charge(total)
    return Usage(0, 0) if turn.was_turned_away else None
