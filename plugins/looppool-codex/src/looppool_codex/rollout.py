"""Reading a rollout, which is codex's log of a thread. Only it has the model, what codex's sandbox
refused, compaction, the state of the plan's limits, the name of an error, and the tokens of a turn
that failed or was cut off.

Its format is not promised, so whatever cannot be read is left unknown.
"""

import json
import re
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from looppool import Denial, UsageLimit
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
        self._file = self._find(resumed)
        self._offset = self._file.stat().st_size if self._file else 0
        self.model: str | None = None
        self.usage: Usage | None = None
        self.denials: tuple[Denial, ...] = ()
        self.error_code = ""
        self.is_compacted = False
        self.extra: UsageLimit | None = None
        """Set if the plan's allowance is used up, and the account has credits to go on with."""

    def read(self, thread: str | None) -> None:
        """Read the whole lines that are new. codex may still be writing."""
        self._file = self._file or self._find(thread)
        if self._file:
            with suppress(OSError), self._file.open("rb") as lines:
                lines.seek(self._offset)
                for line in lines:
                    if not line.endswith(b"\n"):
                        break
                    self._offset += len(line)
                    with suppress(*UNKNOWN_SHAPE):
                        self._read(json.loads(line))

    def _find(self, thread: str | None) -> Path | None:
        return next(self._sessions.glob(f"*/*/*/*{thread}.jsonl"), None) if thread else None

    def _read(self, entry: Json) -> None:
        payload = entry["payload"]
        if entry["type"] == "turn_context":
            self.model = str(payload["model"])
        elif entry["type"] == "compacted":
            self.is_compacted = True
        elif payload["type"] == "task_complete":
            self.error_code = str(payload["error"]["codex_error_info"])
        elif payload["type"] == "token_count":
            with suppress(*UNKNOWN_SHAPE):
                self.extra = _extra(payload["rate_limits"])
            self.usage = Usage.of(payload["info"]["total_token_usage"])
        elif payload["type"] in ("function_call_output", "custom_tool_call_output"):
            output = payload["output"]
            texts = [output] if isinstance(output, str) else [part["text"] for part in output]
            for text in texts:
                self._note_refusal(text)

    def _note_refusal(self, text: str) -> None:
        if _PATCH_REFUSED.match(text):
            denial = Denial("apply_patch", "Edit")
        elif _COMMAND_FAILED.search(text) and _WRITE_REFUSED in text:
            denial = Denial("shell", "Edit")
        else:
            return
        if denial not in self.denials:
            self.denials += (denial,)


def _extra(limits: Json) -> UsageLimit | None:
    windows = filter(None, [limits["primary"], limits["secondary"]])
    resets = [window["resets_at"] for window in windows if window["used_percent"] >= 100]
    is_paid = limits["credits"]["has_credits"] and not limits["credits"]["unlimited"]
    reset = max(resets, default=0)
    return UsageLimit(reset, extra=True) if is_paid and reset > time.time() else None
