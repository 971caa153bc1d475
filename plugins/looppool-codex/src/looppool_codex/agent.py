"""Each spawn is one `codex exec`. A live session is a thread that the next one resumes."""

import json
import operator
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from looppool import Agent, Payer, Process, SpawnRequest, SpawnResult
from looppool_codex import command_line, failures, mcp, payers, program, trial, variables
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
    reports_tokens = has_own_sandbox = True
    limits_commands = False
    """codex's rules cannot deny all other commands, and run an allowed one outside its sandbox."""

    @classmethod
    def obstacle(cls, env: Mapping[str, str]) -> str | None:
        """A codex that was never there refuses no run: a role may install it, or never need it."""
        path = program.vanished(env)
        return path and f"codex is no longer at {path} (`npm install -g @openai/codex`)"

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
    earlier = None if request.config["session"] == "fresh" else request.conversation
    prompt = request.prompt.encode(errors="replace")
    is_there_already = earlier and request.host.load(f"codex/{earlier.id}.unanswered") == prompt
    message = _GO_ON if is_there_already else request.prompt
    result = _take_turn(request, message, earlier.id if earlier else None)
    if result.session_id and request.config["session"] != "fresh":
        # A thread keeps a message that met an outage, so each probe would add it once more.
        request.host.save(f"codex/{result.session_id}.unanswered", prompt * result.outage)
    if earlier and _LOST in (result.error or ""):
        request.host.warn(
            f"codex no longer has the conversation of {request.role}: "
            "a new one is started, and given the task and the changes so far"
        )
        return _take_turn(request, request.host.starting_over(request.prompt), None)
    return result


def _take_turn(request: SpawnRequest, prompt: str, thread: str | None) -> SpawnResult:
    turn, rollout = Turn(request.host.emit), Rollout(request.env, thread)
    told = command_line.instructions(request).encode(errors="replace")
    with tempfile.TemporaryDirectory(
        prefix="looppool-codex-", ignore_cleanup_errors=True
    ) as scratch:
        command = command_line.command(request, thread, Path(scratch))
        # A thread keeps its first developer instructions, so later ones go in a message.
        known = request.host.load(f"codex/{thread}.md") if thread else None
        if told and (told != known if thread else not command.has_instructions):
            prompt = f"{_REPLACED}\n\n{told.decode()}\n\n{prompt}"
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
    if turn.thread and request.config["session"] != "fresh":
        if rollout.is_compacted:  # a summary may have lost what came in a message
            request.host.save(f"codex/{turn.thread}.md", b"")
        elif not (thread and error):
            request.host.save(f"codex/{turn.thread}.md", told)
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
    usage = _charge(request, turn.thread, turn.usage or rollout.usage)
    usage = usage or (Usage(0, 0) if turn.was_turned_away else None)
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


def _charge(request: SpawnRequest, thread: str | None, total: Usage | None) -> Usage | None:
    """Return this spawn's share of the tokens, since codex counts from the start of a thread."""
    if total is None or request.config["session"] == "fresh":
        return total
    name = f"codex/{thread}.json"
    before = Usage(*json.loads(request.host.load(name) or "[0, 0]"))
    request.host.save(name, json.dumps(total).encode())
    if total.tokens < before.tokens:  # codex has reset its count
        return total
    return Usage(*map(operator.sub, total, before))
