"""Asking the person at the terminal for a yes or a no."""

import os
import re
import select
import sys
import threading
from collections.abc import Callable

from looppool.system.terminal import Outlet, in_foreground, is_terminal, printable
from looppool.types.spawns import Answer

_PROMPT = "  y or n, and any words to pass on; p pauses › "
_ANSWER = r"(?is)(?:(?P<yes>yes|y)|no|n)(?:[\s,.:;!]+(?P<words>.*))?"
_POLL_SECONDS = 0.2

keyboard = threading.Lock()
"""This is held while a question is open. Other questions wait, and no panel is drawn."""


def ask_user(question: str, *, cancelled: Callable[[], bool] = lambda: False) -> Answer | None:
    """Ask on stderr, and read the answer from stdin.

    Returns None if nobody is at the terminal, if they choose to pause, or once `cancelled()`.
    """
    import termios

    with keyboard:
        is_attended = is_terminal(sys.stdin) and is_terminal(sys.stderr)
        if cancelled() or not (is_attended and in_foreground(sys.stdin)):
            return None
        try:  # what was typed before the question appeared is no answer to it
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        except termios.error:
            return None
        outlet = Outlet(sys.stderr)
        quoted = "".join(f"  │ {row}\n" for row in printable(question).strip().split("\n"))
        outlet.write(quoted + _PROMPT)
        answer = _read_answer(outlet, cancelled)
        outlet.write("\n")
        return answer


def _read_answer(outlet: Outlet, cancelled: Callable[[], bool]) -> Answer | None:
    """Prompt again after each line that is neither an answer nor a pause."""
    while (line := _read_line(cancelled)) is not None:
        if answer := re.fullmatch(_ANSWER, line):
            return Answer(bool(answer["yes"]), answer["words"] or "")
        if line.lower() in ("p", "pause"):
            return None
        outlet.write(_PROMPT)
    return None


def _read_line(cancelled: Callable[[], bool]) -> str | None:
    """Return None at the end of input, on a hang-up, or once `cancelled()`."""
    fd = sys.stdin.fileno()
    typed = b""
    while not typed.endswith((b"\n", b"\r")):
        if cancelled() or not in_foreground(sys.stdin):
            return None
        try:
            if select.select([fd], [], [], _POLL_SECONDS)[0]:
                if not (chunk := os.read(fd, 65536)):
                    return None
                typed += chunk
        except OSError:
            return None
    return typed.decode(errors="replace").strip()
