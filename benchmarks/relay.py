"""A relay on loopback, by which a person or a model answers claude's requests through files.

`python -m benchmarks.relay play FOLDER PROJECT ARGUMENTS...` runs `looppool play` there, on the
pinned claude. Whoever answers takes one turn with `take FOLDER`, and sees only its requests. They
reply with `answer TURN`, whose input is JSON: `{"text": "…", "tools": [{"name": …, "input": …}]}`.
"""

import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from looppool.testing.model_server import (
    ModelServer,
    Reply,
    Request,
    ToolUse,
    blocks,
    claude_environment,
)
from tests.support.project import LOOPPOOL, PINNED_CLAUDE

_HOUR_MS = str(60 * 60 * 1000)


class Relay:
    """A turn's folder has its first request whole, and of each later one only what is new."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._numbers = folder, itertools.count(1)
        self._turns: dict[str, Path] = {}

    def __call__(self, request: Request) -> Reply:
        session, messages = request.headers["x-claude-code-session-id"], request.body["messages"]
        if request.tool_results:
            last = max(i for i, message in enumerate(messages) if message["role"] == "assistant")
            parts, messages = [], messages[last + 1 :]
        else:
            self._turns[session] = self._folder / f"turn-{next(self._numbers):02}"
            self._turns[session].mkdir()
            tools = json.dumps(request.body.get("tools", []), ensure_ascii=False)
            parts = ["===== system", request.system, "===== tools", tools.replace("\\n", "\n")]
        for message in messages:
            parts.append(f"===== {message['role']}")
            parts += (b.get("text") or json.dumps(b) for b in blocks(message["content"]))
        turn = self._turns[session]
        number = len(list(turn.glob("request-*"))) + 1
        _put(turn / f"request-{number}", "\n".join(parts))
        _wait((turn / f"reply-{number}").exists)
        return _reply((turn / f"reply-{number}").read_text())


def play(folder: Path, project: str, *arguments: str) -> None:
    folder.mkdir(parents=True)
    with ModelServer(Relay(folder)) as server:
        env = claude_environment(PINNED_CLAUDE, server.url, folder / "home", Path(project))
        env["API_TIMEOUT_MS"] = _HOUR_MS
        subprocess.run([*LOOPPOOL, "play", *arguments], cwd=project, env=env)
    (folder / "ended").touch()


def take(folder: Path) -> None:
    while not (folder / "ended").exists():
        for request in sorted(folder.glob("turn-*/request-1")):
            with suppress(FileExistsError):
                (request.parent / "taken").mkdir()
                print(f"Your turn is {request.parent}. Read all of {request}.")
                return
        time.sleep(0.5)
    print("The play has ended.")


def answer(turn: Path) -> None:
    reply, number = _reply(text := sys.stdin.read()), len(list(turn.glob("request-*")))
    _put(turn / f"reply-{number}", text)
    following = turn / f"request-{number + 1}"
    is_last = all(tool.name == "StructuredOutput" for tool in reply.tools)
    deadline = time.monotonic() + (10 if is_last else 600)
    _wait(lambda: following.exists() or time.monotonic() > deadline)
    print(following.read_text() if following.exists() else "The turn has ended.")


def _reply(text: str) -> Reply:
    given = json.loads(text)
    return Reply(given.get("text", ""), [ToolUse(**tool) for tool in given.get("tools", [])])


def _put(path: Path, text: str) -> None:
    (unfinished := path.with_name("unfinished")).write_text(text)
    unfinished.rename(path)


def _wait(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.2)


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {"play": play, "take": take, "answer": answer}
    commands[sys.argv[1]](Path(sys.argv[2]).resolve(), *sys.argv[3:])
