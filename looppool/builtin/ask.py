"""`ask` roles: a question to the person at the terminal. With nobody there, the play pauses."""

import os
import re
import select
import sys
import threading
from collections.abc import Callable

from looppool import SpawnRequest, SpawnResult, hookimpl
from looppool.system.terminal import Outlet, in_foreground, is_terminal, printable

_PROMPT = "  y or n, and any words to pass on; p pauses › "
_ANSWER = re.compile(r"(?:(yes|y)|no|n)(?:[\s,.:;!]+(.*))?", re.IGNORECASE | re.DOTALL)
_POLL_SECONDS = 0.2

_keyboard = threading.Lock()


@hookimpl(trylast=True)
def looppool_spawn(request: SpawnRequest) -> SpawnResult | None:
    if request.kind != "ask":
        return None
    if answer := request.answer:
        return SpawnResult(answer.text, 0 if answer.approved else 1)
    run = request.host.run_info
    # In a pool, a play that waited for a person would keep the others from its worker.
    if len(run.plays) == 1 and not run.delegated:
        with _keyboard:
            if result := _ask(run.mask(request.prompt), lambda: request.host.interrupted):
                return result
    if request.host.interrupted:
        return SpawnResult("", -1, "interrupted", interrupted=True)
    return unanswered(request)


def unanswered(request: SpawnRequest) -> SpawnResult:
    """An unfinished question with an `output` pauses the play, for that reason."""
    question = request.prompt.strip() or f"{request.role} is waiting for an answer."
    return SpawnResult(question, -1, "nobody is there to answer", interrupted=True)


def _ask(question: str, is_called_off: Callable[[], bool]) -> SpawnResult | None:
    if is_called_off() or not _is_somebody_there():
        return None
    import termios

    try:  # what was typed before the question was there is no answer to it
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    except termios.error:
        return None
    outlet = Outlet(sys.stderr)
    quoted = "".join(f"  │ {row}\n" for row in printable(question).strip().split("\n"))
    outlet.write(quoted + _PROMPT)
    while (line := _read_line(is_called_off)) is not None:
        if answer := _ANSWER.fullmatch(line):
            outlet.write("\n")
            return SpawnResult(answer[2] or "", 0 if answer[1] else 1)
        if line.lower() in ("p", "pause"):
            break
        outlet.write(_PROMPT)
    outlet.write("\n")
    return None


def _is_somebody_there() -> bool:
    return is_terminal(sys.stdin) and is_terminal(sys.stderr) and in_foreground(sys.stdin)


def _read_line(is_called_off: Callable[[], bool]) -> str | None:
    """None at the end of input, on a hang-up, or once the run no longer waits."""
    typed, fd = b"", sys.stdin.fileno()
    while not typed.endswith((b"\n", b"\r")):
        if is_called_off() or not in_foreground(sys.stdin):
            return None
        try:
            if select.select([fd], [], [], _POLL_SECONDS)[0]:
                if not (chunk := os.read(fd, 65536)):
                    return None
                typed += chunk
        except OSError:
            return None
    return typed.decode(errors="replace").strip()
