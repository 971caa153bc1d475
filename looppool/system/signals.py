"""Flags that a signal handler can raise, and that any wait can watch."""

import os
import select
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
    """Handle SIGINT, SIGTERM and SIGHUP for a while. Under `nohup`, SIGHUP stays ignored."""
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        numbers.remove(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers.clear()
    before = {number: signal.signal(number, lambda got, _: handle(got)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
