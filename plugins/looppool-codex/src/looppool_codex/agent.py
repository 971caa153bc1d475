"""Each spawn is one `codex exec`. A live session is a thread that the next one resumes."""

import json
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from looppool import Agent, Process, SpawnRequest, SpawnResult
from looppool_codex import command_line, failures, trial, variables
from looppool_codex.briefing import briefing
from looppool_codex.permissions import only_reads
from looppool_codex.rollout import Rollout
from looppool_codex.stream import Turn, Usage

_EXIT_GRACE_SECONDS = 3.0
_LOST = "no rollout found"


class CodexAgent(Agent):
    keys = command_line.KEYS
    reports_tokens = has_own_sandbox = True
    limits_commands = False
    """codex's rules cannot deny all other commands, and run an allowed one outside its sandbox."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    @classmethod
    def sandbox_obstacle(cls, env: Mapping[str, str]) -> str | None:
        return trial.obstacle(env)

    @classmethod
    def needed_variables(cls, env: Mapping[str, str]) -> Sequence[str]:
        return variables.needed(env)

    def spawn(self, request: SpawnRequest) -> SpawnResult:
        for warning in command_line.passed_over(request):
            if warning not in self._warned:
                self._warned.add(warning)
                request.host.warn(warning)
        try:
            return _converse(request)
        except OSError as error:
            why = f"codex could not be started: {error.strerror}" if error.strerror else str(error)
            return SpawnResult(exit_code=-1, error=why, tokens=0, fatal=True)


def _converse(request: SpawnRequest) -> SpawnResult:
    earlier = None if request.config["session"] == "fresh" else request.conversation
    result = _take_turn(request, request.prompt, earlier.id if earlier else None)
    if earlier and _LOST in (result.error or ""):
        request.host.warn(
            f"codex no longer has the conversation of {request.role}: "
            "a new one is started, and given the task again"
        )
        prompt = earlier.starting_over(str(request.vars["task"]), request.prompt)
        return _take_turn(request, prompt, None)
    return result


def _take_turn(request: SpawnRequest, prompt: str, thread: str | None) -> SpawnResult:
    turn, rollout = Turn(request.host.emit), Rollout(request.env, thread)
    told = briefing(request).encode()
    if thread and told and told != request.host.load(f"codex/{thread}.md"):
        prompt = f"{told.decode()}\n\n{prompt}"  # a thread keeps its first developer instructions
    with tempfile.TemporaryDirectory(
        prefix="looppool-codex-", ignore_cleanup_errors=True
    ) as scratch:
        process = request.host.start(command_line.argv(request, thread, Path(scratch)))
        try:
            process.write(command_line.message(prompt, request.config).encode(errors="replace"))
            process.close_input()
            _follow(request, process, turn)
        finally:
            process.close()
    rollout.read(turn.thread)
    usage = _charge(request, turn.thread, turn.usage or rollout.usage)
    error = turn.failure(process.exit_code, process.stderr)
    if turn.thread and request.config["session"] != "fresh" and not (thread and error):
        request.host.save(f"codex/{turn.thread}.md", told)
    would_edit_help = only_reads(request.config) and request.config["tools"] != ()
    advice = failures.way_out(error or "")
    return SpawnResult(
        output="" if error else turn.reply,
        exit_code=max(process.exit_code or 0, 1) if error else 0,
        error=f"codex: {error} ({advice})" if advice else error,
        tokens=usage.tokens if usage else None,
        output_tokens=usage.output_tokens if usage else None,
        model=rollout.model or request.config["model"],
        session_id=turn.thread,
        tool_history=tuple(turn.tools),
        denials=rollout.denials if would_edit_help else (),
        limit=failures.usage_limit(error or ""),
        fatal=advice is not None,
    )


def _follow(request: SpawnRequest, process: Process, turn: Turn) -> None:
    """Read to the turn's end, and give codex a moment to save its thread and exit."""
    for chunk in request.host.follow(process):
        turn.feed(chunk)
        if turn.is_over:
            break
    deadline = time.monotonic() + _EXIT_GRACE_SECONDS
    while process.exit_code is None and (left := deadline - time.monotonic()) > 0:
        process.read(left)
    turn.feed(b"\n")


def _charge(request: SpawnRequest, thread: str | None, total: Usage | None) -> Usage | None:
    """Return this spawn's share of the tokens, since codex counts from the start of a thread."""
    if total is None or request.config["session"] == "fresh":
        return total
    name = f"codex/{thread}.json"
    before = Usage(*json.loads(request.host.load(name) or "[0, 0]"))
    request.host.save(name, json.dumps(total).encode())
    if total.tokens < before.tokens:  # codex has reset its count
        return total
    return Usage(total.tokens - before.tokens, total.output_tokens - before.output_tokens)
