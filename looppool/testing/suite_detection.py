"""Telling a playbook's test file from the other YAML files that pytest comes across."""

import difflib
import re
from pathlib import Path

from looppool.playbook.yaml import parse_yaml
from looppool.system.files import decode
from looppool.types.limits import MIB
from looppool.types.source import PlaybookError

_KEYS = ("playbook", "cases")
_TOP_LEVEL_KEY = re.compile(r"""^["']?(\w+)["']?\s*:""", re.M)
_READ_BYTES = MIB


def is_suite(file: Path) -> bool:
    """True if a file has `playbook` and `cases`, or one of them and a typo or a case's keys."""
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
    has_both_or_a_typo = all(difflib.get_close_matches(key, keys, cutoff=0.8) for key in _KEYS)
    has_keys_of_a_case = all(re.search(rf"\b{key}:", text) for key in ("replies", "expect"))
    return has_both_or_a_typo or has_keys_of_a_case


def _top_level_keys(text: str) -> set[str]:
    if keys := set(_TOP_LEVEL_KEY.findall(text)):
        return keys
    try:  # it may be indented, or JSON
        data = parse_yaml(text, "", []).data
    except PlaybookError:
        return set()
    return set(data) if isinstance(data, dict) else set()
