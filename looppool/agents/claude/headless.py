"""One `claude -p` process, given its prompts as stream-json."""

import json
import re
import time
import uuid
from collections.abc import Callable

from looppool.agents.claude import command_line, schemas
from looppool.agents.claude.charges import Totals
from looppool.agents.claude.denials import with_hints
from looppool.agents.claude.stream import HeadlessTurn, Json
from looppool.system.lines import LineSplitter
from looppool.types.limits import MIB, REPLY_BYTES
from looppool.types.spawns import Conversation, SpawnRequest, SpawnResult

EXIT_GRACE_SECONDS = 3.0

_BUDGET_SLACK = 1.1
"""`--max-budget-usd` is fixed at the start, while other roles go on spending."""
_ACTED_ON = re.compile(r"\A\s*/|@")
_TOO_LONG = f"its reply, or another event, is over the limit of {REPLY_BYTES // MIB} MiB"
CLOSING_BLOCK = "(End of message.)"


def user_message(text: str, *, as_command: bool = False, message_id: str = "") -> bytes:
    """Encode a prompt. claude acts on a `/command` or `@path` only in the last block of text."""
    content: str | list[Json] = text if text.strip() else "(The message is empty.)"
    if not as_command and _ACTED_ON.search(text):
        content = [{"type": "text", "text": block} for block in (text, CLOSING_BLOCK)]
    message = {"type": "user", "message": {"role": "user", "content": content}}
    if message_id:
        message["uuid"] = message_id
    return _line(message)


def _line(message: Json) -> bytes:
    return json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"


class HeadlessSession:
    def __init__(self, claude: str, request: SpawnRequest, resumed: Conversation | None) -> None:
        argv = [claude, *command_line.headless_arguments(request)]
        argv += command_line.conversation_arguments(request, resumed)
        self._allowance_usd = request.cost_left_usd
        if request.cost_left_usd is not None:
            argv += ["--max-budget-usd", f"{max(request.cost_left_usd, 1e-6):.6f}"]
        self._process = request.host.start(argv, env=command_line.default_environment(request))
        self._lines = LineSplitter()
        self._unread = b""
        """What claude has written since its last turn."""
        self._totals = Totals(resumed.cost_usd if resumed else 0.0)
        self._turn = HeadlessTurn(request.host.emit, self._totals)
        self._clearing: HeadlessTurn | None = None
        """The turn of a `/clear`, which takes claude's output until it has its result."""

    @property
    def ran_start_hooks(self) -> bool:
        return self._turn.ran_start_hooks

    def can_take(self, request: SpawnRequest) -> bool:
        """True if the process is alive, with about the budget that a new one would be given."""
        while len(self._unread) < REPLY_BYTES and (chunk := self._process.read(0)):
            self._unread += chunk
        allowed, left = self._allowance_usd, request.cost_left_usd
        if allowed is None or left is None:
            fits = allowed is None and left is None
        else:  # a role with no tools makes one request, before claude checks its budget
            fits = request.config["tools"] == () or left - 1e-6 <= allowed <= left * _BUDGET_SLACK
        return fits and self._process.exit_code is None

    def clear(self) -> None:
        """Begin a new conversation, for which CLAUDE.md and the git status are read again."""
        self._clearing = HeadlessTurn(lambda event: None, self._totals)
        self._process.write(user_message("/clear", as_command=True))

    def turn(self, request: SpawnRequest, prompt: str, on_begun: Callable[[], None]) -> SpawnResult:
        """Answer one prompt, and keep the process open for the next."""
        message_id = str(uuid.uuid4())
        self.ask(request, prompt, on_begun, message_id)
        result = self.result(request)
        if self._turn.was_turned_away:  # or each probe would add its prompt to the conversation
            rewind = {"subtype": "rewind_conversation", "target_message_uuid": message_id}
            control = {"type": "control_request", "request_id": message_id, "request": rewind}
            self._process.write(_line(control))
        if self._allowance_usd is not None:
            self._allowance_usd -= result.cost_usd or 0
        return result

    def ask(
        self, request: SpawnRequest, prompt: str, on_begun: Callable[[], None], message_id: str = ""
    ) -> None:
        """Send the prompt, and read until there is a result or none can come."""
        process = self._process
        is_last = request.config["session"] == "fresh"
        turn = HeadlessTurn(request.host.emit, self._totals, may_use_extra=request.may_use_extra)
        self._turn = turn
        self._lines.dropped = 0
        unread, self._unread = self._unread, b""
        self._read(unread)
        # A background task may have begun a turn of its own, whose result comes before ours.
        awaited = turn.results + (2 if turn.is_open else 1)
        is_told = is_stopped = False
        process.write(user_message(schemas.in_words(prompt, request.config), message_id=message_id))
        if is_last:
            process.close_input()
        for chunk in request.host.follow(process, idle_timeout=command_line.IDLE_TIMEOUT_SECONDS):
            self._read(chunk)
            if turn.has_begun and not is_told:
                is_told = True
                on_begun()
            while turn.warnings:
                request.host.warn(turn.warnings.pop(0), once=True)
            if turn.must_stop:
                is_stopped = True
                process.stop()
            elif turn.results >= awaited and not (is_stopped or (is_last and turn.is_open)):
                break

    def result(self, request: SpawnRequest) -> SpawnResult:
        process = self._process
        if process.exit_code is not None:
            for line in self._lines.flush():
                self._turn.read(line)
        if self._lines.dropped and not self._turn.results:
            self._turn.hopeless = self._turn.hopeless or _TOO_LONG
        result = self._turn.result(process.exit_code, process.stderr)
        result = with_hints(result, self._turn.denied, request)
        return schemas.unwrapped(result, request.config)

    def last_result(self, request: SpawnRequest) -> SpawnResult:
        """Wait for claude and its children to exit. A bad exit code still fails the spawn."""
        deadline = time.monotonic() + EXIT_GRACE_SECONDS
        while self._process.exit_code is None and (left := deadline - time.monotonic()) > 0:
            self._read(self._process.read(left))
        result = self.result(request)
        self._process.close()
        return result

    def _read(self, chunk: bytes) -> None:
        for line in self._lines.feed(chunk):
            (self._clearing or self._turn).read(line)
            if self._clearing and self._clearing.results:
                self._clearing = None

    def close(self, *, clear: bool = False, grace: float = EXIT_GRACE_SECONDS) -> None:
        if clear:
            self.clear()
        self._process.close(grace)
