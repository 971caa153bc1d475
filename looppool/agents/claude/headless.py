"""One `claude -p` process, given its prompts as stream-json."""

import json
import re
import time

from msgspec.structs import replace

from looppool.agents.claude import command_line
from looppool.agents.claude.stream import Totals, Turn
from looppool.model.spawns import Conversation, SpawnRequest, SpawnResult
from looppool.system.lines import LineSplitter

EXIT_GRACE_SECONDS = 3.0

_ACTED_ON = re.compile(r"\A\s*/|@")
_CLOSING_BLOCK = "(End of message.)"


def user_message(text: str, *, as_command: bool = False) -> bytes:
    """claude looks for a `/command` and for `@path` in a message's last block alone."""
    texts = [text if text.strip() else "(The message is empty.)"]
    if not as_command and _ACTED_ON.search(text):
        texts.append(_CLOSING_BLOCK)
    content = texts[0] if len(texts) == 1 else [{"type": "text", "text": t} for t in texts]
    message = {"type": "user", "message": {"role": "user", "content": content}}
    return json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"


class Headless:
    def __init__(self, claude: str, request: SpawnRequest, resumed: Conversation | None) -> None:
        argv = [claude, *command_line.headless_arguments(request.config)]
        if resumed:
            argv += ["--resume", resumed.id]
        if request.cost_left_usd is not None:
            argv += ["--max-budget-usd", f"{max(request.cost_left_usd, 1e-6):.6f}"]
        self._process = request.host.start(argv, env=command_line.default_environment(request.env))
        self._lines = LineSplitter()
        self._totals = Totals(resumed.cost_usd if resumed else 0.0)

    @property
    def is_alive(self) -> bool:
        return self._process.exit_code is None

    def turn(self, request: SpawnRequest, prompt: str, *, is_last: bool) -> SpawnResult:
        process, turn = self._process, Turn(request.host.emit, self._totals)
        while chunk := process.read(0):  # a background task may have begun a turn of its own
            self._read(turn, chunk)
        awaited = turn.results + turn.is_open + 1
        process.write(user_message(prompt))
        if is_last:
            process.close_input()
        for chunk in request.host.follow(process, idle_timeout=command_line.IDLE_TIMEOUT_SECONDS):
            self._read(turn, chunk)
            if turn.hopeless:
                process.stop()
            elif turn.results >= awaited and not (is_last and turn.is_open):
                break
        if is_last:
            self._await_exit(turn)
        if not self.is_alive:
            for line in self._lines.flush():
                turn.read(line)
        result = turn.result(process.exit_code, process.stderr)
        if is_last:
            process.close()
        return _unwrapped(result, request)

    def _read(self, turn: Turn, chunk: bytes) -> None:
        for line in self._lines.feed(chunk):
            turn.read(line)

    def _await_exit(self, turn: Turn) -> None:
        deadline = time.monotonic() + EXIT_GRACE_SECONDS
        while self.is_alive and (left := deadline - time.monotonic()) > 0:
            self._read(turn, self._process.read(left))

    def close(self, *, clear: bool = False) -> None:
        if clear:
            self._process.write(user_message("/clear", as_command=True))
        self._process.close(EXIT_GRACE_SECONDS)


def _unwrapped(result: SpawnResult, request: SpawnRequest) -> SpawnResult:
    schema = request.config.get("schema")
    was_wrapped = schema is not None and command_line.as_tool_input(schema) is not schema
    if was_wrapped and isinstance(result.data, dict) and "value" in result.data:
        value = result.data["value"]
        return replace(result, output=json.dumps(value, ensure_ascii=False), data=value)
    return result
