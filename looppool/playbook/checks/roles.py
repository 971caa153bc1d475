"""Static checks of each role's own keys, and of the roles or the playbook that it names."""

import re
from collections.abc import Iterator

from looppool.errors import UsageError, suggest
from looppool.playbook import variables
from looppool.rules.budgets import max_iterations
from looppool.templates.renderer import is_template, texts_in
from looppool.types.extensions import Extensions
from looppool.types.playbook import AGENT_SETTINGS, Playbook, Role
from looppool.types.source import KeyProblem

_GUARDS = ("writes", "protect", "append_only")
_WRITING_RULE = re.compile(
    r"(?<![^\s,])(?:(?:Edit|MultiEdit|NotebookEdit|Write)(?:\(.{0,1000}?\))?|Bash(?:\(:?\*\))?"
    r"|Bash\((?:sh|bash|cp|mv|rm|tee|touch|patch|sed -i|git(?=[ :]\*)"
    r"|git (?:add|apply|checkout|commit|reset|restore))\b.{0,1000}?\))(?![^\s,])"
)
"""This matches a rule for an editing tool, for every command, or for a command that writes."""


def errors(playbook: Playbook, extensions: Extensions) -> Iterator[KeyProblem]:
    for role in playbook.roles.values():
        for key, text in _role_errors(playbook, role, extensions):
            yield ("roles", role.name, *key), text


def _role_errors(playbook: Playbook, role: Role, extensions: Extensions) -> Iterator[KeyProblem]:
    for marker in role.markers:
        if not marker.strip():
            yield ("markers", marker), "a marker cannot be empty (write one, such as [DONE])"
        elif marker != marker.strip() or "\n" in marker:
            yield ("markers", marker), f"marker {marker!r} could never match (trim it to one line)"
        elif marker in ("next", "on_failed", "on_exhausted"):
            yield ("markers", marker), f"{marker} is a key of the role (indent it less)"
    is_known = role.agent_name in extensions.agents or is_template(role.agent_name)
    if role.kind == "agent" and not is_known:
        way_out = suggest(role.agent_name, extensions.agents.keys() - {"command"})
        yield ("agent",), f"unknown agent {role.agent!r} ({way_out}; others come from plugins)"
    if role.agent == "command":
        yield ("agent",), "the command is missing (write `agent: {command: [program, …]}`)"
    if role.schema is not None and (mistake := _schema_mistake(role.schema)):
        path, why = mistake
        yield ("schema", *path), f"not a valid JSON Schema: {why} (mend it)"
    for key in _GUARDS:
        for glob in getattr(role, key) or ():
            if glob.startswith(("!", "/", "~", "../")):
                way_out = "write it from the project's folder, and with no !"
                yield (key,), f"{key} cannot hold {glob!r} ({way_out})"
    if role.parallel is not None:
        yield from ((("parallel",), text) for text in _member_errors(playbook, role))
    if child := playbook.children.get(role.playbook or ""):
        yield from _child_errors(role, child)


def _schema_mistake(schema: dict[str, object]) -> KeyProblem | None:
    from jsonschema import SchemaError
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        validator_for(schema, default=Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return tuple(error.absolute_path), error.message
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for path, target in texts_in(schema):
        if path[-1] == "$ref" and "//json-schema.org/" not in target:
            try:
                resolver.lookup(target)
            except Unresolvable:
                return path, f"{target!r} is not a part of this schema, and no file is fetched"
    return None


def _member_errors(playbook: Playbook, role: Role) -> Iterator[str]:
    names = role.parallel or ()
    if not names or len(set(names)) < len(names):
        yield "parallel needs roles, each named once (list them)"
    for name in names:
        if (member := playbook.roles.get(name)) is None:
            yield f"unknown role {name!r} ({suggest(name, playbook.roles)})"
        elif member.kind not in ("agent", "run"):
            yield f"{name!r} is a {member.kind} role (only agents and commands run in parallel)"
        elif member.permissions != "read" or "permissions" in member.unrendered:
            yield f"{name!r} may write, and parallel roles only read (give it permissions: read)"


def _child_errors(role: Role, child: Playbook) -> Iterator[KeyProblem]:
    if child.matrix or child.workspace:
        yield ("playbook",), f"{child.name} has a matrix or workspace (extend it, and null them)"
    for name, default in child.vars.items():
        if default is None and name not in (*role.vars, "task"):
            yield ("playbook",), f"{child.name} requires {name!r} (give it under this role's vars)"
    for name in role.vars.keys() - child.vars.keys():
        yield ("vars", name), f"{child.name} has no variable {name!r} ({suggest(name, child.vars)})"
    for name, value in role.vars.items():
        try:
            variables.resolve(child, {} if is_template(str(value)) else {name: value})
        except UsageError as error:
            yield ("vars", name), str(error).removeprefix("-e ")


def warnings(playbook: Playbook, extensions: Extensions) -> Iterator[KeyProblem]:
    for name, role in playbook.roles.items():
        path = ("roles", name)
        cap = playbook.budget.iterations
        is_capped = role.iterations and role.iterations > max_iterations(playbook.budget, role)
        # A proof's own limit is a backstop, which a small budget is free to come before.
        if is_capped and not role.proof:
            yield (*path, "iterations"), f"budget.iterations stops {name!r} at {cap} (raise it)"
        yield from _unguarded_child(playbook, role)
        yield from _writing_members(playbook, role)
        agent = extensions.agents.get(role.agent_name)
        if role.kind != "agent" or agent is None:
            continue
        who = f"the {role.agent_name} agent of {name!r}"
        for key in sorted((role.written & AGENT_SETTINGS) - agent.keys):
            yield (*path, key), f"{who} cannot use {key} (it is passed over)"
        for key, reports in (("cost", agent.reports_cost), ("tokens", agent.reports_tokens)):
            if getattr(playbook.budget, key) and not reports:
                gap = f"{who} reports no {key}, so budget.{key} cannot limit it"
                yield ("budget", key), f"{gap} (use iterations or time)"


def _unguarded_child(playbook: Playbook, role: Role) -> Iterator[KeyProblem]:
    """An inner playbook has its own `defaults`, so a limit in the outer ones does not reach it."""
    if child := playbook.children.get(role.playbook or ""):
        limits = [*_GUARDS, *({"pass_env", "settings"} - role.plugin_keys.keys())]
        for key in limits:
            value = playbook.defaults.get(key)
            is_empty_limit = key in ("writes", "pass_env") and value == []
            if (value or is_empty_limit) and key not in child.defaults:
                gap = f"defaults.{key} does not hold the roles of {child.name}"
                way_out = f"extend {child.name}, and give it that default too"
                yield ("roles", role.name, "playbook"), f"{gap} ({way_out})"


def _writing_members(playbook: Playbook, role: Role) -> Iterator[KeyProblem]:
    members = [playbook.roles[name] for name in role.parallel or () if name in playbook.roles]
    for member in members:
        for _, text in texts_in(member.unrendered.get("allow", member.allow)):
            if rule := _WRITING_RULE.search(text):
                gap = f"{rule[0]} lets {member.name!r} write, and parallel roles only read"
                yield ("roles", member.name, "allow"), f"{gap} (remove that rule)"
