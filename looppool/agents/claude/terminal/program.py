"""An interactive claude process, and what is known of it from one turn to the next."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from looppool.agents.claude import command_line
from looppool.agents.claude.settings import role_settings
from looppool.agents.claude.stream import UNKNOWN_SHAPE, Json
from looppool.agents.claude.terminal.hooks import STATUS, Hooks
from looppool.agents.claude.terminal.screen import BACKSPACE, ENTER, Screen, pasted
from looppool.agents.claude.terminal.turn import TerminalTurn
from looppool.system.lines import Tail
from looppool.types.spawns import Conversation, SpawnRequest

SIZE = (40, 120)
POLL_SECONDS = 0.05

_PROBE = "⸮"
"""This character is pasted to see whether the input box has the keyboard."""
_UNATTENDED = {
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
    "CLAUDE_CODE_FORCE_SESSION_PERSISTENCE": "1",
    # These features serve only a person, and they cost money or take over the keyboard.
    "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
    "CLAUDE_CODE_ENABLE_AWAY_SUMMARY": "0",
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
    "CLAUDE_CODE_DISABLE_FEEDBACK_SURVEY": "1",
    "CLAUDE_CODE_IDLE_THRESHOLD_MINUTES": "1000000",
    "CLAUDE_CODE_RESUME_THRESHOLD_MINUTES": "1000000",
    "DISABLE_COST_WARNINGS": "1",
    "TERM": "xterm-256color",
}
_FEW_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "2"}
"""claude's retries show only on its screen. So the waiting is left to looppool, which can count
it apart from the role's timeout, and a refused key is not retried unnoticed for three minutes."""


class TerminalProgram:
    def __init__(self, claude: str, request: SpawnRequest, resumed: Conversation | None) -> None:
        given, settings = role_settings(request)
        argv = [claude, *command_line.role_arguments(request)]
        argv += command_line.conversation_arguments(request, resumed)
        self._hooks = Hooks()
        self.screen = Screen()
        env = command_line.default_environment(request) | _UNATTENDED
        if not request.env.keys() & _FEW_RETRIES.keys():
            env |= _FEW_RETRIES
        try:
            argv += [*given, "--settings", str(self._hooks.settings_file(settings))]
            self.process = request.host.start(argv, env=env, terminal=SIZE)
        except OSError:
            self._hooks.close()
            raise
        self.turn: TerminalTurn | None = None
        """The turn that receives hooks and log entries. Between our turns they are dropped."""
        self.starts = 0
        """The number of conversations begun: one at launch, and one for each `/clear`."""
        self.is_working = False
        self.version: tuple[int, ...] | None = None
        self.cost_usd: float | None = None
        """The cost of the whole conversation, as claude last reported it."""
        self.requests = 0
        """The number of this process's API requests that `cost_usd` includes."""
        self._log: Tail | None = None
        self._output: Iterator[bytes] = iter(())
        self._wanted = threading.Event()
        """This tells the drainer that the terminal is wanted for a turn."""
        self._drainer: threading.Thread | None = None

    @property
    def is_alive(self) -> bool:
        return self.process.exit_code is None

    @property
    def is_ready(self) -> bool:
        """The start hook shows that no dialog is open, and paste mode that keys are being read."""
        return self.starts > 0 and self.screen.takes_pastes

    @property
    def keeps_a_log(self) -> bool:
        return self._log is not None and self._log.path.exists()

    def stop_draining(self, output: Iterator[bytes] | None = None) -> None:
        """From now on read from `output`, which must yield empty chunks while claude is silent."""
        self._wanted.set()
        if self._drainer:
            self._drainer.join()
        self._output = output or self._read()

    def start_draining(self) -> None:
        """claude freezes if its terminal is not read, so a thread does that between turns."""
        self.turn = None
        self._output = self._read()
        self._wanted.clear()
        self._drainer = threading.Thread(target=self._drain, daemon=True)
        self._drainer.start()

    def _drain(self) -> None:
        while self.is_alive and not self._wanted.is_set():
            self.screen.feed(next(self._output, b""))

    def _read(self) -> Iterator[bytes]:
        while self.is_alive:
            yield self.process.read(POLL_SECONDS)

    def until(self, condition: Callable[[], object], seconds: float = float("inf")) -> bool:
        """Keep reading until `condition` holds. Return False if time is up or claude exits."""
        deadline = time.monotonic() + seconds
        while True:
            self._catch_up()
            if condition():
                return True
            if time.monotonic() > deadline or (chunk := next(self._output, None)) is None:
                return False
            self.screen.feed(chunk)

    def submit(self, text: str, seconds: float) -> bool:
        """Paste a text and press Enter, unless a dialog has the keyboard: Enter would answer it.

        The input box echoes a pasted character, and a dialog does not.
        """
        self.screen.forget(_PROBE)
        self.process.write(pasted(_PROBE))
        if not self.until(lambda: self.screen.has_drawn(_PROBE), seconds):
            return False
        self.process.write(BACKSPACE + pasted(text) + ENTER)
        return True

    def _catch_up(self) -> None:
        for hook in self._hooks.new_payloads():
            with suppress(*UNKNOWN_SHAPE):
                self._note_hook(hook)
            if self.turn and hook["hook_event_name"] != STATUS:
                with suppress(*UNKNOWN_SHAPE):
                    self.turn.read_hook(hook)
        for line in self._log.lines() if self._log else ():
            with suppress(*UNKNOWN_SHAPE):
                entry = json.loads(line)
                if entry["type"] == "cost-state":  # claude writes this as it exits
                    self.cost_usd = float(entry["totalCostUSD"])
                elif self.turn:
                    self.turn.read_log_entry(entry)

    def _note_hook(self, hook: Json) -> None:
        name = hook["hook_event_name"]
        if name == "SessionStart" and hook["source"] != "compact":
            self.starts += 1
            self._log = Tail(Path(hook["transcript_path"]))
            self._log.skip()
        elif name in ("UserPromptSubmit", "Stop", "StopFailure"):
            self.is_working = name == "UserPromptSubmit"
        elif name == STATUS:
            self.cost_usd = float(hook["cost"]["total_cost_usd"])
            self.version = command_line.version_in(hook["version"])
            self.requests = int(hook["prompt_cache"]["requests"])

    def stop(self) -> None:
        """Stop the process, and read the output, hooks and log entries that it writes last."""
        self.process.stop()
        self.until(lambda: False)
        self._catch_up()

    def close(self) -> None:
        self.stop_draining()
        self.process.close()
        self._hooks.close()
