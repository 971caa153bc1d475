"""The attributes of spans, named by OpenTelemetry's GenAI conventions where they have a name."""

import json
from typing import Any

from looppool import PlayInfo, PlayResult, SpawnResult, ToolCall, records

Attributes = dict[str, str | int | float | bool | None]

CONTENT = frozenset(
    {"gen_ai.input.messages", "gen_ai.output.messages"}
    | {"gen_ai.tool.call.arguments", "gen_ai.tool.call.result"}
    | {"looppool.input", "looppool.output", "looppool.error", "looppool.reason"}
)
"""These may quote a prompt, a reply or the project, so they are sent only on request."""

_PROVIDERS = {"claude": "anthropic", "codex": "openai"}
_TEXT_CHARS = 32_000
"""Texts are cut to this length, since a collector refuses a whole batch that is too large."""


def of_play(play: PlayInfo) -> Attributes:
    return {
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.agent.name": play.run.playbook,
        "looppool.run.id": play.run.id,
        "looppool.play.id": play.run.mask(play.id),
    }


def of_ending(result: PlayResult) -> Attributes:
    outcome = result.outcome
    return {
        "looppool.outcome": outcome and outcome.value,
        "looppool.reason": _cut(result.reason),
        "looppool.play.cost_usd": result.cost_usd,
        "looppool.play.tokens": result.tokens,
        "error.type": outcome.value if outcome and outcome.unsuccessful else None,
    }


def of_spawn(record: records.SpawnStarted) -> Attributes:
    described: Attributes = {
        "looppool.role": record.role,
        "looppool.kind": record.kind,
        "looppool.spawn": record.spawn,
        "looppool.iteration": record.iteration,
    }
    if record.kind != "agent":
        return described | {"looppool.input": _cut(record.prompt)}
    return described | {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": record.role,
        "gen_ai.provider.name": _PROVIDERS.get(record.agent or ""),
        "gen_ai.input.messages": _messages("user", record.prompt),
        "looppool.agent": record.agent,
    }


def of_result(record: records.SpawnFinished) -> Attributes:
    result = record.result
    described: Attributes = {
        "looppool.exit_code": result.exit_code,
        "looppool.error": _cut(result.error),
    }
    if record.kind != "agent":  # a command's non-zero exit is a reply, and not a failure
        return described | {"looppool.output": _cut(result.output)}
    finish = "stop" if result.ok else "error"
    return described | {
        "gen_ai.response.model": result.model,
        "gen_ai.conversation.id": result.session_id,
        "gen_ai.usage.input_tokens": _input_tokens(result),
        "gen_ai.usage.cache_read.input_tokens": result.cached_tokens,
        "gen_ai.usage.output_tokens": result.output_tokens,
        "gen_ai.output.messages": _messages("assistant", result.output, finish_reason=finish),
        "looppool.tokens": result.tokens,
        "looppool.cost_usd": result.cost_usd,
        "looppool.timed_out": result.timed_out or None,
    }


def of_decision(record: records.Decided, result: SpawnResult | None) -> Attributes:
    return {
        "looppool.verdict": record.verdict,
        "looppool.marker": record.marker,
        "looppool.route": record.route,
        "looppool.reason": _cut(record.reason),
        "error.type": _error_type(record.verdict, result),
    }


def _error_type(verdict: str, result: SpawnResult | None) -> str | None:
    if verdict == "postponed":
        return "outage" if result and result.outage and not result.limit else "usage_limit"
    return "failed" if verdict == "failed" else None


def of_wait(record: records.Waiting) -> dict[str, float]:
    return {
        "looppool.until": record.until,
        "looppool.usage_limit": record.limit,
        "looppool.outage": record.outage,
    }


def of_tool(call: ToolCall) -> Attributes:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.call.arguments": _cut(json.dumps(call.input, default=str)),
        "gen_ai.tool.call.result": _cut(call.output),
        "looppool.error": _cut(call.error),
        "error.type": None if call.error is None else "tool_error",
    }


def _input_tokens(result: SpawnResult) -> int | None:
    """The conventions count tokens that were read from a cache as input, and looppool does not."""
    if result.tokens is None or result.output_tokens is None:
        return None
    return result.tokens - result.output_tokens + (result.cached_tokens or 0)


def _messages(role: str, text: str, **more: Any) -> str:
    parts = [{"type": "text", "content": _cut(text) or ""}]
    return json.dumps([{"role": role, "parts": parts, **more}], ensure_ascii=False)


def _cut(text: str | None) -> str | None:
    if not text:
        return None
    kept = text if len(text) <= _TEXT_CHARS else text[:_TEXT_CHARS] + "…"
    return kept.encode(errors="replace").decode()
