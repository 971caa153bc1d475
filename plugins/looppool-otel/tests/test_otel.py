"""Traces, as a collector on loopback receives them over OTLP."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import looppool
from looppool import SpawnResult, ToolCall, UsageLimit, events

SECRET = "hunter2-hunter2"
REVIEW = """
roles:
  worker: {prompt: "{{ task }}", next: tests}
  tests: {run: "echo PRIVATE; false", fail: reviewer}
  reviewer: {prompt: "{{ message }}", markers: {"[OK]": complete, "[NO]": abort}}
"""


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.bodies, self.headers, self.status = [], [], 200
        self.is_awake = threading.Event()
        self.is_awake.set()

    @property
    def spans(self):
        spans = [
            SimpleNamespace(
                raw=span,
                name=span.name,
                id=span.span_id,
                parent=span.parent_span_id,
                failed=span.status.code == span.status.STATUS_CODE_ERROR,
                attributes=plain(span.attributes),
                resource=plain(resource.resource.attributes),
            )
            for body in self.bodies
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]
        return sorted(spans, key=lambda span: span.raw.start_time_unix_nano)

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def tree(self, parent=b""):
        return [(span.name, self.tree(span.id)) for span in self.spans if span.parent == parent]


def plain(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
        self.server.headers.append(self.headers)
        self.server.is_awake.wait()
        self.send_response(self.server.status if self.path == "/v1/traces" else 404)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def collector(tmp_path, monkeypatch):
    for name in [name for name in os.environ if not name.startswith(("PYTEST_", "PATH"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("looppool_otel.export.FLUSH_SECONDS", 60)  # for a busy machine
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "999999")
    with Collector() as server:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.is_awake.set()
        server.shutdown()


class Agents:
    """Answers for agents, each of which reads a file first."""

    def __init__(self, **replies):
        self.replies = replies

    @looppool.hookimpl
    def looppool_secrets(self):
        return [SECRET]

    @looppool.hookimpl
    def looppool_spawn(self, request):
        if request.kind != "agent":
            return None
        asked = {"path": f"PRIVATE {SECRET}"}
        request.host.emit(events.ToolStarted(ToolCall("Read", asked)))
        request.host.emit(events.ToolFinished(ToolCall("Read", asked, f"PRIVATE {SECRET}")))
        reply = self.replies.get(request.role, f"[OK] PRIVATE {SECRET}")
        known = {"cost_usd": 0.25, "tokens": 120, "output_tokens": 20, "model": "m"}
        known["cached_tokens"] = 900
        return SpawnResult(reply, session_id="s", **known) if isinstance(reply, str) else reply


def play(playbook=REVIEW, replies=None, **options):
    with open("review.yml", "w") as file:
        file.write(playbook)
    agents = Agents(**replies or {})
    return looppool.play("review.yml", f"PRIVATE {SECRET}", plugins=[agents], **options)


TOOL = [("execute_tool Read", [])]


def test_a_play_is_a_trace_with_a_span_for_each_spawn_and_tool(collector):
    result = play()

    spawns = [("invoke_agent worker", TOOL), ("run tests", []), ("invoke_agent reviewer", TOOL)]
    assert collector.tree() == [("invoke_workflow review", spawns)]
    assert len({span.raw.trace_id for span in collector.spans}) == 1
    assert not any(span.failed for span in collector.spans)
    root = collector.spans[0]
    assert root.resource["service.name"] == "looppool"
    assert root.attributes == {
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.agent.name": "review",
        "looppool.run.id": result.id,
        "looppool.play.id": "review",
        "looppool.outcome": "completed",
        "looppool.play.cost_usd": 0.5,
        "looppool.play.tokens": 240,
    }
    assert collector.named("invoke_agent reviewer")[0].attributes == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "reviewer",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.response.model": "m",
        "gen_ai.conversation.id": "s",
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.cache_read.input_tokens": 900,
        "gen_ai.usage.output_tokens": 20,
        "looppool.agent": "claude",
        "looppool.role": "reviewer",
        "looppool.kind": "agent",
        "looppool.spawn": 3,
        "looppool.iteration": 1,
        "looppool.exit_code": 0,
        "looppool.tokens": 120,
        "looppool.cost_usd": 0.25,
        "looppool.verdict": "accepted",
        "looppool.marker": "[OK]",
        "looppool.route": "[OK]",
    }


@pytest.mark.parametrize("reviewer", ["[NO] PRIVATE", SpawnResult("PRIVATE", 1, "PRIVATE")])
def test_no_words_leave_unless_they_are_asked_for(collector, reviewer):
    play(replies={"reviewer": reviewer}, set={"budget.failures": 1})
    assert collector.spans and b"PRIVATE" not in b"".join(collector.bodies)


@pytest.mark.parametrize("by", ["flag", "variable"])
def test_words_that_are_asked_for_are_masked(collector, monkeypatch, by):
    if by == "variable":
        monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    play(flags={"otel_content": by == "flag"})

    worker = collector.named("invoke_agent worker")[0].attributes
    parts = [{"type": "text", "content": "PRIVATE [secret]"}]
    assert json.loads(worker["gen_ai.input.messages"]) == [{"role": "user", "parts": parts}]
    assert "[OK] PRIVATE" in worker["gen_ai.output.messages"]
    tool = collector.named("execute_tool Read")[0].attributes
    assert tool["gen_ai.tool.call.result"] == "PRIVATE [secret]"
    assert SECRET.encode() not in b"".join(collector.bodies)


@pytest.mark.parametrize(
    ("result", "spawn_error", "play_error"),
    [
        (SpawnResult(exit_code=1), "failed", "failed"),
        (SpawnResult(exit_code=1, limit=UsageLimit()), "usage_limit", None),
        (SpawnResult(exit_code=1, outage=True), "outage", None),
    ],
)
def test_a_failure_is_an_error_and_what_is_unknown_is_left_out(
    collector, result, spawn_error, play_error
):
    play(replies={"worker": result}, set={"budget": {"failures": 1, "wait": 0}})

    root, worker, _ = collector.spans
    assert (worker.failed, worker.attributes["error.type"]) == (True, spawn_error)
    assert (root.failed, root.attributes.get("error.type")) == (bool(play_error), play_error)
    assert not {"looppool.cost_usd", "gen_ai.usage.input_tokens"} & worker.attributes.keys()


def test_inner_spawns_sit_under_the_role_that_holds_them(collector, tmp_path):
    (tmp_path / "inner.yml").write_text(
        "roles: {both: {parallel: [a, b]}, a: {prompt: A}, b: {prompt: B}}"
    )
    play("roles: {outer: {playbook: inner.yml}}")

    ((_, [(outer, [(both, members)])]),) = collector.tree()
    assert (outer, both) == ("playbook outer", "parallel both")
    assert sorted(members) == [("invoke_agent a", TOOL), ("invoke_agent b", TOOL)]


def test_each_play_of_a_pool_has_a_trace_of_its_own(collector):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty"], check=True)
    play("matrix: {n: [1, 2, 3]}\nroles: {a: {prompt: '{{ task }} {{ n }}'}}", workers=3)

    assert collector.tree() == [("invoke_workflow review", [("invoke_agent a", TOOL)])] * 3
    assert len({span.raw.trace_id for span in collector.spans}) == 3


def test_a_resumed_play_goes_on_in_its_trace(collector):
    play("roles: {gate: {ask: '{{ task }}'}}")
    looppool.resume(approve=True)

    first, second = collector.named("invoke_workflow review")
    assert first.raw.trace_id == second.raw.trace_id
    assert first.attributes["looppool.outcome"] == "paused"
    assert second.attributes["looppool.resumed"] is True


def test_the_standard_variables_are_obeyed_and_a_key_among_them_is_masked(collector, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "nightly")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=0123456789abcdef")
    result = play(replies={"reviewer": "[OK] 0123456789abcdef"})

    assert collector.spans[0].resource["service.name"] == "nightly"
    assert collector.headers[0]["x-team"] == "0123456789abcdef"
    assert result.reason == "[secret]"


@pytest.mark.parametrize(
    ("name", "value", "warns"),
    [
        ("OTEL_SDK_DISABLED", "true", False),
        ("OTEL_TRACES_EXPORTER", "none", False),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", True),
    ],
)
def test_it_can_be_kept_from_sending(collector, monkeypatch, capsys, name, value, warns):
    monkeypatch.setenv(name, value)
    assert play().outcome == "completed"
    assert not collector.bodies
    assert ("warning: otel" in capsys.readouterr().err) == warns


def run_apart(tmp_path, before="pass"):
    """In a process of its own, which must also be able to exit."""
    (tmp_path / "quick.yml").write_text("roles: {a: {run: 'true'}}")
    code = "print(looppool.play('quick.yml').outcome, 'opentelemetry' in sys.modules)"
    argv = [sys.executable, "-c", f"import looppool, sys; {before}; {code}"]
    return subprocess.run(argv, capture_output=True, text=True, timeout=120)


def test_with_no_endpoint_the_sdk_is_not_even_imported(tmp_path, monkeypatch):
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    done = run_apart(tmp_path)
    assert (done.stdout, done.stderr) == ("completed False\n", "")


@pytest.mark.parametrize("trouble", ["refuses", "hangs"])
def test_a_collector_in_trouble_costs_one_warning(collector, tmp_path, trouble):
    collector.status = 400
    if trouble == "hangs":
        collector.is_awake.clear()
    seconds = 0.5 if trouble == "hangs" else 60
    done = run_apart(tmp_path, f"import looppool_otel.export as e; e.FLUSH_SECONDS = {seconds}")

    assert (done.returncode, done.stdout) == (0, "completed True\n")
    (line,) = done.stderr.splitlines()
    assert "did not reach the collector" in line
