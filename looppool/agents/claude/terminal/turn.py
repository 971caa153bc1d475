"""One turn of an interactive claude, as its hooks and its own log tell it.

Invariants:
- The reply is that of the last `Stop`. A `Stop` is not yet the end, since a hook of the user's may
  send claude back to work: the log says when the turn is over.
- A cost that claude has not reported is unknown, and is charged to the turn that learns of it.
"""

import json
import time
from contextlib import suppress
from pathlib import Path

from looppool.agents.claude import notices
from looppool.agents.claude.charges import TokenCounts
from looppool.agents.claude.failures import classified, limit_in
from looppool.agents.claude.reply import ReplyParts
from looppool.agents.claude.stream import UNKNOWN_SHAPE, Json
from looppool.agents.claude.tools import ToolLog, text_of
from looppool.system.lines import Tail
from looppool.types.events import Said, SessionOpened, Status, ToolCall
from looppool.types.limits import TOOL_TEXT_CHARS
from looppool.types.spawns import Host, SpawnResult, UsageLimit
from looppool.types.text import shorten

_DIALOGS = ("permission_prompt", "elicitation_dialog")


class TerminalTurn:
    def __init__(self, host: Host) -> None:
        self._emit, self._warn = host.emit, host.warn
        self._tools = ToolLog(host.emit)
        self._ran: set[str] = set()
        self.denied: list[ToolCall] = []
        self._usages: dict[str, Json] = {}
        self._subagent_logs: set[Path] = set()
        self._reply = ""
        self._parts = ReplyParts()
        self._is_compacted = False
        self.limit: UsageLimit | None = None
        self.goes_on = False
        """True if the model's latest message called a tool, so that a further request will come."""
        self._model: str | None = None
        self._error_code: str | None = None
        self.session_id: str | None = None
        self.received: str | None = None
        """The prompt that claude reports having received."""
        self.error: str | None = None
        self.is_using_tools = False
        self.stopped_at: float | None = None
        self.is_over = False
        self.asking_since: float | None = None
        """When claude put up a dialog, if no hook has fired since."""

    @property
    def requests(self) -> int:
        return len(self._usages)

    def read_hook(self, hook: Json) -> None:
        self.asking_since = None
        match hook["hook_event_name"]:
            case "UserPromptSubmit" if self.received is None:
                self.session_id = str(hook["session_id"])
                self.received = str(hook["prompt"])
                self._emit(SessionOpened(self.session_id))
            case "PreToolUse":
                self.is_using_tools = self.goes_on = True
                self._start_tool(hook)
            case "PostToolUse":
                self._ran.add(hook["tool_use_id"])
            case "PostToolUseFailure":
                self._tools.finished(hook["tool_use_id"], str(hook["error"]), failed=True)
                self._ran.add(hook["tool_use_id"])
            case "PostToolBatch":
                self.is_using_tools = False
                for call in hook["tool_calls"]:
                    self._finish_tool(call)
            case "PermissionRequest":
                self.denied.append(ToolCall(str(hook["tool_name"]), hook.get("tool_input")))
            case "SubagentStop":
                self._subagent_logs.add(Path(hook["agent_transcript_path"]))
            case "Notification" if hook["notification_type"] in _DIALOGS:
                self.asking_since = time.monotonic()
            case "Stop":
                self._reply = str(hook.get("last_assistant_message") or "")
                self.stopped_at = time.monotonic()
                self.goes_on = False
            case "SessionStart" if hook["source"] == "compact":
                self._is_compacted = True
                self._emit(Status(notices.COMPACTED))
            case "StopFailure":
                self._error_code = str(hook.get("error"))
                self.error = str(hook.get("last_assistant_message") or self._error_code)

    def _start_tool(self, call: Json) -> None:
        self._tools.started(call["tool_use_id"], str(call["tool_name"]), call.get("tool_input"))

    def _finish_tool(self, call: Json) -> None:
        """Only `PostToolBatch` has the results that the model saw, and calls that never ran."""
        call_id = call["tool_use_id"]
        was_run = call_id in self._ran
        self._ran.discard(call_id)
        if not was_run and not self._tools.is_open(call_id):
            self._start_tool(call)
        self._tools.finished(call_id, text_of(call.get("tool_response")), failed=not was_run)

    def read_log_entry(self, entry: Json) -> None:
        if entry["type"] == "assistant":
            self._read_message(entry["message"])
            if info := entry.get("quotaLimits"):
                self.limit = limit_in(info) or self.limit
        elif entry["type"] == "user":
            self.is_over = False  # any ending seen so far belonged to the previous turn
            self._parts.add_message_to_model(text_of(entry["message"]["content"]))
        elif entry["type"] == "attachment":
            for server in entry["attachment"].get("failedMcpServers") or ():
                self._warn(notices.server_failed(server["name"]), once=True)
        elif entry["type"] == "system":
            self._read_notice(entry)

    def _read_message(self, message: Json) -> None:
        if message["model"] == "<synthetic>":
            return
        self._usages[message["id"]] = message["usage"]
        self._model = str(message["model"])
        for block in message["content"]:
            if block["type"] == "tool_use":
                self._parts.add_tool_call()
            elif block["type"] == "text":
                self._parts.add_text(str(block["text"]), message)
                self._emit(Said(shorten(str(block["text"]), TOOL_TEXT_CHARS)))

    def _read_notice(self, entry: Json) -> None:
        if entry["subtype"] == "turn_duration":
            self.is_over = True
        elif entry["subtype"] == "stop_hook_summary":
            self.is_over = not (entry["hookErrors"] or entry.get("hookAdditionalContext"))
        elif entry.get("preventContinuation") and self.stopped_at is None:
            self.error = str(entry["content"]).partition("\n\nOriginal prompt")[0].strip()

    def result(self, cost_usd: float | None) -> SpawnResult:
        counts = TokenCounts(tokens=0, output_tokens=0) if cost_usd == 0 else TokenCounts()
        for usage in (*self._usages.values(), *self._subagent_usages()):
            counts.add(usage)
        result = SpawnResult(
            "" if self.error else self._parts.whole(self._reply),
            1 if self.error else 0,
            self.error,
            cost_usd=cost_usd,
            tokens=counts.tokens,
            output_tokens=counts.output_tokens,
            model=self._model,
            session_id=self.session_id,
            tool_history=self._tools.history,
            limit=self.limit,
            compacted=self._is_compacted,
            cached_tokens=counts.cached_tokens,
        )
        return classified(result, self._error_code)

    def _subagent_usages(self) -> list[Json]:
        usages = {}
        for line in (line for path in self._subagent_logs for line in Tail(path).lines()):
            with suppress(*UNKNOWN_SHAPE):
                message = json.loads(line)["message"]
                usages[message["id"]] = message["usage"]
        return list(usages.values())
