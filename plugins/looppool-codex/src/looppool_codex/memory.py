"""What is remembered of a thread between its turns. It is kept with the play, to outlast a resume.

A role with `session: fresh` never resumes a thread, so nothing is remembered for it.
"""

import json

from looppool import SpawnRequest
from looppool_codex.stream import Usage


class ThreadMemory:
    def __init__(self, request: SpawnRequest, thread: str | None) -> None:
        self._host = request.host
        self._thread = None if request.config["session"] == "fresh" else thread

    def has_instructions(self, instructions: str) -> bool:
        """True if these are the last instructions that the thread was given."""
        return self._load("md") == _encoded(instructions)

    def save_instructions(self, instructions: str) -> None:
        self._save("md", _encoded(instructions))

    def has_unanswered(self, prompt: str) -> bool:
        """True if the thread already holds this prompt, from a turn that met an outage."""
        return bool(prompt) and self._load("unanswered") == _encoded(prompt)

    def save_unanswered(self, prompt: str) -> None:
        """An empty prompt means that none is unanswered."""
        self._save("unanswered", _encoded(prompt))

    def charge(self, total: Usage) -> Usage:
        """Return the latest turn's share of the tokens, which codex counts for the whole thread."""
        before = Usage(*json.loads(self._load("json") or "[0, 0]"))
        self._save("json", json.dumps(total).encode())
        if total.tokens < before.tokens:  # codex has reset its count
            return total
        return Usage(*(now - then for now, then in zip(total, before, strict=True)))

    def _load(self, suffix: str) -> bytes | None:
        return self._host.load(f"codex/{self._thread}.{suffix}") if self._thread else None

    def _save(self, suffix: str, data: bytes) -> None:
        if self._thread:
            self._host.save(f"codex/{self._thread}.{suffix}", data)


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
