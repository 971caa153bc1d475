"""Programs, started through keepers and read through pexpect."""

import errno
import fcntl
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import cast

from pexpect import EOF
from pexpect.fdpexpect import fdspawn

from looppool.system import keeper
from looppool.system.lines import CHUNK_BYTES
from looppool.types.text import ending

_STDERR_CHARS = 16000


class _KeeperLink:
    def __init__(self, held_fds: Sequence[int]) -> None:
        self.channel, theirs = socket.socketpair()
        with theirs, ExitStack() as on_failure:
            on_failure.enter_context(self.channel)
            fds = [theirs.fileno(), *held_fds]
            search_path = [os.path.abspath(entry) for entry in sys.path if entry]
            argv = [sys.executable, "-IS", keeper.__file__, ",".join(map(str, fds)), *search_path]
            null = subprocess.DEVNULL
            self.process = subprocess.Popen(
                argv, stdin=null, stdout=null, stderr=null, pass_fds=fds, start_new_session=True
            )
            on_failure.pop_all()


class Keepers:
    """Keepers take a while to start, so each is used again once its program has ended.

    They hold `held_fds` open until they are done, which lets a lock outlast a killed runner.
    """

    def __init__(self, held_fds: Sequence[int] = ()) -> None:
        self._held_fds = held_fds
        self._all: list[_KeeperLink] = []
        self._idle: list[_KeeperLink] = []
        self._lock = threading.Lock()

    def __enter__(self) -> "Keepers":
        return self

    def __exit__(self, *_: object) -> None:
        for link in self._all:
            with suppress(OSError):  # a fork of this process may hold the channel open too
                link.channel.shutdown(socket.SHUT_WR)
            link.channel.close()
        for link in self._all:
            link.process.wait()

    def prepare(self) -> None:
        """Have a keeper start up while the runner does other things."""
        self.release(self.take())

    def take(self) -> _KeeperLink:
        with self._lock:
            while self._idle:
                if (link := self._idle.pop()).process.poll() is None:
                    return link
        link = _KeeperLink(self._held_fds)
        self._all.append(link)
        return link

    def release(self, link: _KeeperLink) -> None:
        self._idle.append(link)


class Child:
    """A program that a keeper runs. It implements `Process`, which documents the methods."""

    def __init__(
        self,
        keepers: Keepers,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        *,
        terminal: tuple[int, int] | None = None,
        merge_stderr: bool = False,
    ) -> None:
        self._keepers = keepers
        ours, theirs = _open_terminal(*terminal) if terminal else _open_pipes(merge_stderr)
        try:
            with _closed_on_failure(ours):
                request = [list(map(os.fspath, argv)), dict(env), os.path.abspath(cwd)]
                self.pid = self._launch(request, theirs)
        finally:
            _close_all(theirs)
        self._input: int | None = ours[0]
        self._output = ours[1]
        self._readers = {fd: fdspawn(fd, use_poll=True) for fd in ours[1:]}
        os.set_blocking(ours[0], False)
        self._unsent = bytearray()
        self._input_ends = self._stopping = False
        self._stderr = b""
        self.bytes_read = 0
        self._status: int | None = None
        """The exit code, from the moment that the keeper reports it. Output may still be unread."""

    def _launch(self, request: Sequence[object], fds: list[int]) -> int:
        self._link = self._keepers.take()
        try:
            keeper.send(self._link.channel, request, fds)
            answer, _ = keeper.receive(self._link.channel)
        except (EOFError, ConnectionError):
            raise OSError(errno.ECHILD, "its keeper process died") from None
        if isinstance(answer, int):
            return answer
        self._keepers.release(self._link)
        raise OSError(*answer)

    @property
    def exit_code(self) -> int | None:
        return None if self._readers else self._status

    @property
    def stderr(self) -> str:
        return ending(self._stderr.decode(errors="replace"), _STDERR_CHARS)

    def write(self, data: bytes) -> None:
        self._unsent += data
        self._send()

    def close_input(self) -> None:
        self._input_ends = True
        self._send()

    def read(self, timeout: float, wake_fd: int | None = None) -> bytes:
        """Like `Process.read`, but also return when `wake_fd` is readable or stderr has output."""
        if self.exit_code is not None:
            return b""
        ready = self._poll(timeout if self._status is None else 0, wake_fd)
        if self._input in ready:
            self._send()
        output = b"".join([self._take(fd) for fd in ready & self._readers.keys()])
        if self._status is None:
            if self._link.channel.fileno() in ready:
                self._receive_exit_code()
        elif not ready - {wake_fd}:  # another process holds the pipe open, so no EOF will come
            _close_all(list(self._readers))
            self._readers.clear()
        return output

    def stop(self) -> None:
        if self._status is None and not self._stopping:
            self._stopping = True
            with suppress(OSError):
                keeper.send(self._link.channel, keeper.STOP)

    def close(self, grace: float = 0) -> None:
        self.close_input()
        deadline = time.monotonic() + grace
        while self.exit_code is None:
            if (left := deadline - time.monotonic()) <= 0:
                self.stop()
            self.read(left if left > 0 else 1)

    def _poll(self, timeout: float, wake_fd: int | None) -> set[int]:
        poller = select.poll()
        for fd in self._readers:
            poller.register(fd, select.POLLIN)
        if self._status is None:
            poller.register(self._link.channel, select.POLLIN)
        if wake_fd is not None:
            poller.register(wake_fd, select.POLLIN)
        if self._unsent and self._input is not None:
            poller.register(self._input, select.POLLOUT)
        return {fd for fd, _ in poller.poll(min(max(timeout, 0), 3600) * 1000)}

    def _send(self) -> None:
        if self._input is None:
            return
        try:
            if self._unsent:
                del self._unsent[: os.write(self._input, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # the program has stopped reading
            self._unsent.clear()
        if self._input_ends and not self._unsent:
            os.close(self._input)
            self._input = None

    def _take(self, fd: int) -> bytes:
        try:
            chunk = cast(bytes, self._readers[fd].read_nonblocking(CHUNK_BYTES, timeout=0))
        except EOF:
            self._readers.pop(fd).close()
            return b""
        self.bytes_read += len(chunk)
        if fd == self._output:
            return chunk
        self._stderr = (self._stderr + chunk)[-CHUNK_BYTES:]
        return b""

    def _receive_exit_code(self) -> None:
        try:
            self._status, _ = keeper.receive(self._link.channel)
        except EOFError:  # the keeper was killed, so kill the process group ourselves
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
            self._status = -int(signal.SIGKILL)
        else:
            self._keepers.release(self._link)
        self._unsent.clear()
        self.close_input()


def _open_pipes(merge_stderr: bool) -> tuple[list[int], list[int]]:
    """Return our ends of the pipes (input first), and the program's stdin, stdout and stderr."""
    with _closed_on_failure([]) as fds:
        for _ in range(2 if merge_stderr else 3):
            fds += os.pipe()
    stdin, to_stdin, from_stdout, stdout = fds[:4]
    if merge_stderr:
        return [to_stdin, from_stdout], [stdin, stdout, stdout]
    from_stderr, stderr = fds[4:]
    return [to_stdin, from_stdout, from_stderr], [stdin, stdout, stderr]


def _open_terminal(rows: int, columns: int) -> tuple[list[int], list[int]]:
    ours, theirs = os.openpty()
    with _closed_on_failure([ours, theirs]):
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        return [os.dup(ours), ours], [theirs] * 3


@contextmanager
def _closed_on_failure(fds: list[int]) -> Iterator[list[int]]:
    try:
        yield fds
    except BaseException:
        _close_all(fds)
        raise


def _close_all(fds: list[int]) -> None:
    for fd in set(fds):
        os.close(fd)
