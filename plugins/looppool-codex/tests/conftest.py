"""The real codex CLI, in an environment built from nothing, against a scripted API on loopback."""

import json
import os
import shutil
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from looppool import records

PINNED_CODEX = Path(__file__).resolve().parents[3] / ".tools/codex/node_modules/.bin/codex"
USAGE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 300},
    "output_tokens": 50,
    "total_tokens": 1050,
}
CONFIG = """
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
features.shell_snapshot = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


class Api(ThreadingHTTPServer):
    """Speaks the Responses API.

    A step of its `script` is a text, an output item, a list of events, a (status, error) or a
    function to one of those. Every answer has its `headers`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.keys, self.headers = [], [], [], {}

    def texts(self, number, role):
        """What a request holds from the user, the assistant or the developer."""
        messages = (item for item in self.requests[number]["input"] if item.get("role") == role)
        return [part["text"] for message in messages for part in message.get("content", ())]

    def told(self, number=0):
        return "\n".join(self.texts(number, "developer"))

    def tools(self):
        return {tool.get("name", tool["type"]) for tool in self.requests[0]["tools"]}

    def outputs(self):
        """What the tools have answered in the latest conversation."""
        items = (item for item in self.requests[-1]["input"] if "output" in item)
        return [str(item["output"]).split("Output:\n")[-1] for item in items]

    @staticmethod
    def said(text, **more):
        content = [{"type": "output_text", "text": text}]
        item = {"type": "message", "role": "assistant", "content": content, **more}
        return {"type": "response.output_item.done", "item": item}

    @staticmethod
    def completed(**usage):
        return {"type": "response.completed", "response": {"id": "r", "usage": USAGE | usage}}

    @staticmethod
    def shell(command, **more):
        arguments = json.dumps({"cmd": command, "login": False, "yield_time_ms": 30_000} | more)
        return {"type": "function_call", "name": "exec_command", "arguments": arguments}

    @staticmethod
    def add_file(name):
        patch = f"*** Begin Patch\n*** Add File: {name}\n+hello\n*** End Patch\n"
        return {"type": "custom_tool_call", "name": "apply_patch", "input": patch}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        """Status 426 makes codex give up on WebSockets at once."""
        self.answer(426 if self.path == "/v1/responses" else 404, "application/json", "{}")

    def do_POST(self):
        api, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        if self.path != "/v1/responses":
            return self.do_GET()
        api.requests.append(json.loads(body))
        api.keys.append(self.headers["authorization"])
        step = api.script.pop(0) if api.script else (400, {"message": "the script has run out"})
        step = step() if callable(step) else step
        if isinstance(step, tuple):
            return self.answer(step[0], "application/json", json.dumps({"error": step[1]}))
        name = f"call_{len(api.requests)}"
        if isinstance(step, str):
            step = [api.said(step), api.completed()]
        elif isinstance(step, dict):
            done = {"type": "response.output_item.done", "item": {"call_id": name, **step}}
            step = [done, api.completed()]
        events = [{"type": "response.created", "response": {"id": name}}, *step]
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self.answer(200, "text/event-stream", stream)

    def answer(self, status, kind, body):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body.encode())))
        for header in self.server.headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


@pytest.fixture(scope="session")
def homes():
    """With a home under /tmp, codex makes no helper programs, and its sandbox may not start.

    The worker's own folder stays, empty. Other workers' sandboxes mount it, and a command fails
    if such a folder is removed just as it starts.
    """
    worker = os.environ.get("PYTEST_XDIST_WORKER", "main")
    (own := Path("/var/tmp", f"looppool-codex-{os.getuid()}-{worker}")).mkdir(0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=own) as folder:
        yield Path(folder).resolve()


@pytest.fixture
def home(homes, tmp_path, monkeypatch):
    """An empty home folder, and an environment that holds nothing of the user's."""
    node = Path(shutil.which("node") or "/usr/bin/node").parent
    for name in [name for name in os.environ if name != "CI" and not name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    home = Path(tempfile.mkdtemp(dir=homes), "home")
    (home / ".codex").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{node}{os.pathsep}{os.defpath}")
    monkeypatch.setenv("LOOPPOOL_CODEX", str(tmp_path / "no-codex"))
    return home


@pytest.fixture
def api(home, monkeypatch):
    if not PINNED_CODEX.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test` installs codex")
    with Api() as api:
        (home / ".codex/config.toml").write_text(CONFIG.format(url=api.url))
        monkeypatch.setenv("LOOPPOOL_CODEX", str(PINNED_CODEX))
        monkeypatch.setenv("SCRIPTED_API_KEY", "made-up-key")
        monkeypatch.setenv("HTTPS_PROXY", api.url)  # which refuses, so nothing leaves the machine
        threading.Thread(target=api.serve_forever, args=[0.01]).start()
        yield api
        api.shutdown()


@pytest.fixture
def configure(api, home):
    """Add lines to the top level of the user's config.toml."""

    def configure(*lines):
        file = home / ".codex/config.toml"
        file.write_text("\n".join([*lines, file.read_text()]))

    return configure


@pytest.fixture
def touch_rule(home):
    """The user once told codex always to allow `touch`, which it then runs outside its sandbox."""
    (home / ".codex/rules").mkdir()
    rule = 'prefix_rule(pattern=["touch"], decision="allow")'
    (home / ".codex/rules/default.rules").write_text(rule)


@pytest.fixture
def play(playground, home):
    """Play one codex role with these keys. The result also has the `spawns` that it made."""

    def play(task="Do it", budget=None, plugins=(), set=None, **keys):
        role = {"agent": "codex", "prompt": "{{ message }}", **keys}
        playbook = {"plugins": ["codex"], "budget": budget or {}, "roles": {"coder": role}}
        text = json.dumps(playbook, indent=1)
        played = playground.play(text, task, real=["coder"], plugins=plugins, set=set)
        journal = played.records()
        played.spawns = [r.result for r in journal if isinstance(r, records.SpawnFinished)]
        played.warnings = [r.text for r in journal if isinstance(r, records.Warned)]
        return played

    return play
