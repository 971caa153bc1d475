"""Laying one playbook over another, for `extends`, `--set` and `defaults`."""

import copy
import os
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from looppool.errors import UsageError
from looppool.playbook.discovery import is_shipped
from looppool.playbook.yaml import parse_yaml
from looppool.templates.renderer import texts_in
from looppool.types.playbook import KEYS_OF_KIND, KINDS
from looppool.types.source import KeyPath, Place, Problem, Source, pointer


def overlay(base: Source, over: Source, problems: list[Problem]) -> Source:
    inherited = _without_unforeseen_proof(_inherited(base, over), base, over)
    _drop_inherited_commands(inherited, base, over)
    _drop_inherited_sources(inherited, over)
    _drop_inherited_train(inherited, base, over)
    data = merge(inherited, over.data)
    problems += _drop_orphaned_proof(data, base, over)
    _drop_orphaned_route(data, base, over)
    _drop_orphaned_questions(data, base, over)
    return replace(base, data=data, places=base.places | over.places)


def _without_unforeseen_proof(data: Any, base: Source, over: Source) -> Any:
    """Keep the meaning of a child that was written before its shipped parent had a proof.

    It may have a role of its own by the name of the new one, or let the command fail and complete.
    """
    roles = mapping(data.get("roles"))
    for name, role in mapping(over.data.get("roles")).items():
        has_proof = "proof" in mapping(roles.get(name)) and is_shipped(
            base, ("roles", name, "proof")
        )
        if not has_proof or "proof" in mapping(role):
            continue
        is_own = name in _words(over.data) and name not in _words(base.data)
        if is_own and KINDS.keys() & mapping(role):
            del roles[name]
        elif "complete" in _targets(mapping(role).get("fail")):
            del roles[name]["proof"]
    return data


def _words(data: Any) -> list[str]:
    """All the texts that are values in some data. A role that a route names is among them."""
    return [text for _, text in texts_in(data)]


def _drop_inherited_commands(data: Any, base: Source, over: Source) -> None:
    """A role that is given `allow` inherits no `commands`.

    In the first release those commands were entries of `allow`, so replacing it took them away.
    """
    defaults, own_defaults = mapping(data.get("defaults")), mapping(over.data.get("defaults"))
    if "allow" in own_defaults:
        defaults.pop("commands", None)
    for name, keys in mapping(over.data.get("roles")).items():
        role = mapping(mapping(data.get("roles")).get(name))
        is_set_by_flag = not base.place(("roles", name, "commands")).line
        if "allow" in mapping(keys) and not ("commands" in role and is_set_by_flag):
            role.pop("commands", None)
            if "commands" in defaults and "commands" not in own_defaults:
                role["commands"] = None


def _drop_inherited_sources(data: Any, over: Source) -> None:
    """A name of the matrix that is given a source inherits no other, and no `tasks`."""
    for name, axis in mapping(over.data.get("matrix")).items():
        keys = {key for key, value in mapping(axis).items() if value is not None}
        if keys - {"tasks", "checklist"} and name in (matrix := mapping(data.get("matrix"))):
            matrix[name] = {k: value for k, value in mapping(matrix[name]).items() if k in keys}


def _drop_inherited_train(data: Any, base: Source, over: Source) -> None:
    """A child with a `verify` of its own inherits no shipped `train`.

    In the first release no two ran at once, so that command may hold a port or a database.
    """
    if "verify" in mapping(over.data.get("workspace")) and is_shipped(base, ("workspace", "train")):
        mapping(data.get("workspace")).pop("train", None)


def _drop_orphaned_questions(data: Any, base: Source, over: Source) -> None:
    """A shipped `ask` role goes with the last route to it, which a released child may replace."""
    roles = mapping(data.get("roles"))
    for name in roles.keys() - mapping(over.data.get("roles")).keys():
        is_question = "ask" in mapping(roles[name]) and is_shipped(base, ("roles", name, "ask"))
        if is_question and name in _words(base.data) and name not in _words(data):
            del roles[name]


def _targets(route: Any) -> list[str]:
    entries = route if isinstance(route, list) else [route]
    return [str(mapping(entry).get("to", entry)) for entry in entries]


def _drop_orphaned_route(data: Any, base: Source, over: Source) -> None:
    """A shipped `on_conflict` goes with its role, which a released child may have removed."""
    path = ("workspace", "on_conflict")
    if is_shipped(base, path) and pointer(path) not in over.places:
        with suppress(LookupError, TypeError):  # the builder reports what has another shape
            if data["workspace"]["on_conflict"] not in data["roles"]:
                del data["workspace"]["on_conflict"]


def _drop_orphaned_proof(data: Any, base: Source, over: Source) -> list[Problem]:
    """An inherited proof role goes with the role that it fails to."""
    roles, inherited = (mapping(d.get("roles")) for d in (data, base.data))
    for name, role in roles.items():
        if not mapping(role).get("proof") or pointer(("roles", name, "fail")) in over.places:
            continue
        targets = _targets(role.get("fail"))
        if gone := next((to for to in targets if to in inherited and to not in roles), None):
            del roles[name]
            way_out = f"to keep it, give roles.{name}.fail; else set roles.{name} to null"
            text = f"the proof role {name!r} fails to {gone!r}, and is dropped with it ({way_out})"
            return [Problem(over.place(("roles", gone)), text, warning=True)]
    return []


def mapping(value: Any) -> dict[str, Any]:
    """A value that should be a mapping, or else an empty one. The builder reports the mistake."""
    return value if isinstance(value, dict) else {}


def _inherited(base: Source, over: Source) -> Any:
    """The data of `base`, less the `let` and `require` of a shipped role whose `next` is replaced.

    In the first release those checks were entries of `next`, so replacing it took them away.
    """
    data = copy.deepcopy(base.data)
    for name, role in data["roles"].items() if isinstance(data.get("roles"), dict) else ():
        if isinstance(role, dict) and pointer(("roles", name, "next")) in over.places:
            for key in role.keys() & {"let", "require"}:
                if is_shipped(base, ("roles", name, key)):
                    del role[key]
    return data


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
