"""Sending in the background, so that a slow or dead service delays no play or other service."""

import queue
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from looppool import UsageError
from looppool_notify.messages import Letter
from looppool_notify.urls import VARIABLE

CLOSING_SECONDS = 10.0


class Outbox:
    def __init__(self, urls: Sequence[str]) -> None:
        self._services = [_Service(url, number) for number, url in enumerate(urls, 1)]
        for service in self._services:
            service.start()

    def post(self, letter: Letter) -> None:
        for service in self._services:
            service.letters.put(letter)

    def close(self) -> list[str]:
        """Wait briefly for unsent messages, and return a line for each service that failed."""
        for service in self._services:
            service.letters.put(None)
        deadline = time.monotonic() + CLOSING_SECONDS
        for service in self._services:
            service.join(max(deadline - time.monotonic(), 0))
        return [
            f"{service.name} " + ("did not answer in time" if hangs else "did not take a message")
            for service in self._services
            if (hangs := service.is_alive()) or service.has_failed
        ]


class _Service(threading.Thread):
    def __init__(self, url: str, number: int) -> None:
        import apprise

        super().__init__(name=f"service {number} of ${VARIABLE}", daemon=True)
        # Otherwise Apprise sends from a pool of threads that Python waits for at exit.
        asset = apprise.AppriseAsset(async_mode=False, service_timeout=0)
        self._apprise = apprise.Apprise(asset=asset)
        if not self._apprise.add(url):
            raise UsageError(f"{self.name} is not a URL that Apprise knows (mend it, or unset it)")
        self.letters: queue.SimpleQueue[Letter | None] = queue.SimpleQueue()
        self.has_failed = False

    def run(self) -> None:
        while letter := self.letters.get():
            self.has_failed |= not self._send(letter)

    def _send(self, letter: Letter) -> bool:
        from apprise import NotifyFormat, NotifyType

        with suppress(Exception):  # its traceback could show the URL
            kind, text = NotifyType(letter.kind), NotifyFormat.TEXT
            return bool(self._apprise.notify(letter.body, letter.title, kind, body_format=text))
        return False
