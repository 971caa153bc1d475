"""Telling a test of a playbook from the YAML of other tools, even when it has a mistake."""

import difflib
import re
from pathlib import Path

from looppool.system.files import decode

_KEYS = ("playbook", "cases")
_TOP_LEVEL_KEY = re.compile(r"""^["']?(\w+)["']?\s*:""", re.M)
_READ_BYTES = 2**20


def is_suite(file: Path) -> bool:
    """It has both of our top-level keys; or one, and a near miss or a case's own keys."""
    try:
        with file.open("rb") as stream:
            text = decode(stream.read(_READ_BYTES)).replace("\r", "\n")
    except OSError:
        return False
    if not any(key in text for key in _KEYS):
        return False
    keys = _top_level_keys(text)
    if not keys.intersection(_KEYS):
        return False
    is_near = all(difflib.get_close_matches(key, keys, cutoff=0.8) for key in _KEYS)
    return is_near or all(re.search(rf"\b{key}:", text) for key in ("replies", "expect"))


def _top_level_keys(text: str) -> set[str]:
    if keys := set(_TOP_LEVEL_KEY.findall(text)):
        return keys
    from looppool.playbook.yaml import parse_yaml
    from looppool.types.source import PlaybookError

    try:  # it may be indented, or JSON
        data = parse_yaml(text, "", []).data
    except PlaybookError:
        return set()
    return set(data) if isinstance(data, dict) else set()
