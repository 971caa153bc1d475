"""One turn of claude's stream-json output.

Invariants:
- The reply is the top-level agent's final text: never a subagent's, a tool's or an earlier one.
- A result with `is_error` is a failure, even if its `subtype` and the exit code say success.
- A line that is not an event, or an event that is not known, is passed over.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from looppool.agents.claude import notices, schemas
from looppool.agents.claude.charges import Charge, Totals
from looppool.agents.claude.command_line import OLDEST_VERSION, version_in
from looppool.agents.claude.failures import (
    OUTAGE_CODES,
    classified,
    epoch_seconds,
    limit_in,
    no_result,
)
from looppool.agents.claude.reply import ReplyParts
from looppool.agents.claude.tools import ToolLog, text_of
from looppool.types.events import Event, Said, SessionOpened, Status, ToolCall
from looppool.types.limits import TOOL_TEXT_CHARS
from looppool.types.spawns import EXTRA_USAGE, SpawnResult, UsageLimit
from looppool.types.text import ending, shorten

Json = dict[str, Any]

UNKNOWN_SHAPE = (
    AttributeError,
    TypeError,
    LookupError,
    ValueError,
    ArithmeticError,
    RecursionError,
)
"""The errors that an event of an unexpected shape can cause. They must not fail the turn."""

_LOGIN_ATTEMPTS = 2
"""The first refusal is tolerated, since claude may be about to renew an expired token."""


class HeadlessTurn:
    def __init__(
        self, emit: Callable[[Event], None], totals: Totals, *, may_use_extra: bool = False
    ) -> None:
        self._emit, self._totals, self._may_use_extra = emit, totals, may_use_extra
        self._tools = ToolLog(emit)
        self._final: Json | None = None
        self._reply = ReplyParts()
        self._has_answered = self._is_compacted = False
        self._goes_on = False
        """True if claude is about to make a further request."""
        self._last_data: Any = None
        """What the model gave to the schema's tool, if that is the last thing that it did."""
        self._error_code: str | None = None
        self._limit: UsageLimit | None = None
        self.denied: list[ToolCall] = []
        self._charge = Charge(totals)
        self._model: str | None = None
        self.session_id: str | None = None
        self.has_begun = False
        self.results = 0
        self.is_open = False
        """True between an `init` event and its `result` event."""
        self.ran_start_hooks = False
        self.hopeless: str | None = None
        """The error to report when it is no use waiting for claude, as with a refused login."""
        self.stray_text = ""
        """The last line that was no event. It may say why there is no result."""
        self.warnings: list[str] = []

    @property
    def must_stop(self) -> bool:
        """A reply that is whole is kept, even if it has been paid for as extra usage."""
        return bool(self.hopeless) or (self._is_at_extra and self._goes_on)

    @property
    def _is_at_extra(self) -> bool:
        return self._limit is not None and self._limit.extra

    @property
    def was_turned_away(self) -> bool:
        """True if an outage or a limit ended the turn before the model had said anything."""
        return self._error_code in OUTAGE_CODES and not (self._has_answered or self._is_compacted)

    def read(self, line: str) -> None:
        """Give an event to the `_read_` method that is named for its type."""
        try:
            event = json.loads(line)
            read = getattr(self, f"_read_{event['type']}", None)
        except (ValueError, TypeError, KeyError, RecursionError):
            self.stray_text = ending(line, 500)
            return
        if read:
            with suppress(*UNKNOWN_SHAPE):
                read(event)

    def _read_system(self, event: Json) -> None:
        match event["subtype"]:
            case "init":
                self._begin(event)
            case "hook_started" if event["hook_event"] == "SessionStart":
                self.ran_start_hooks = True
            case "api_retry":
                self._note_retry(event)
            case "compact_boundary":
                self._is_compacted = True
                self._emit(Status(notices.COMPACTED))
            case "model_fallback":
                self._emit(Status(str(event["content"])))

    def _begin(self, event: Json) -> None:
        self.has_begun = self.is_open = True
        self._model = str(event.get("model") or "") or None
        self.session_id = str(event["session_id"])
        self._emit(SessionOpened(self.session_id))
        version = version_in(str(event.get("claude_code_version")))
        if self._totals.is_inherited and version and version <= OLDEST_VERSION:
            self._totals.cost_usd = 0.0  # its totals begin again with each process
        failed = (each for each in event.get("mcp_servers") or () if each["status"] == "failed")
        self.warnings += [notices.server_failed(server["name"]) for server in failed]

    def _note_retry(self, event: Json) -> None:
        code = event.get("error")
        status = event.get("error_status") or "no answer"
        text = f"API error ({status}, {code}); retry {event.get('attempt')}"
        self._emit(Status(text, float(event.get("retry_delay_ms") or 0) / 1000))
        if limit := event.get("usage_limit"):
            self._limit = UsageLimit(epoch_seconds(limit.get("resets_at")))
            self.hopeless = "usage limit reached"
        elif code == "authentication_failed" and event["attempt"] >= _LOGIN_ATTEMPTS:
            self._error_code = code
            self.hopeless = f"Invalid API key or login: {code} (HTTP {status})"

    def _read_rate_limit_event(self, event: Json) -> None:
        self._limit = limit_in(event["rate_limit_info"])
        if self._is_at_extra and self._may_use_extra:
            self._limit = None
            self.warnings.append(notices.USING_EXTRA)

    def _read_assistant(self, event: Json) -> None:
        message = event["message"]
        is_top_level = not event.get("parent_tool_use_id")
        if is_top_level and not self.hopeless:
            self._error_code = event.get("error")
        if event.get("error"):  # these are claude's words, and not the model's
            if info := (event.get("api_error_params") or {}).get("rate_limit_info"):
                self._limit = limit_in(info)  # an event tells only of a change
            return
        self._has_answered = True
        for block in message["content"]:
            if block["type"] == "tool_use":
                self._tools.started(str(block.get("id")), str(block["name"]), block.get("input"))
            if is_top_level:
                self._note_block(block, message)

    def _note_block(self, block: Json, message: Json) -> None:
        self._last_data = block.get("input") if block.get("name") == schemas.TOOL else None
        self._goes_on = block["type"] == "tool_use" and self._last_data is None
        if block["type"] == "tool_use":
            self._reply.add_tool_call()
        elif block["type"] == "text":
            self._reply.add_text(str(block["text"]), message)
            self._emit(Said(shorten(str(block["text"]), TOOL_TEXT_CHARS)))

    def _read_user(self, event: Json) -> None:
        for block in event["message"]["content"]:
            if block["type"] == "tool_result":
                text = text_of(block.get("content"))
                failed = bool(block.get("is_error"))
                self._tools.finished(str(block.get("tool_use_id")), text, failed=failed)
                self._goes_on |= failed  # data that does not fit its schema is asked for again
            elif block["type"] == "text" and not event.get("parent_tool_use_id"):
                self._goes_on = True
                self._reply.add_message_to_model(str(block["text"]))

    def _read_result(self, event: Json) -> None:
        self._final = event
        self.is_open = self._goes_on = False
        self.results += 1
        self.session_id = event.get("session_id") or self.session_id
        self._charge.add(event)
        for entry in event.get("permission_denials") or ():
            self.denied.append(ToolCall(str(entry["tool_name"]), entry.get("tool_input")))

    def result(self, exit_code: int | None, stderr: str) -> SpawnResult:
        """`exit_code` is None if the process lives on, or was stopped after its result."""
        final = self._final or {}
        output = str(final.get("result") or "")
        data = final.get("structured_output")
        error = None
        if self.hopeless:
            error = self.hopeless
        elif not final:
            error = no_result(stderr.strip() or self.stray_text, exit_code)
        elif self._finished_over_budget(final):
            data = self._last_data
            output = self._reply.whole() if data is None else json.dumps(data, ensure_ascii=False)
        elif final.get("is_error") or str(final.get("subtype")).startswith("error"):
            errors = "; ".join(map(str, final.get("errors") or ()))
            error = output or errors or f"claude reported {final.get('subtype')}"
        elif exit_code:
            error = f"claude exited with code {exit_code} after its result: {stderr.strip()}"
        elif data is None:
            output = self._reply.whole(output)
        if error and self._is_at_extra:
            error = EXTRA_USAGE
        is_free = not self.has_begun and not final and exit_code == 1  # its arguments were bad
        counts = self._charge.counts
        result = SpawnResult(
            output,
            max(exit_code or 0, 1) if error else 0,
            error,
            data=data,
            cost_usd=0.0 if is_free else self._charge.cost_usd,
            tokens=0 if is_free else counts.tokens,
            output_tokens=counts.output_tokens,
            model=self._model,
            session_id=self.session_id if self.has_begun or not error else None,
            tool_history=self._tools.history,
            limit=self._limit if error or self._is_at_extra else None,
            declined=bool(error) and final.get("stop_reason") == "refusal",
            compacted=self._is_compacted,
            cached_tokens=counts.cached_tokens,
        )
        return classified(result, self._error_code)

    def _finished_over_budget(self, final: Json) -> bool:
        """claude withholds an answer that crossed `--max-budget-usd`, though it is paid for."""
        over = final.get("subtype") == "error_max_budget_usd"
        has_spoken = final.get("stop_reason") == "end_turn" and bool(self._reply.whole())
        return over and (has_spoken or self._last_data is not None)
