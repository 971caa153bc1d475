"""Masking of secrets, in text and in anything that holds text."""

import json
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

MASK = "[secret]"
T = TypeVar("T")

_STRUCTURAL = frozenset(
    {"role", "kind", "lane", "passed", "verdict", "outcome", "route", "marker", "source", "denied"}
    | {"id", "path", "agent", "session", "session_id", "branch", "commit", "into", "folder", "cwd"}
)
"""Fields of looppool's own types that a replay depends on, and that hold no agent's text."""


class Masker:
    def __init__(self, secrets: Iterable[str | re.Pattern[str]] = ()) -> None:
        secrets = list(secrets)
        values = {secret for secret in secrets if isinstance(secret, str) and secret}
        as_in_json = {json.dumps(value, ensure_ascii=False)[1:-1] for value in values}
        self._values = sorted(values | as_in_json, key=len, reverse=True)
        self._patterns = [secret for secret in secrets if isinstance(secret, re.Pattern)]

    def text(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        for pattern in self._patterns:
            text = pattern.sub(MASK, text)
        return text

    def within(self, value: T) -> T:
        """A copy of a record, an event or plain data, with its texts masked."""
        masked: T = self._within(value)
        return masked

    def _within(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Struct):
            names = (name for name in value.__struct_fields__ if name not in _STRUCTURAL)
            return replace(value, **{name: self._within(getattr(value, name)) for name in names})
        if isinstance(value, dict):
            return {self._within(key): self._within(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._within, value))
        return value
