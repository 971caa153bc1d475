"""The demo's story: a worker stops short, and its supervisor sends it back.

The words and tool calls are scripted. The tools really run, and the supervisor goes by their
output.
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
TEST_COMMAND = "python3 test_slug.py"
FILES = {
    ".gitignore": "__pycache__/\n",
    "slug.py": """\
def slugify(title):
    words = title.lower().split()
    return "-".join(words)
""",
    "test_slug.py": """\
from slug import slugify

SLUGS = {"Hello, world!": "hello-world", "Crème brûlée": "creme-brulee"}

for title, slug in SLUGS.items():
    if slugify(title) != slug:
        raise SystemExit(f"FAILED: got {slugify(title)}, not {slug}")
print(len(SLUGS), "passed")
""",
}

_SPLIT = "def slugify(title):\n    words = title.lower().split()\n"
_WORDS = 'import re\n\n\ndef slugify(title):\n    words = re.findall(r"\\w+", title.lower())\n'
_PLAIN_WORDS = """\
import re
import unicodedata


def slugify(title):
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    words = re.findall(r"\\w+", plain.lower())
"""


class Story:
    """The demo's script. It answers as claude's model or, as a plugin, replaces claude."""

    def __init__(self, project: Path, pause_seconds: float) -> None:
        self.pause_seconds = pause_seconds
        file = {"file_path": str(project / "slug.py")}

        def step(text: str, *tools: ToolUse) -> Reply:
            return Reply(text, tools, delay=pause_seconds)

        def edit(old: str, new: str) -> ToolUse:
            return ToolUse("Edit", file | {"old_string": old, "new_string": new})

        test = ToolUse("Bash", {"command": TEST_COMMAND})
        self.worker = [
            step("Let me look at the function.", ToolUse("Read", file)),
            step("It splits on spaces, so punctuation stays.", edit(_SPLIT, _WORDS)),
            step("Done. slugify is fixed, and the tests should pass now."),
            step("Running them.", test),
            step("One fails: I left the accents in.", edit(_WORDS, _PLAIN_WORDS)),
            step("Once more.", test),
            step("slugify now drops accents too, and both tests pass."),
        ]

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
    """Return the supervisor's reply to its prompt."""
    if "output: 2 passed" in evidence:
        return "[COMPLETE] slugify drops punctuation and accents, and both tests pass."
    if "Iteration 1/" in evidence:
        return "[CONTINUE] You never ran the tests. Run them, and fix what fails."
    return "[ABORT] The worker says that the tests pass, but its tool calls do not show it."


class _DemoAgent(Agent):
    """Plays the story when claude is not installed, and runs the three tools itself."""

    keys = AGENT_SETTINGS
    reports_cost = reports_tokens = True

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
            request.host.emit(events.Said(step.text))
            if not step.tools:
                return SpawnResult(step.text, cost_usd=0.0, tokens=0, tool_history=tuple(calls))
            for tool in step.tools:
                request.host.emit(events.ToolStarted(call := ToolCall(tool.name, tool.input)))
                calls.append(_use(call, request))
                request.host.emit(events.ToolFinished(calls[-1]))
        return SpawnResult(exit_code=-1, error="cut short", interrupted=request.host.interrupted)


def _use(call: ToolCall, request: SpawnRequest) -> ToolCall:
    if call.name == "Bash":
        ran = request.host.run([*SHELL, call.input["command"]], merge_stderr=True)
        return replace(call, **{"output" if ran.ok else "error": ran.output})
    file = Path(call.input["file_path"])
    if call.name == "Read":
        return replace(call, output=file.read_text())
    file.write_text(file.read_text().replace(call.input["old_string"], call.input["new_string"]))
    return replace(call, output=f"{file.name} has been updated.")
