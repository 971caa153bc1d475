"""Sending in the background, so that a slow or dead service delays no play or other service."""

import queue
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from looppool import UsageError
from looppool_notify.messages import Notification
from looppool_notify.urls import VARIABLE

CLOSING_SECONDS = 10.0


class Outbox:
    def __init__(self, urls: Sequence[str]) -> None:
        self._services = [_Service(url, number) for number, url in enumerate(urls, 1)]
        for service in self._services:
            service.start()

    def post(self, notification: Notification) -> None:
        for service in self._services:
            service.notifications.put(notification)

    def close(self) -> list[str]:
        """Wait briefly for unsent messages, and return a line for each service that failed."""
        for service in self._services:
            service.notifications.put(None)
        deadline = time.monotonic() + CLOSING_SECONDS
        for service in self._services:
            service.join(max(deadline - time.monotonic(), 0))
        problems = []
        for service in self._services:
            if service.is_alive():
                problems.append(f"{service.name} did not answer in time")
            elif service.has_failed:
                problems.append(f"{service.name} did not take a message")
        return problems


class _Service(threading.Thread):
    def __init__(self, url: str, number: int) -> None:
        import apprise

        super().__init__(name=f"service {number} of ${VARIABLE}", daemon=True)
        # Otherwise Apprise sends from a pool of threads that Python waits for at exit.
        asset = apprise.AppriseAsset(async_mode=False, service_timeout=0)
        self._apprise = apprise.Apprise(asset=asset)
        if not self._apprise.add(url):
            raise UsageError(f"{self.name} is not a URL that Apprise knows (mend it, or unset it)")
        self.notifications: queue.SimpleQueue[Notification | None] = queue.SimpleQueue()
        self.has_failed = False

    def run(self) -> None:
        while notification := self.notifications.get():
            if not self._send(notification):
                self.has_failed = True

    def _send(self, notification: Notification) -> bool:
        from apprise import NotifyFormat, NotifyType

        with suppress(Exception):  # its traceback could show the URL
            is_sent = self._apprise.notify(
                notification.body,
                notification.title,
                NotifyType(notification.kind),
                body_format=NotifyFormat.TEXT,
            )
            return bool(is_sent)
        return False
