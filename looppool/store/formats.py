"""Reading a record or a manifest that another release has stored."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from looppool.errors import StorageError
from looppool.types.runs import FORMAT

Fields = dict[str, Any]

_CAUSES_IN_WORDS = {
    "exhausted": (
        r"(?:used all (?P<cap>\d+) of its iterations)? \(to go on, resume with "
        r"(?:--set|a higher) (?P<cause>.+?)(?:=…)?\)$"
    ),
    "failed": r"^(?P<cause>workspace\.(?:setup|verify)) failed, ",
    "paused": r"\n\(answer with `looppool resume --approve` or `--reject`\)$",
}


def _add_cause(fields: Fields) -> Fields:
    """Format 1 told the cause of an ending only in the words of its reason."""
    if not (ending := fields.get("ending")):
        return fields
    pattern = _CAUSES_IN_WORDS.get(ending["outcome"])
    if pattern and (found := re.search(pattern, ending["reason"])):
        parts = found.groupdict()
        ending |= {"cause": parts.get("cause", "question"), "cap": int(parts.get("cap") or 0)}
    return fields


_UPGRADES: dict[int, Callable[[Fields], Fields]] = {1: _add_cause}
"""How to turn a record or a manifest of an older format into one of the next.

A format is not listed if the next one only added records and fields.
"""


def upgraded(fields: Fields) -> Fields:
    """A record or a manifest in today's format. Raises `ValueError` if it has no known format."""
    if fields["v"] < 1:
        raise ValueError(f"there is no format {fields['v']}")
    for version in range(fields["v"], FORMAT):
        if upgrade := _UPGRADES.get(version):
            fields = upgrade(fields)
    return fields | {"v": FORMAT}


def refuse_newer(version: int, where: Path) -> None:
    if version > FORMAT:
        raise StorageError(
            f"{where} is in format {version}, and this looppool reads up to {FORMAT} "
            "(upgrade looppool-runner)"
        )
