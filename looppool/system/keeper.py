"""The keeper: a small process that starts programs for the runner, and outlives it to stop them.

Invariants:
- It holds one program at a time, so every descendant that it has belongs to that program.
- It reports the program's exit only once no descendant is left.
- It stops the program when its socket closes, which happens however the runner dies.

On Linux it is a subreaper: a process whose parent dies becomes the keeper's child, even one that
left the session. Elsewhere it notes its descendants every second, and misses one that detaches
sooner. It is run as a script, and imports little since the first spawn waits for it.
"""

import marshal
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress

STAGE_SECONDS = 2.0
STOP = "stop"
_PR_SET_CHILD_SUBREAPER = 36
_SIZE_BYTES = 4
_RESET_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT)

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any


def send(channel: socket.socket, message: "Any", fds: "Sequence[int]" = ()) -> None:
    body = marshal.dumps(message)
    data = len(body).to_bytes(_SIZE_BYTES) + body
    sent = socket.send_fds(channel, [data], fds) if fds else 0
    if sent < len(data):
        channel.sendall(data[sent:])


def receive(channel: socket.socket) -> "tuple[Any, list[int]]":
    """Return the next message and its descriptors. Raises `EOFError` if the peer is gone."""
    try:
        size, fds, _, _ = socket.recv_fds(channel, _SIZE_BYTES, 3)
        body = bytearray()
        while missing := int.from_bytes(size) - len(body):
            if not (chunk := channel.recv(missing)):
                raise EOFError
            body += chunk
    except ConnectionError:
        raise EOFError from None
    return marshal.loads(body), fds


def _become_subreaper() -> bool:
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def _spawn(argv: list[str], env: dict[str, str], fds: list[int]) -> int:
    """Start a program in a session of its own, with `fds` as its stdin, stdout and stderr."""
    actions = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(fds)]
    try:
        return os.posix_spawnp(
            argv[0], argv, env, file_actions=actions, setsid=True, setsigdef=_RESET_SIGNALS
        )
    except NotImplementedError:  # this Python was built for an old libc, as conda's are
        from subprocess import Popen

        child = Popen(
            argv, env=env, stdin=fds[0], stdout=fds[1], stderr=fds[2], start_new_session=True
        )
        child.returncode = 0  # otherwise Popen would reap the child, which is the keeper's job
        return child.pid


class Keeper:
    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self.adopts = _become_subreaper()
        self.pid = 0
        self.exit_code: int | None = None
        self.noted: set[Any] = set()
        """The descendants seen so far. Without `adopts`, an orphan could not be found again."""
        self.told_to_stop = False
        self.wakeups, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "told_to_stop", True))
        signal.pthread_sigmask(signal.SIG_SETMASK, ())  # our parent may have blocked some

    def serve(self) -> None:
        """Raises `EOFError` once the runner has closed the channel, or has died."""
        while True:
            request, fds = receive(self.channel)
            if request == STOP:  # the program has stopped already, since any message ends `watch`
                continue
            try:
                self.start(fds, *request)
            except OSError as error:
                send(self.channel, (error.errno, error.strerror, error.filename))
                continue
            try:
                send(self.channel, self.pid)
                self.watch()
            finally:
                self.stop()
            send(self.channel, self.exit_code)

    def start(self, fds: list[int], argv: list[str], env: dict[str, str], cwd: str) -> None:
        self.exit_code = None
        self.told_to_stop = False
        try:
            for fd in fds:
                os.set_inheritable(fd, False)
            os.chdir(cwd)
            os.putenv("PATH", env.get("PATH", os.defpath))  # `posix_spawnp` searches our own
            self.pid = _spawn(argv, env, fds)
        except ValueError as error:
            raise OSError(0, str(error), argv[0]) from None
        finally:
            for fd in fds:
                os.close(fd)

    def watch(self) -> None:
        """Wait until the program exits, or the runner sends a message or dies."""
        while self.exit_code is None and not self.told_to_stop:
            if self.sleep(None if self.adopts else 1.0, self.channel):
                return
            if not self.adopts:
                self.descendants()

    def stop(self) -> None:
        """Stop the program, and then all that it has left behind.

        SIGINT comes first because claude reports its cost on no other signal.
        """
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            if self.exit_code is not None:
                break
            if not self.adopts:
                self.descendants()
            with suppress(OSError):
                os.killpg(self.pid, number)
            self.wait_until(lambda: self.exit_code is not None, STAGE_SECONDS)
        if not self.adopts:
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        # SIGKILL is repeated, since a process may fork between being listed and killed.
        for number, seconds in [(signal.SIGTERM, 1.0)] + [(signal.SIGKILL, 0.05)] * 40:
            if self.is_alone():
                break
            for process in self.descendants():
                with suppress(OSError):
                    os.kill(process.pid, number)
            self.wait_until(self.is_alone, seconds)
        if self.exit_code is None:  # the program is stuck in the kernel
            self.exit_code = -int(signal.SIGKILL)

    def wait_until(self, done: "Callable[[], bool]", seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not done() and (left := deadline - time.monotonic()) > 0:
            self.sleep(min(left, 0.1))

    def sleep(self, seconds: float | None, *sockets: socket.socket) -> bool:
        """Wait for a signal or a readable socket. Return True if it was a socket."""
        poller = select.poll()
        for fd in (self.wakeups, *(each.fileno() for each in sockets)):
            poller.register(fd, select.POLLIN)
        ready = {fd for fd, _ in poller.poll(None if seconds is None else seconds * 1000)}
        if self.wakeups in ready:
            os.read(self.wakeups, 4096)
        self.reap()
        return bool(ready - {self.wakeups})

    def reap(self) -> bool:
        """Reap the children that have exited. Return True if any child is left."""
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return True
                if pid == self.pid:
                    self.exit_code = os.waitstatus_to_exitcode(status)
        except ChildProcessError:
            return False

    def is_alone(self) -> bool:
        return not self.reap() and (self.adopts or not self.descendants())

    def descendants(self) -> "set[Any]":
        import psutil

        self.noted = {process for process in self.noted if process.is_running()}
        self.noted.update(psutil.Process().children(recursive=True))
        return self.noted


def main(fds: str, *search_path: str) -> None:
    """`fds` lists the channel's descriptor, and then those to hold open."""
    inherited = [int(fd) for fd in fds.split(",")]
    for fd in inherited:
        os.set_inheritable(fd, False)
    sys.path += search_path
    with suppress(EOFError, ConnectionError):
        Keeper(socket.socket(fileno=inherited[0])).serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
