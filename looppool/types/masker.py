"""Masking of secrets, in text and in anything that holds text."""

import functools
import json
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

MASK = "[secret]"
T = TypeVar("T")

_STRUCTURAL = frozenset(
    {"role", "kind", "lane", "passed", "verdict", "outcome", "route", "marker", "denied"}
    | {"id", "path", "agent", "session", "session_id", "branch", "commit", "into", "folder", "cwd"}
    | {"cause", "snapshot", "tree", "removed", "action", "better"}
)
"""These fields are never masked: a replay depends on them, and they hold no agent's text."""
_SECRET_NAME = re.compile(
    r"(?:SECRETS?|TOKEN|PASSW(?:OR)?D|PASSPHRASE|CREDENTIALS?|(?:API|ACCESS|PRIVATE|SECRET)KEY"
    r"|(?<![A-Z])(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|WEBHOOK)|_PWD)(?![A-Z])"
)
_NAMES_SOMETHING_ELSE = (
    *("_FILE", "_PATH", "_DIR", "_SOCK", "_ID", "_NAME", "_USER", "_USERNAME", "_HOST", "_DOMAIN"),
    *("_TYPE", "_METHOD", "_MODE", "_PROVIDER", "_ENDPOINT", "_HELPER", "_PUBLIC_KEY"),
)


@functools.cache
def is_secret_name(name: str) -> bool:
    """True if an environment variable of this name probably holds a secret."""
    name = name.upper()
    is_other = name.endswith(_NAMES_SOMETHING_ELSE) or name.startswith("GIT_CONFIG_KEY_")
    return not is_other and bool(_SECRET_NAME.search(name))


class Masker:
    """Masks values and patterns. If a pattern has a group named `secret`, only that is masked."""

    def __init__(self, secrets: Iterable[str | re.Pattern[str]] = (), spared: str = "") -> None:
        self._values: dict[str, None] = {}
        self._patterns: list[re.Pattern[str]] = []
        self._spared = spared
        for secret in secrets:
            if isinstance(secret, str):
                self.add(secret)
            else:
                self._patterns.append(secret)

    def add(self, value: str) -> None:
        """Mask a value from now on, also as JSON spells it. Other threads may be masking."""
        if value and value not in self._values and value not in self._spared:
            spellings = {json.dumps(value, ensure_ascii=ascii)[1:-1] for ascii in (True, False)}
            values = {value, *spellings, *self._values}
            self._values = dict.fromkeys(sorted(values, key=len, reverse=True))

    def sparing(self, text: str) -> "Masker":
        """Return a masker that does not mask the secrets which occur in `text`."""
        return Masker([*self._values, *self._patterns], spared=text)

    def text(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        for pattern in self._patterns:
            text = pattern.sub(self._replacement, text)
        return text

    def _replacement(self, found: re.Match[str]) -> str:
        start, end = found.span("secret" if "secret" in found.re.groupindex else 0)
        if found.string[start:end] in self._spared:  # this also skips an empty match
            return found[0]
        return found.string[found.start() : start] + MASK + found.string[end : found.end()]

    def within(self, value: T) -> T:
        """Mask the strings in a record, event or plain data. With no secret, it is not copied."""
        whole = "\n".join(texts_of(value))
        masked: T = value if self.text(whole) == whole else self._within(value)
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


def texts_of(value: Any) -> list[str]:
    """List every string in a struct or in plain data, keys included."""
    texts = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, Struct):
            pending += filter(None, astuple(item))
        elif isinstance(item, dict):
            pending += (*item, *item.values())
        elif isinstance(item, (list, tuple)):
            pending += item
    return texts
