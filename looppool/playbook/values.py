"""Converting a key's value to its declared type, or saying in plain words what was expected.

A value that holds a template can be converted only once it is rendered, which is to settle it.
"""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import FieldInfo, replace

from looppool.errors import TemplateError, suggest
from looppool.types.playbook import (
    UNITS,
    MetricKeys,
    Playbook,
    ProofKeys,
    Role,
    RoleKeys,
    SandboxKeys,
)
from looppool.types.source import KeyPath, Source

YES_OR_NO = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_ARGUMENT_LISTS = ("args", "agent")
"""An empty text is dropped from a rendered list, except from these, where it is an argument."""


@functools.cache
def fields_of(struct: type[msgspec.Struct]) -> dict[str, FieldInfo]:
    """A type's fields, by the key that users write."""
    return {field.encode_name: field for field in msgspec.structs.fields(struct)}


def convert(key: str, value: Any, annotation: Any) -> Any:
    """Convert a value, or raise `ValueError`. A number may stand for text, and text for a list."""
    if key == "sandbox" and isinstance(value, dict):
        return _sandbox_keys(value)
    read = _in_units(value, UNITS[key]) if key in UNITS else value
    as_bool = YES_OR_NO.get(read.lower(), read) if isinstance(read, str) else read
    as_list = read if isinstance(read, dict | list) else [_as_text(read)]
    for candidate in (read, _as_text(read), as_list, as_bool):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(candidate, annotation, strict=False)
    shown = repr(value) if len(repr(value)) < 60 else f"this {type(value).__name__}"
    raise ValueError(f"{key} cannot be {shown} ({_expected(annotation, value)})")


def _in_units(value: Any, parse: Callable[[object], float]) -> Any:
    return [*map(parse, value)] if isinstance(value, list) else parse(value)


def _sandbox_keys(written: dict[str, Any]) -> SandboxKeys:
    fields = fields_of(SandboxKeys)
    for key in written.keys() - fields.keys():
        raise ValueError(f"sandbox has no key {key!r} ({suggest(key, fields)})")
    given = {key: value for key, value in written.items() if value is not None}
    return SandboxKeys(**{k: convert(f"sandbox.{k}", v, fields[k].type) for k, v in given.items()})


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _expected(annotation: Any, value: Any) -> str:
    from msgspec import inspect

    def describe(info: inspect.Type) -> str:
        match info:
            case inspect.Metadata():
                return describe(info.type)
            case inspect.UnionType():
                kinds = [kind for kind in info.types if not isinstance(kind, inspect.NoneType)]
                return " or ".join(map(describe, kinds))
            case inspect.LiteralType():
                choices = ", ".join(map(str, info.values))
                return f"one of {choices}" if len(info.values) > 1 else choices
            case inspect.IntType() | inspect.FloatType():
                number = "a whole number" if isinstance(info, inspect.IntType) else "a number"
                if info.gt == 0:
                    return f"{number} above 0"
                return f"{number} from 0 up" if info.ge == 0 else number
            case inspect.CollectionType():
                return "a list of texts" if describe(info.item_type) == "text" else "a list"
            case inspect.DictType():
                return "a mapping to texts" if describe(info.value_type) == "text" else "a mapping"
            case inspect.StructType() if info.cls is SandboxKeys:
                return f"a mapping of {', '.join(fields_of(SandboxKeys))}"
            case inspect.StructType():
                shapes = (
                    f"{{{field.encode_name}: {describe(field.type)}}}" for field in info.fields
                )
                return " or ".join(shapes)
            case inspect.BoolType():
                return "true or false"
            case inspect.StrType():
                return "text"
        return "a value"

    info = inspect.type_info(annotation)
    inner = info.type if isinstance(info, inspect.Metadata) else info
    if isinstance(inner, inspect.LiteralType):
        return suggest(str(value), map(str, inner.values))
    return f"write {describe(info)}"


def settle(role: Role, source: Source, render: Callable[[Any], Any]) -> Role:
    """Render the settings of a role that are templates, and convert them to their types."""
    settings = _settled(RoleKeys, role.unrendered, source, ("roles", role.name), render)
    return replace(role, **settings) if settings else role


def settle_sandbox(playbook: Playbook, render: Callable[[Any], Any]) -> bool | SandboxKeys | None:
    """The value of `defaults.sandbox`."""
    written = {"sandbox": playbook.default_sandbox}
    return _settled(RoleKeys, written, playbook.source, ("defaults",), render).get("sandbox")


def settle_proof(role: Role, source: Source, render: Callable[[Any], Any]) -> ProofKeys:
    path = ("roles", role.name, "proof")
    return ProofKeys(**_settled(ProofKeys, role.proof_keys, source, path, render))


def settle_metric(role: Role, source: Source, render: Callable[[Any], Any]) -> MetricKeys:
    path = ("roles", role.name, "metric")
    return MetricKeys(**_settled(MetricKeys, role.metric_keys, source, path, render))


def _settled(
    struct: type[msgspec.Struct],
    keys: dict[str, Any],
    source: Source,
    path: KeyPath,
    render: Callable[[Any], Any],
) -> dict[str, Any]:
    settings = {}
    for key, written in keys.items():
        value = _spliced(render(written), keep_empty=key in _ARGUMENT_LISTS)
        try:
            if value is not None and value != "":
                settings[key] = convert(key, value, fields_of(struct)[key].type)
        except ValueError as error:
            raise TemplateError(f"{source.place((*path, key))}: {error}") from None
    return settings


def _spliced(value: Any, keep_empty: bool) -> Any:
    """Flatten a rendered list, since one template in it may give several entries, or none."""
    if isinstance(value, dict):
        return {key: _spliced(item, keep_empty) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    items = [part for item in value for part in (item if isinstance(item, list) else [item])]
    return [item for item in items if item is not None and (keep_empty or item != "")]
