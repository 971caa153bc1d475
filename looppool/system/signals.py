"""The signals that stop a run, and flags that their handler can raise and any wait can watch."""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from looppool.system import sentinel

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_watched: set[socket.socket] = set()
"""The sockets to this process's sentinels. A hook can start a run within a run."""


class Flag:
    """A flag that stays set. Unlike `threading.Event` it takes no lock, and can be polled."""

    def __init__(self) -> None:
        self.fd, self._writer = os.pipe()
        self.raised = False

    def set(self) -> None:
        if not self.raised:
            self.raised = True
            os.write(self._writer, b"!")

    def wait(self, seconds: float) -> bool:
        poller = select.poll()
        poller.register(self.fd, select.POLLIN)
        return bool(poller.poll(max(seconds, 0) * 1000))

    def close(self) -> None:
        self.raised = True
        os.close(self.fd)
        os.close(self._writer)


@contextmanager
def on_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Handle SIGINT, SIGTERM and SIGHUP for a while. Under `nohup`, SIGHUP stays ignored.

    A second SIGINT or SIGTERM ends the process. Only the main thread can handle signals.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = list(_STOP_SIGNALS)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        numbers.remove(signal.SIGHUP)
    with ExitStack() as undo:
        channel = undo.enter_context(_sentinel())

        def handler(number: int, _: object) -> None:
            with suppress(OSError):  # the sentinel has not answered
                if channel.recv(1):
                    _die_of(number)
            handle(number)

        for number in numbers:
            earlier = signal.signal(number, handler)
            undo.callback(signal.signal, number, earlier)
        yield


def _die_of(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container cannot die of a signal


@contextmanager
def _sentinel() -> Iterator[socket.socket]:
    """Start a sentinel, and have the interpreter tell it of each signal through this socket."""
    ours, theirs = socket.socketpair()
    with ours, ExitStack() as undo:
        with theirs, _blocking(_STOP_SIGNALS):  # it inherits that, and so outlives a `pkill`
            ours.setblocking(False)
            earlier = signal.set_wakeup_fd(ours.fileno(), warn_on_full_buffer=False)
            undo.callback(signal.set_wakeup_fd, earlier)
            process = subprocess.Popen(
                [sys.executable, "-IS", sentinel.__file__, str(os.getpid())],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL if earlier < 0 else earlier,
                start_new_session=True,
            )
        _watched.add(ours)
        try:
            yield ours
        finally:
            _watched.remove(ours)
            undo.close()
            with suppress(OSError):  # macOS refuses this if the sentinel has been killed
                ours.shutdown(socket.SHUT_WR)
            process.wait()


@contextmanager
def _blocking(numbers: Iterable[int]) -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _leave_sentinel() -> None:
    """The signals that a plugin's forks get, as from `multiprocessing`, are not the runner's."""
    if _watched:
        signal.set_wakeup_fd(-1)


os.register_at_fork(after_in_child=_leave_sentinel)
