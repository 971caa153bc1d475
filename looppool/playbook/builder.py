"""Building a typed `Playbook` from a `Source`, key by key, so that all mistakes are found."""

from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from looppool.errors import suggest
from looppool.playbook.discovery import is_shipped
from looppool.playbook.extends import merge
from looppool.playbook.values import convert, fields_of
from looppool.templates.renderer import is_template, texts_in
from looppool.types.extensions import Extensions
from looppool.types.playbook import (
    KEYS_OF_KIND,
    KINDS,
    SETTINGS,
    TARGETS,
    Axis,
    AxisKeys,
    Branch,
    Budget,
    Command,
    Direction,
    Kind,
    MetricKeys,
    Playbook,
    PlaybookKeys,
    ProofKeys,
    Requirement,
    Role,
    RoleKeys,
    Route,
    SandboxKeys,
    Workspace,
)
from looppool.types.source import KeyPath, Problem, Source

ANYWHERE = Branch(to="{{ '' }}")
"""This replaces a route that could not be read, so that no role is reported as unreachable."""

_ROUTE_KEYS = ("start", "next", "pass", "fail", "on_exhausted", "on_failed", "on_conflict")
_SECTIONS: dict[str, type[msgspec.Struct]] = {
    "budget": Budget,
    "workspace": Workspace,
}


def build(source: Source, extensions: Extensions, problems: list[Problem]) -> Playbook:
    """Build a playbook. A key that cannot be read is left out, and reported in `problems`."""
    return _Builder(source, extensions, problems).playbook()


class _Builder:
    def __init__(self, source: Source, extensions: Extensions, problems: list[Problem]) -> None:
        self.source, self.extensions, self.problems = source, extensions, problems

    def playbook(self) -> Playbook:
        data, plugin_keys = self._split_plugin_keys(self.source.data, (), "playbook")
        fields = self._fields(PlaybookKeys, data, ())
        defaults = self._defaults(fields.get("defaults", {}))
        written = fields.pop("roles", {})
        if not written:
            self._complain(("roles",), "there are no roles (add one under `roles`)")
        roles = {name: self._role(name, keys, defaults) for name, keys in written.items()}
        children = {
            file: build(child, self.extensions, self.problems)
            for file, child in self.source.children.items()
        }
        if not self._is_plugin_key("sandbox", ("defaults",), "role"):
            fields["default_sandbox"] = defaults.get("sandbox")
        return Playbook(
            **fields, roles=roles, source=self.source, children=children, plugin_keys=plugin_keys
        )

    def _defaults(self, keys: dict[str, Any]) -> dict[str, Any]:
        """The valid defaults, as written. A mistake in one is reported here, not in every role."""
        path = ("defaults",)
        for_one_role = KINDS.keys() | ({"proof", "metric"} - self.extensions.keys.keys())
        for key in keys.keys() & for_one_role:
            self._complain((*path, key), f"{key} cannot be a default (put it in a role)")
        own, plugin_keys = self._split_plugin_keys(keys, path, "role", partial=True)
        sound = self._fields(RoleKeys, own, path, late=SETTINGS)
        names = {key for key, field in fields_of(RoleKeys).items() if field.name in sound}
        return {key: keys[key] for key in (names - KINDS.keys()) | plugin_keys.keys()}

    def _role(self, name: str, keys: Any, defaults: dict[str, Any]) -> Role:
        path = ("roles", name)
        if name in TARGETS:
            self._complain(path, f"a role cannot be named {name!r}, as a target is (rename it)")
        if not isinstance(keys, dict):
            self._complain(path, f"role {name!r} is not a mapping (give it `prompt: …`)")
            return Role(name=name, kind="agent", next=(ANYWHERE,))
        kind = self._kind(name, keys)
        takes = KEYS_OF_KIND[kind] | KINDS.keys()
        out_of_place = fields_of(RoleKeys).keys() - takes - self.extensions.keys.keys()
        for key in keys.keys() & out_of_place:
            if keys[key] is not None:
                how = "by markers and next" if kind == "agent" else "by pass and fail"
                way_out = f"it routes {how}" if key in (*_ROUTE_KEYS, "markers") else "remove it"
                self._complain((*path, key), f"{kind} role {name!r} cannot take {key} ({way_out})")
        inherited = {
            key: value
            for key, value in defaults.items()
            if key in takes or key in self.extensions.keys
        }
        own, plugin_keys = self._split_plugin_keys(merge(inherited, keys), path, "role")
        fields = self._fields(RoleKeys, own, path, late=SETTINGS)
        unrendered = {k: fields.pop(k) for k in SETTINGS if _has_template(own.get(k))}
        if "agent" in unrendered:  # The checks need to know whether it is a command or a name.
            is_command = isinstance(unrendered["agent"], dict)
            fields["agent"] = Command(("",)) if is_command else str(unrendered["agent"])
        if isinstance(own.get("proof"), dict):
            fields["proof_keys"] = own["proof"]
        if fields.get("metric"):
            metric = own["metric"]
            fields["metric_keys"] = metric if isinstance(metric, dict) else {"better": metric}
        return Role(
            name=name,
            kind=kind,
            written=frozenset(key for key, value in own.items() if value is not None),
            unrendered=unrendered,
            plugin_keys=plugin_keys,
            **fields,
        )

    def _kind(self, name: str, keys: dict[str, Any]) -> Kind:
        given = [key for key in keys if key in KINDS and keys[key] is not None]
        if not given:
            way_out = f"give it one of {', '.join(KINDS)}"
            self._complain(("roles", name), f"role {name!r} has no kind ({way_out})")
        elif len(given) > 1:
            complaint = f"role {name!r} has both {given[0]} and {given[1]} (keep one)"
            self._complain(("roles", name, given[1]), complaint)
        return KINDS[given[0]] if given else "agent"

    def _fields(
        self, struct: type[msgspec.Struct], data: Any, path: KeyPath, late: Collection[str] = ()
    ) -> dict[str, Any]:
        """The arguments for `struct`. Keys in `late` that hold a template are left as written."""
        if not isinstance(data, dict):
            self._complain(path, f"{path[-1]} is not a mapping (indent its keys under it)")
            return {}
        fields = fields_of(struct)
        values = {}
        for key, value in data.items():
            if key not in fields:
                advice = _where_it_belongs(key, struct) or suggest(key, fields)
                self._complain((*path, key), f"unknown key {key!r} ({advice})")
            elif key in late and _has_template(value):
                values[key] = value
            elif value is not None:
                try:
                    values[fields[key].name] = self._value(key, value, fields[key].type, path)
                except ValueError as error:
                    self._complain((*path, key), str(error))
        return values

    def _value(self, key: str, value: Any, annotation: Any, path: KeyPath) -> Any:
        path = (*path, key)
        if key in _ROUTE_KEYS:
            return self._route(value, path)
        if key in _SECTIONS:
            return _SECTIONS[key](**self._fields(_SECTIONS[key], value, path))
        if key == "markers":
            routes = convert(key, value, dict[str, Any])
            return {marker: self._route(route, (*path, marker)) for marker, route in routes.items()}
        if key == "let":
            return self._let(convert(key, value, dict[str, Any]), path)
        if key == "proof" and isinstance(value, dict):
            self._fields(ProofKeys, value, path, late=fields_of(ProofKeys))
            return True
        if key == "proof":
            return convert(key, value, bool)
        if key == "metric":  # the role keeps the keys as they are written, to render them later
            if isinstance(value, dict):
                self._fields(MetricKeys, value, path, late=fields_of(MetricKeys))
            elif not _has_template(value):
                convert(key, value, Direction)
            return MetricKeys()
        if key == "require":
            return tuple(self._requirements(value, path))
        if key == "matrix":
            axes = convert(key, value, dict[str, Any]).items()
            return {name: self._axis(axis, (*path, name)) for name, axis in axes}
        return convert(key, value, annotation)

    def _axis(self, written: Any, path: KeyPath) -> list[Any] | Axis:
        if not isinstance(written, dict):
            values: list[Any] = convert(f"matrix.{path[-1]}", written, list[Any] | AxisKeys)
            return values
        own = {key: value for key, value in written.items() if key in fields_of(AxisKeys)}
        others = {k: value for k, value in written.items() if k not in own and value is not None}
        return Axis(**self._fields(AxisKeys, own, path), plugin_keys=others)

    def _let(self, written: dict[str, Any], path: KeyPath) -> dict[str, str]:
        for name, value in written.items():
            if isinstance(value, dict | list):
                self._complain((*path, name), f"let.{name} is not an expression (quote it)")
        return {name: str(value) for name, value in written.items() if value is not None}

    def _requirements(self, value: Any, path: KeyPath) -> Iterator[Requirement]:
        for at, entry in _entries(value, path).items():
            fields = self._fields(Requirement, entry, at) if isinstance(entry, dict) else {}
            if "that" in fields:
                yield Requirement(**fields)
            else:
                self._complain(at, "this requirement has no condition (write `that: EXPRESSION`)")
                yield Requirement(that="true")  # The later entries keep their numbers and lines.

    def _route(self, value: Any, path: KeyPath) -> Route:
        entries = _entries(value, path) or {path: None}
        route = tuple(self._branch(entry, at) for at, entry in entries.items())
        for at, branch in zip(entries, route, strict=True):
            is_last = at == next(reversed(entries))
            if is_last and branch.when is not None:
                way_out = "make the route a list that ends with a plain target"
                self._complain(at, f"the last entry of a route has a `when` ({way_out})")
            elif not is_last and branch.when is None and branch is not ANYWHERE:
                self._complain(at, "the entries after this one are never taken (give it a `when`)")
        return route

    def _branch(self, entry: Any, path: KeyPath) -> Branch:
        if isinstance(entry, str | int):
            return Branch(to=str(entry))
        fields = self._fields(Branch, entry, path) if isinstance(entry, dict) else {}
        if "to" in fields:
            return Branch(**fields)
        self._complain(path, "this route has no target (write a role's name, or add `to: …`)")
        return ANYWHERE

    def _split_plugin_keys(
        self, data: dict[str, Any], path: KeyPath, level: str, partial: bool = False
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Separate our keys from the plugins', and check the plugins' unless they are `partial`."""
        theirs = {k: value for k, value in data.items() if self._is_plugin_key(k, path, level)}
        for key, value in theirs.items():
            if value is not None and not partial:
                annotation = getattr(self.extensions.keys[key], level)
                self._check_plugin_key(value, annotation, (*path, key))
        own = {key: value for key, value in data.items() if key not in theirs}
        return own, {key: value for key, value in theirs.items() if value is not None}

    def _is_plugin_key(self, key: str, path: KeyPath, level: str) -> bool:
        """A plugin may have one of the `YIELDING_KEYS`, but a shipped playbook means ours."""
        is_offered = getattr(self.extensions.keys.get(key), level, None) is not None
        return is_offered and not is_shipped(self.source, (*path, key))

    def _check_plugin_key(self, value: Any, annotation: Any, path: KeyPath) -> None:
        from msgspec import inspect

        fields = getattr(inspect.type_info(annotation), "fields", None)
        if fields is not None and isinstance(value, dict):
            known = [field.encode_name for field in fields]
            for key in value.keys() - known:
                self._complain((*path, key), f"unknown key {key!r} ({suggest(key, known)})")
        try:
            msgspec.convert(value, annotation)
        except msgspec.ValidationError as error:
            what, _, where = str(error).partition(" - at `$.")
            inner = where.rstrip("`").replace("[", ".").replace("]", "").split(".")
            name = ".".join(part for part in (str(path[-1]), *inner) if part)
            kind = {field.encode_name: field.type for field in fields or ()}.get(".".join(inner))
            way_out = "see the plugin's README"
            if isinstance(kind, inspect.LiteralType):
                way_out = f"choose from {', '.join(map(str, kind.values))}"
            self._complain((*path, *inner), f"{name}: {what} ({way_out})")

    def _complain(self, path: KeyPath, text: str) -> None:
        self.problems.append(Problem(self.source.place(path), text))


def _entries(value: Any, path: KeyPath) -> dict[KeyPath, Any]:
    """The entries of a list, by their paths. Any other value stands for a list of one."""
    if isinstance(value, list):
        return {(*path, index): entry for index, entry in enumerate(value)}
    return {path: value}


def _has_template(value: Any) -> bool:
    return any(is_template(text) for _, text in texts_in(value))


def _where_it_belongs(key: str, struct: type) -> str | None:
    if struct is PlaybookKeys and key in SETTINGS:
        return "put it under defaults, or in a role"
    if struct is RoleKeys and key in fields_of(SandboxKeys):
        return "put it under sandbox"
    return None
