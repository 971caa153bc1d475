"""What a child playbook does not inherit, so that one written for the first release still works.

The shipped playbooks have gained keys and roles since then. Each is left out where the child has
changed something that it relies on. `docs/reference.md` tells users the same.
"""

import copy
from contextlib import suppress
from typing import Any

from looppool.playbook.discovery import is_shipped
from looppool.playbook.yaml import mapping
from looppool.templates.renderer import texts_in
from looppool.types.playbook import KINDS
from looppool.types.source import Problem, Source, pointer

_MAY_NEED_TOOLS = frozenset(
    {"prompt", "template", "system_prompt", "append_system_prompt"}
    | {"agent", "args", "tools", "permissions", "allow"}
)
"""A role that is given one of these keys may have other work, or another agent, than it had."""


def inherited(base: Source, over: Source) -> Any:
    """A copy of the data of `base`, less what `over` is not to inherit."""
    data = copy.deepcopy(base.data)
    _drop_reply_checks(data, base, over)
    _drop_unforeseen_proof(data, base, over)
    _drop_commands(data, base, over)
    _drop_tools(data, base, over)
    _drop_read_permissions(data, base, over)
    _drop_sources(data, over)
    _drop_train(data, base, over)
    return data


def drop_orphans(data: Any, base: Source, over: Source) -> list[Problem]:
    """Take out of the merged data what has lost the role or the route that it belongs to."""
    problems = _drop_orphaned_proof(data, base, over)
    _drop_orphaned_route(data, base, over)
    _drop_orphaned_questions(data, base, over)
    return problems


def _drop_reply_checks(data: Any, base: Source, over: Source) -> None:
    """A shipped role whose `next` is replaced loses its `let` and `require`.

    In the first release those checks were entries of `next`, so replacing it took them away.
    """
    for name, role in mapping(data.get("roles")).items():
        if pointer(("roles", name, "next")) in over.places:
            for key in mapping(role).keys() & {"let", "require"}:
                if is_shipped(base, ("roles", name, key)):
                    del role[key]


def _drop_tools(data: Any, base: Source, over: Source) -> None:
    """A shipped role with a short list of tools loses it, and the `args` that turn off MCP servers.

    In the first release it had every tool, which the child's own prompt or rules may rely on.
    """
    for name, role in mapping(data.get("roles")).items():
        given = {*mapping(over.data.get("defaults")), *mapping(_roles(over).get(name))}
        is_narrow = mapping(role).get("tools") and is_shipped(base, ("roles", name, "tools"))
        if is_narrow and given & _MAY_NEED_TOOLS:
            del role["tools"]
            role.pop("args", None)


def _drop_read_permissions(data: Any, base: Source, over: Source) -> None:
    """`defaults.permissions` reaches a shipped role that only reads, as before that was written.

    The members of a `parallel` role keep theirs, since they may not write.
    """
    if "permissions" not in mapping(over.data.get("defaults")):
        return
    roles = mapping(data.get("roles"))
    members = _words([mapping(role).get("parallel") for role in roles.values()])
    for name in roles.keys() - members:
        is_reader = mapping(roles[name]).get("permissions") == "read"
        if is_reader and is_shipped(base, ("roles", name, "permissions")):
            del roles[name]["permissions"]


def _roles(source: Source) -> dict[str, Any]:
    return mapping(source.data.get("roles"))


def _drop_unforeseen_proof(data: Any, base: Source, over: Source) -> None:
    """Keep the meaning of a child that was written before its shipped parent had a proof.

    It may have a role of its own by the name of the new one, or let the command fail and complete.
    """
    roles = mapping(data.get("roles"))
    for name, role in _roles(over).items():
        gains_proof = "proof" in mapping(roles.get(name)) and "proof" not in mapping(role)
        if not (gains_proof and is_shipped(base, ("roles", name, "proof"))):
            continue
        is_own = name in _words(over.data) and name not in _words(base.data)
        if is_own and KINDS.keys() & mapping(role):
            del roles[name]
        elif "complete" in _targets(mapping(role).get("fail")):
            del roles[name]["proof"]


def _drop_commands(data: Any, base: Source, over: Source) -> None:
    """A role that is given `allow` inherits no `commands`.

    In the first release those commands were entries of `allow`, so replacing it took them away.
    """
    defaults, own_defaults = mapping(data.get("defaults")), mapping(over.data.get("defaults"))
    if "allow" in own_defaults:
        defaults.pop("commands", None)
    for name, keys in _roles(over).items():
        role = mapping(mapping(data.get("roles")).get(name))
        is_set_by_flag = not base.place(("roles", name, "commands")).line
        if "allow" in mapping(keys) and not ("commands" in role and is_set_by_flag):
            role.pop("commands", None)
            if "commands" in defaults and "commands" not in own_defaults:
                role["commands"] = None


def _drop_sources(data: Any, over: Source) -> None:
    """A name of the matrix that is given a source inherits no other, and no `tasks`."""
    for name, axis in mapping(over.data.get("matrix")).items():
        keys = {key for key, value in mapping(axis).items() if value is not None}
        if keys - {"tasks", "checklist"} and name in (matrix := mapping(data.get("matrix"))):
            matrix[name] = {k: value for k, value in mapping(matrix[name]).items() if k in keys}


def _drop_train(data: Any, base: Source, over: Source) -> None:
    """A child with a `verify` of its own inherits no shipped `train`.

    In the first release no two ran at once, so that command may hold a port or a database.
    """
    if "verify" in mapping(over.data.get("workspace")) and is_shipped(base, ("workspace", "train")):
        mapping(data.get("workspace")).pop("train", None)


def _drop_orphaned_proof(data: Any, base: Source, over: Source) -> list[Problem]:
    """An inherited proof role goes with the role that it fails to."""
    roles = mapping(data.get("roles"))
    for name, role in roles.items():
        if not mapping(role).get("proof") or pointer(("roles", name, "fail")) in over.places:
            continue
        targets = _targets(role.get("fail"))
        if gone := next((to for to in targets if to in _roles(base) and to not in roles), None):
            del roles[name]
            way_out = f"to keep it, give roles.{name}.fail; else set roles.{name} to null"
            text = f"the proof role {name!r} fails to {gone!r}, and is dropped with it ({way_out})"
            return [Problem(over.place(("roles", gone)), text, warning=True)]
    return []


def _drop_orphaned_route(data: Any, base: Source, over: Source) -> None:
    """A shipped `on_conflict` goes with its role, which a released child may have removed."""
    path = ("workspace", "on_conflict")
    if is_shipped(base, path) and pointer(path) not in over.places:
        with suppress(LookupError, TypeError):  # the builder reports what has another shape
            if data["workspace"]["on_conflict"] not in data["roles"]:
                del data["workspace"]["on_conflict"]


def _drop_orphaned_questions(data: Any, base: Source, over: Source) -> None:
    """A shipped `ask` role goes with the last route to it, which a released child may replace."""
    roles = mapping(data.get("roles"))
    for name in roles.keys() - _roles(over).keys():
        is_question = "ask" in mapping(roles[name]) and is_shipped(base, ("roles", name, "ask"))
        if is_question and name in _words(base.data) and name not in _words(data):
            del roles[name]


def _words(data: Any) -> list[str]:
    """All the texts that are values in some data. A role that a route names is among them."""
    return [text for _, text in texts_in(data)]


def _targets(route: Any) -> list[str]:
    entries = route if isinstance(route, list) else [route]
    return [str(mapping(entry).get("to", entry)) for entry in entries]
