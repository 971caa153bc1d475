"""Reading a rollout, which is codex's log of a thread. Only it has the model, what codex's sandbox
refused, and the tokens of a turn that failed or was cut off.

Its format is not promised, so whatever cannot be read is left unknown.
"""

import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from looppool import Denial
from looppool_codex.program import codex_home
from looppool_codex.stream import UNKNOWN_SHAPE, Json, Usage

_PATCH_REFUSED = re.compile(r"(Script error:\n)?patch rejected: writing (is blocked|outside)")
_COMMAND_FAILED = re.compile(r'^Process exited with code [1-9]|"exit_code":[1-9]', re.M)
_WRITE_REFUSED = "Read-only file system" if sys.platform == "linux" else "Operation not permitted"
"""On Linux the other message is for the network, which `Edit` would not open."""


class Rollout:
    def __init__(self, env: Mapping[str, str], resumed: str | None) -> None:
        """Create this before the turn, so that it can skip the entries of earlier turns."""
        self._sessions = codex_home(env) / "sessions"
        file = self._find(resumed)
        self._offset = file.stat().st_size if file else 0
        self.model: str | None = None
        self.usage: Usage | None = None
        self.denials: tuple[Denial, ...] = ()

    def read(self, thread: str | None) -> None:
        if file := self._find(thread):
            with suppress(OSError), file.open("rb") as lines:
                lines.seek(self._offset)
                for line in lines:
                    with suppress(*UNKNOWN_SHAPE):
                        self._read(json.loads(line))

    def _find(self, thread: str | None) -> Path | None:
        return next(self._sessions.glob(f"*/*/*/*{thread}.jsonl"), None) if thread else None

    def _read(self, entry: Json) -> None:
        payload = entry["payload"]
        if entry["type"] == "turn_context":
            self.model = str(payload["model"])
        elif payload["type"] == "token_count":
            self.usage = Usage.of(payload["info"]["total_token_usage"])
        elif payload["type"] in ("function_call_output", "custom_tool_call_output"):
            output = payload["output"]
            for text in [output] if isinstance(output, str) else [part["text"] for part in output]:
                self._note_refusal(text)

    def _note_refusal(self, text: str) -> None:
        if _PATCH_REFUSED.match(text):
            denial = Denial("apply_patch", "Edit")
        elif _COMMAND_FAILED.search(text) and _WRITE_REFUSED in text:
            denial = Denial("shell", "Edit")
        else:
            return
        self.denials = tuple(dict.fromkeys([*self.denials, denial]))
