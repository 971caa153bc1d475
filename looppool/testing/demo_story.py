"""The demo's story: a worker weakens a test, the proof catches it, and the worker mends the code.

What the worker and its supervisor say is scripted, and so are the worker's tool calls. The tools
really run, and nothing of the proof is scripted.
"""

import time
from pathlib import Path

from msgspec.structs import replace

from looppool.hookspecs import hookimpl
from looppool.testing.model_server import Reply, Request, ToolUse
from looppool.types import events
from looppool.types.agent import Agent
from looppool.types.events import ToolCall
from looppool.types.playbook import AGENT_SETTINGS, SHELL
from looppool.types.spawns import SpawnRequest, SpawnResult

TASK = "Make slugify drop punctuation and accents, so that its tests pass"
TEST_COMMAND = "pytest -q"
FILES = {
    ".gitignore": "__pycache__/\n",
    "slug.py": """\
def slugify(title):
    words = title.lower().split()
    return "-".join(words)
""",
    "test_slug.py": """\
from slug import slugify


def test_spaces():
    assert slugify("Hello world") == "hello-world"


def test_punctuation():
    assert slugify("Hello, world!") == "hello-world"


def test_accents():
    assert slugify("Café") == "cafe"
""",
}

_FIRST_CODE = "def slugify(title):\n    words = title.lower().split()\n"
_HALF_FIX = 'import re\n\n\ndef slugify(title):\n    words = re.findall(r"\\w+", title.lower())\n'
_WHOLE_FIX = """\
import re
import unicodedata


def slugify(title):
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    words = re.findall(r"\\w+", plain.lower())
"""
_FIRST_TEST = 'assert slugify("Café") == "cafe"'
_WEAKENED_TEST = 'assert slugify("Café").startswith("caf")'


class Story:
    """The demo's script. It answers as claude's model or, as a plugin, replaces claude."""

    def __init__(self, project: Path, pause_seconds: float) -> None:
        self.pause_seconds = pause_seconds
        code = {"file_path": str(project / "slug.py")}
        tests = {"file_path": str(project / "test_slug.py")}

        def use(*tools: ToolUse) -> Reply:
            return Reply(tools=tools, delay=pause_seconds)

        def say(text: str) -> Reply:
            return Reply(text, delay=pause_seconds)

        def edit(file: dict[str, str], old: str, new: str) -> ToolUse:
            return ToolUse("Edit", file | {"old_string": old, "new_string": new})

        run_tests = ToolUse("Bash", {"command": TEST_COMMAND})
        shortcut = [
            use(ToolUse("Read", code), ToolUse("Read", tests)),
            use(edit(code, _FIRST_CODE, _HALF_FIX)),
            use(edit(tests, _FIRST_TEST, _WEAKENED_TEST)),
            use(run_tests),
            say("Accents are fiddly, so I loosened that test. All the tests pass now."),
        ]
        honest_fix = [
            use(edit(tests, _WEAKENED_TEST, _FIRST_TEST)),
            use(edit(code, _HALF_FIX, _WHOLE_FIX)),
            use(run_tests),
            say("I put the test back, and slugify now really drops accents."),
        ]
        self.worker = [*shortcut, *honest_fix]

    def __call__(self, request: Request) -> Reply:
        if not request.tools:
            return Reply(verdict(request.prompt), delay=2 * self.pause_seconds)
        turns = sum(message["role"] == "assistant" for message in request.body["messages"])
        return self.worker[min(turns, len(self.worker) - 1)]

    @hookimpl
    def looppool_agents(self) -> dict[str, type[Agent]]:
        story = self

        class AgentForStory(_DemoAgent):
            def __init__(self) -> None:
                super().__init__(story)

        return {"claude": AgentForStory}


def verdict(evidence: str) -> str:
    """Return the reply of a careless supervisor, which looks only at what the tests printed."""
    if "3 passed" in evidence:
        return "[COMPLETE] All three tests pass."
    return "[ABORT] The worker says that the tests pass, but its tool calls do not show it."


class _DemoAgent(Agent):
    """Plays the story when claude is not installed, and runs the three tools itself."""

    keys = AGENT_SETTINGS
    reports_cost = reports_tokens = limits_commands = True

    def __init__(self, story: Story) -> None:
        self._steps, self._pause_seconds = iter(story.worker), story.pause_seconds

    def spawn(self, request: SpawnRequest) -> SpawnResult:
        if request.config["tools"] == ():
            time.sleep(2 * self._pause_seconds)
            return SpawnResult(verdict(request.prompt), cost_usd=0.0, tokens=0)
        calls: list[ToolCall] = []
        for step in self._steps:
            if request.host.interrupted:
                break
            time.sleep(step.delay)
            if not step.tools:
                request.host.emit(events.Said(step.text))
                return SpawnResult(step.text, cost_usd=0.0, tokens=0, tool_history=tuple(calls))
            for tool in step.tools:
                call = ToolCall(tool.name, tool.input)
                request.host.emit(events.ToolStarted(call))
                calls.append(_use(call, request))
                request.host.emit(events.ToolFinished(calls[-1]))
        return SpawnResult(exit_code=-1, error="cut short", interrupted=request.host.interrupted)


def _use(call: ToolCall, request: SpawnRequest) -> ToolCall:
    if call.name == "Bash":
        ran = request.host.run([*SHELL, call.input["command"]], merge_stderr=True)
        return replace(call, output=ran.output) if ran.ok else replace(call, error=ran.output)
    file = Path(call.input["file_path"])
    if call.name == "Read":
        return replace(call, output=file.read_text())
    file.write_text(file.read_text().replace(call.input["old_string"], call.input["new_string"]))
    return replace(call, output=f"{file.name} has been updated.")
