"""The sentinel: a small process that ends the runner at a second Ctrl-C, whatever it is doing.

Python's signal handlers need the GIL, which a regular expression can hold for ever. But the
interpreter also writes each signal's number to a socket, from C, and that is this script's stdin.
Its stdout is where those numbers went before, since an event loop may be waiting for them.

To end the runner, it answers on the socket and sends the signal again, so that the runner's handler
can die of that signal. If the handler does not run, SIGKILL follows.
"""

import os
import select
import sys
import time

_ECHO_SECONDS = 0.5
"""Wrappers such as `npm run` pass on a signal that the terminal has also sent. So one that comes
this soon after the first ends the runner only if that has not stopped in its usual time."""
_USUAL_SECONDS = 8.0
_PATIENCE_SECONDS = 1.0
_SIGHUP, _SIGINT, _SIGKILL, _SIGTERM = 1, 2, 9, 15  # the `signal` module is slow to import


def _next_signal(numbers: tuple[int, ...], seconds: float | None = None) -> int:
    """Wait for one of these signals, or return 0 if none comes. Raises `EOFError` at the end."""
    deadline = time.monotonic() + (seconds or 0)
    while True:
        left = None if seconds is None else max(deadline - time.monotonic(), 0)
        readable, _, _ = select.select([0], [], [], left)
        if not readable:
            return 0
        if not (number := os.read(0, 1)):
            raise EOFError
        _write(1, number)
        if number[0] in numbers:
            return number[0]


def _write(fd: int, data: bytes) -> None:
    """A terminal that is frozen or gone, or a pipe that is full, must not hold the sentinel up."""
    try:
        if select.select([], [fd], [], 0)[1]:
            os.write(fd, data)
    except OSError:
        return


def _say(text: str) -> None:
    """On a terminal, the live view's panel is below the cursor, and is erased first."""
    has_panel = os.isatty(2) and os.environ.get("TERM") not in ("dumb", "unknown")
    erase = "\x1b[J\n" if has_panel else ""
    _write(2, f"{erase}{text}\n".encode())


def watch(runner: int) -> None:
    """Raises `EOFError` once the run is over, or the runner has died."""
    first = _next_signal((_SIGHUP, _SIGINT, _SIGTERM))
    urgent = (_SIGINT, _SIGTERM)  # a terminal that is closed meanwhile is no call to hurry
    if echo := _next_signal(urgent, _ECHO_SECONDS):
        _next_signal((), _ECHO_SECONDS)
    second = _next_signal(urgent, _PATIENCE_SECONDS)
    if not second:
        again = "Ctrl-C again" if first == _SIGINT else "SIGTERM"
        _say(f"Stopping. {again} ends it at once, and the run can still be resumed.")
        second = _next_signal(urgent, _USUAL_SECONDS if echo else None) or echo
    _say("Ended at once. `looppool resume` takes the run up.")
    _write(0, b"!")
    for number in (second, _SIGKILL):
        if os.getppid() == runner:  # otherwise it has died, and the id may be another's
            os.kill(runner, number)
        _next_signal((), _PATIENCE_SECONDS)


if __name__ == "__main__":
    try:
        watch(int(sys.argv[1]))
    except (EOFError, ConnectionError):
        os._exit(0)
