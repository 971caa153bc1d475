"""Laying one playbook over another, for `extends`, `--set` and `defaults`."""

import os
from typing import Any

from msgspec.structs import replace

from looppool.errors import UsageError
from looppool.playbook.compatibility import drop_orphans, inherited
from looppool.playbook.yaml import parse_yaml
from looppool.types.playbook import KEYS_OF_KIND, KINDS
from looppool.types.source import KeyPath, Place, Problem, Source, pointer


def overlay(base: Source, over: Source, problems: list[Problem]) -> Source:
    data = merge(inherited(base, over), over.data)
    problems += drop_orphans(data, base, over)
    return replace(base, data=data, places=base.places | over.places)


def merge(base: Any, over: Any, path: KeyPath = ()) -> Any:
    """Mappings merge, null removes a key, and anything else replaces."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    if path[-1:] == ("require",) and "that" in over:  # One requirement stands for a list of one.
        return over
    is_role = len(path) == 2 and path[0] == "roles"
    merged = _without_old_kind(base, over) if is_role else dict(base)
    for key, value in over.items():
        # A null is kept in `vars`, where it makes a variable required, and directly in a role,
        # where it must still remove that key from `defaults`. In `env`, it spares another null.
        is_there = merged.get(key) is not None if path[-1:] == ("env",) else key in merged
        if value is None and is_there and path != ("vars",) and not is_role:
            del merged[key]
        else:
            merged[key] = merge(merged.get(key), value, (*path, key))
    return merged


def _without_old_kind(role: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """A new kind key replaces the inherited one, and the keys that only that kind could take."""
    new = [KINDS[key] for key in over if key in KINDS and over[key] is not None]
    if not new:
        return dict(role)
    stale = set(KINDS).union(*KEYS_OF_KIND.values()) - KEYS_OF_KIND[new[0]]
    return {key: value for key, value in role.items() if key not in stale}


def parse_setting(setting: str, folder: str, problems: list[Problem]) -> Source:
    """Read `--set KEY.PATH=YAML` as a small playbook, whose paths are relative to `folder`."""
    name, equals, text = setting.partition("=")
    keys = tuple(name.strip().split("."))
    if not equals or not all(keys):
        raise UsageError(f"--set {setting}: expected KEY.PATH=YAML (such as budget.cost=5)")
    file = os.path.join(folder, f"--set {name.replace(os.sep, ' ')}")
    data = parse_yaml(text, file, problems)
    places = {pointer(keys) + inner: Place(file) for inner in ("", *data.places)}
    for key in reversed(keys):
        data.data = {key: data.data}
    return Source(file=file, data=data.data, places=places)
