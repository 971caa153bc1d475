"""The clock that a spawn's timeouts go by. It stands still while the agent retries its service."""

import time

from looppool.types.spawns import SpawnResult
from looppool.types.units import format_duration


class SpawnClock:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._last_event = self._began
        """During a pause before a retry, this is the end of the pause, and so in the future."""
        self._last_sign = self._began
        """The last event or output, from which silence is counted."""
        self._excused_seconds = 0.0
        """The time spent on failed requests and pauses, which no timeout counts."""
        self._retry: tuple[float, str] | None = None
        """When the agent's latest pause before a retry ends, and what it said of it."""
        self.retrying_seconds = 0.0
        """How long it will have been retrying by then, with no other event."""

    @property
    def seconds(self) -> float:
        """The time that the spawn has worked. A pause that is still going is no part of it."""
        now = time.monotonic()
        return max(max(now, self._last_event) - self._began - self._excused_seconds, 0)

    def note_output(self) -> None:
        self._last_sign = max(self._last_sign, time.monotonic())

    def note_event(self) -> None:
        now = time.monotonic()
        self._excused_seconds -= max(self._last_event - now, 0)  # a pause has ended early
        self._last_event = self._last_sign = now
        self._retry, self.retrying_seconds = None, 0.0

    def note_retry(self, text: str, pause_seconds: float, allowed_seconds: float) -> None:
        """Excuse the request that failed and the pause after it, up to a total that is allowed."""
        ends = time.monotonic() + pause_seconds
        self.retrying_seconds += ends - self._retry[0] if self._retry else pause_seconds
        room = max(allowed_seconds - self._excused_seconds, 0)
        excused = min(max(ends - self._last_event, 0), room)
        self._excused_seconds += excused
        self._last_event = max(self._last_event + excused, time.monotonic())
        self._last_sign, self._retry = self._last_event, (ends, text)

    def seconds_left(self, timeout: float, idle: float | None) -> float:
        now = time.monotonic()
        left = self._began + self._excused_seconds + timeout - now
        return min(left, self._last_sign + idle - now) if idle else left

    def expiry(self, timeout: float, idle: float | None, timeout_key: str) -> SpawnResult:
        """Say why the time is up."""
        if self._retry and time.monotonic() < self._retry[0]:
            return SpawnResult(error=self._retry[1], timed_out=True, outage=True)
        if idle and self.seconds_left(timeout, None) > 0:
            complaint = f"timed out, silent for {format_duration(idle)} (raise its idle_timeout)"
        else:
            complaint = f"timed out after {format_duration(timeout)} (raise {timeout_key})"
        return SpawnResult(error=complaint, timed_out=True)
