"""A scripted stand-in for the Anthropic Messages API, and an environment that reaches only it.

with ModelServer(lambda request: Reply("[COMPLETE]")) as server:
    ...  # run `claude` with ANTHROPIC_BASE_URL=server.url and any made-up API key
"""

from __future__ import annotations

import json
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from looppool.agents.claude.headless import CLOSING_BLOCK
from looppool.agents.claude.stream import Json

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def blocks(content: str | list[Json]) -> list[Json]:
    """Return message content as a list of blocks; the API also accepts a bare string."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


@dataclass(frozen=True)
class Request:
    """One call to /v1/messages."""

    headers: Mapping[str, str]
    """The headers, with their names in lower case, and without credentials."""
    body: Json
    """The whole body."""
    size: int
    """The size of the body on the wire, in bytes."""
    at: float
    """The value of `time.monotonic()` when it arrived."""

    @property
    def system(self) -> str:
        """The system prompt."""
        return "\n".join(b["text"] for b in blocks(self.body.get("system", [])))

    @property
    def tools(self) -> list[str]:
        """The names of the tools that the model is offered."""
        return [tool["name"] for tool in self.body.get("tools", [])]

    @property
    def last_user_blocks(self) -> list[Json]:
        """The content blocks of the newest user message."""
        users = [m for m in self.body["messages"] if m["role"] == "user"]
        return blocks(users[-1]["content"]) if users else []

    @property
    def prompt(self) -> str:
        """The last text of the newest user message, apart from what the CLI and looppool add."""
        texts = [b["text"] for b in self.last_user_blocks if b["type"] == "text"]
        texts = [text for text in texts if text.strip() != CLOSING_BLOCK]
        texts = [text for text in texts if not text.startswith("<system-reminder>")]
        return texts[-1] if texts else ""

    @property
    def tool_results(self) -> list[Json]:
        """Those of `last_user_blocks` that are the results of tools."""
        return [b for b in self.last_user_blocks if b["type"] == "tool_result"]

    @property
    def kind(self) -> str:
        """`main`, `subagent`, `compact` or `title`, recognised as claude 2.1.358 sends them."""
        if "x-claude-code-agent-id" in self.headers:
            return "subagent"
        if self.prompt.startswith("CRITICAL: Respond with TEXT ONLY"):
            return "compact"
        return "title" if "You are naming a coding session" in self.system else "main"


@dataclass(frozen=True)
class ToolUse:
    """A tool call that the scripted model makes."""

    name: str
    """The tool's name, such as `Write`."""
    input: Json
    """Its arguments."""


@dataclass(frozen=True)
class Reply:
    """An assistant turn: text, tool calls, or both."""

    text: str = ""
    """What the model says."""
    tools: Sequence[ToolUse] = ()
    """The tools that it calls."""
    input_tokens: int = 1000
    """The input tokens to report, from which claude works out a cost."""
    output_tokens: int = 100
    """The output tokens to report."""
    delay: float = 0.0
    """The seconds to wait before answering."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Headers to add to the response."""
    stop_reason: str | None = None
    """A reason such as `max_tokens` or `refusal`. With None, the usual one is given."""
    cached_tokens: int = 0
    """The tokens to report as read from a cache."""


@dataclass(frozen=True)
class Error:
    """An HTTP error, e.g. Error(429, headers={"retry-after": "2"})."""

    status: int
    """The HTTP status."""
    message: str = "scripted error"
    """The message in the error's body."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Headers to add to the response."""


@dataclass(frozen=True)
class Hang:
    """Stay silent until the server stops, from the outset or after the stream's first event."""

    mid_stream: bool = False
    """True to send the stream's first event before falling silent."""


Responder = Callable[[Request], "Reply | Error | Hang"]


def _message(reply: Reply, model: str) -> Json:
    content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    for tool in reply.tools:
        call_id = f"toolu_{uuid.uuid4().hex[:12]}"
        content.append({"type": "tool_use", "id": call_id, "name": tool.name, "input": tool.input})
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    if reply.cached_tokens:
        usage["cache_read_input_tokens"] = reply.cached_tokens
    return {
        "id": f"msg_{uuid.uuid4().hex[:12]}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": reply.stop_reason or ("tool_use" if reply.tools else "end_turn"),
        "stop_sequence": None,
        "usage": usage,
    }


def _events(message: Json) -> Iterator[bytes]:
    def event(kind: str, **data: Any) -> bytes:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n".encode()

    usage = message["usage"]
    opening: Json = {"content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    yield event("message_start", message={**message, **opening})
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield event("content_block_start", index=index, content_block=empty)
        yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield event("message_delta", delta=stop, usage={"output_tokens": usage["output_tokens"]})
    yield event("message_stop")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # otherwise each reply gains 40 ms
    server: ModelServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle_any(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.paths.append(f"{self.command} {self.path}")
        route = (self.command, self.path.partition("?")[0])
        if route == ("POST", "/v1/messages"):
            self._answer(raw)
        elif route == ("POST", "/v1/messages/count_tokens"):
            self._send(200, json.dumps({"input_tokens": len(raw) // 4}).encode())
        else:
            self._error(Error(404, "not scripted"))

    do_GET = do_HEAD = do_POST = handle_any

    def _answer(self, raw: bytes) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        for secret in ("x-api-key", "authorization"):
            headers.pop(secret, None)
        request = Request(headers, json.loads(raw), len(raw), time.monotonic())
        self.server.requests.append(request)
        reply = self.server.script(request)
        if isinstance(reply, Error):
            self._error(reply)
        elif isinstance(reply, Hang):
            if reply.mid_stream:
                first = next(_events(_message(Reply(), request.body["model"])))
                self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
                self.wfile.write(first)
            self.server.stopping.wait()
            self.close_connection = True
        else:
            self.server.stopping.wait(reply.delay)
            message = _message(reply, request.body["model"])
            if request.body.get("stream"):
                self._send(200, b"".join(_events(message)), reply.headers, "text/event-stream")
            else:
                self._send(200, json.dumps(message).encode(), reply.headers)

    def _error(self, error: Error) -> None:
        detail = {"type": _ERROR_TYPES.get(error.status, "api_error"), "message": error.message}
        body = json.dumps({"type": "error", "error": detail}).encode()
        self._send(error.status, body, error.headers)

    def _send(
        self,
        status: int,
        body: bytes,
        headers: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client was interrupted or killed
            super().handle()


class ModelServer(ThreadingHTTPServer):
    """Serves `script` on 127.0.0.1 while used as a context manager."""

    def __init__(self, script: Responder, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = script
        """The function that answers each request."""
        self.requests: list[Request] = []
        """Every call to /v1/messages so far."""
        self.paths: list[str] = []
        """`METHOD /path` for every call so far, scripted or not."""
        self.stopping: threading.Event = threading.Event()
        """This is set when the server stops."""
        self.url: str = f"http://127.0.0.1:{self.server_port}"
        """The server's address, for `ANTHROPIC_BASE_URL`."""

    def __enter__(self) -> ModelServer:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc: object) -> None:
        self.stopping.set()
        self.shutdown()
        self.server_close()


_MADE_UP_KEY = "made-up-key-for-a-scripted-model-0000"


def claude_environment(claude: str | Path, url: str, home: Path, *trusted: Path) -> dict[str, str]:
    """Build claude's whole environment, with a throw-away `home` that skips first-run dialogs."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [_MADE_UP_KEY[-20:]], "rejected": []},
        "projects": {str(folder.resolve()): {"hasTrustDialogAccepted": True} for folder in trusted},
    }
    (home / ".claude.json").write_text(json.dumps(answers))
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": os.environ.get("PATH", os.defpath),
        "TERM": "xterm-256color",
        "LANG": "C.UTF-8",
        "LOOPPOOL_CLAUDE": str(claude),
        "ANTHROPIC_API_KEY": _MADE_UP_KEY,
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }
