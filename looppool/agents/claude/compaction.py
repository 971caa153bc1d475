"""Giving claude its task again once it has compacted a conversation, in the middle of a turn."""

import shlex

from looppool.agents.claude.saved import name_for_role
from looppool.store import layout
from looppool.types.spawns import SpawnRequest


def hook(request: SpawnRequest) -> dict[str, object]:
    """What this hook prints is added to the conversation, after its summary."""
    file = layout.saved(request.host.folder, name_for_role("task", request))
    command = {"type": "command", "command": f"cat {shlex.quote(str(file))}"}
    return {"matcher": "compact", "hooks": [command]}


def save_task(request: SpawnRequest) -> None:
    """A fresh role with no tools makes one request, and so has nothing to compact."""
    if request.config["session"] == "fresh" and request.config["tools"] == ():
        return
    task, prompt = str(request.vars["task"]), request.prompt
    parts = [] if task in prompt else [f"The task as a whole is still this:\n{task}"]
    parts.append(f"The message that you are working on is this:\n{prompt}")
    text = request.host.run_info.mask("\n\n".join(parts)).encode(errors="replace")
    if request.host.load(name := name_for_role("task", request)) != text:
        request.host.save(name, text)
