"""The JSON Schema of playbooks, for editors.

It is made from the types that the loader uses, and widened to the ways in which people may write
them. One file cannot show what `extends` and `defaults` will add, so hardly a key is required and
any may be null. What depends on several keys at once is left to `looppool check`.
"""

from typing import Any

import msgspec
from msgspec import inspect

from looppool.playbook.values import YES_OR_NO, fields_of
from looppool.types.extensions import Extensions
from looppool.types.playbook import (
    KINDS,
    SETTINGS,
    TARGETS,
    AxisKeys,
    Branch,
    MetricKeys,
    PlaybookKeys,
    ProofKeys,
    Requirement,
    RoleKeys,
    SandboxKeys,
)

Schema = dict[str, Any]

_NULL = {"type": "null"}
_TEXT = {"type": ["string", "number", "boolean"]}
_TEMPLATE = {"type": "string", "pattern": r"\{[{%#]"}
_NUMERAL = {"type": "string", "pattern": r"^\s*[-+$]?\s*[0-9.]"}
"""This accepts a number that is written in quotes, or with a unit."""


def json_schema(extensions: Extensions) -> Schema:
    plugin_keys, definitions = _plugin_keys(extensions)
    role = _mapping(RoleKeys, plugin_keys["role"])
    playbook = _mapping(PlaybookKeys, plugin_keys["playbook"])
    playbook["properties"]["roles"] |= {"additionalProperties": _either(_ref("role"), _NULL)}
    playbook["properties"]["defaults"] |= {
        "properties": {k: v for k, v in role["properties"].items() if k not in KINDS},
        "additionalProperties": False,
    }
    sources: Schema = {key: {} for key in extensions.task_sources}
    axis = _either({"type": "array"}, _TEXT, _mapping(AxisKeys, sources), _NULL)
    playbook["properties"]["matrix"] |= {"additionalProperties": axis}
    listed = _either(_TEXT, {"allOf": [_ref("branch")], "required": ["to"]})
    route = _either(_TEXT, _ref("branch"), {"type": "array", "items": listed, "minItems": 1})
    definitions |= {
        "role": role,
        "branch": _mapping(Branch),
        "route": {"examples": list(TARGETS), **route},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "looppool playbook",
        **playbook,
        "definitions": definitions,
    }


def description_of(field: msgspec.structs.FieldInfo) -> str:
    info = inspect.type_info(field.type)
    assert isinstance(info, inspect.Metadata) and info.extra_json_schema, "every key is described"
    return str(info.extra_json_schema["description"])


def _mapping(struct: type[msgspec.Struct], more: Schema | None = None) -> Schema:
    properties = {}
    for key, field in fields_of(struct).items():
        forms = [_written(inspect.type_info(field.type))]
        if _may_be_template(struct, key):
            forms.append(_TEMPLATE)
        properties[key] = {"description": description_of(field), **_either(*forms, _NULL)}
        if isinstance(field.default, str | int | float) and field.default != "":
            properties[key]["default"] = field.default
    return {
        "description": struct.__doc__,
        "type": "object",
        "properties": properties | (more or {}),
        "additionalProperties": False,
    }


def _may_be_template(struct: type[msgspec.Struct], key: str) -> bool:
    if struct is RoleKeys:
        return key in SETTINGS or key == "metric"
    return struct in (MetricKeys, ProofKeys, SandboxKeys)


def _written(info: inspect.Type) -> Schema:
    """The schema of every way of writing a value that the loader converts to this type."""
    match info:
        case inspect.Metadata():
            return _written(info.type)
        case inspect.UnionType():
            return _either(*map(_written, info.types))
        case inspect.CollectionType(item_type=inspect.StructType(cls=cls)) if cls is Branch:
            return _ref("route")
        case inspect.CollectionType(item_type=inspect.StructType(cls=cls)) if cls is Requirement:
            listed = _mapping(cls) | {"required": ["that"]}
            return _either({"type": "array", "items": listed}, _mapping(cls))
        case inspect.CollectionType():
            least = {"minItems": info.min_length} if info.min_length else {}
            item = _written(info.item_type)
            return _either({"type": "array", "items": item, **least}, item or _TEXT)
        case inspect.DictType(value_type=inspect.AnyType()):
            return {"type": "object"}
        case inspect.DictType():
            values = _either(_written(info.value_type), _NULL)
            return {"type": "object", "additionalProperties": values}
        case inspect.StructType():
            return _mapping(info.cls)
        case inspect.LiteralType():
            return {"enum": list(info.values)}
        case inspect.IntType() | inspect.FloatType():
            bound = {"minimum": info.ge} if info.gt is None else {"exclusiveMinimum": info.gt}
            kind = "integer" if isinstance(info, inspect.IntType) else "number"
            return _either({"type": kind, **bound}, _NUMERAL)
        case inspect.BoolType():
            words = [case(word) for word in YES_OR_NO for case in (str, str.title, str.upper)]
            return _either({"type": "boolean"}, {"enum": [*words, 0, 1]})
        case inspect.NoneType():
            return _NULL
    return _TEXT if isinstance(info, inspect.StrType) else {}


def _either(*forms: Schema) -> Schema:
    """A schema that accepts any of `forms`.

    One type and null are joined without `anyOf`, because editors then give clearer messages.
    """
    flat = [one for form in forms for one in (form["anyOf"] if list(form) == ["anyOf"] else [form])]
    distinct = [form for index, form in enumerate(flat) if form not in flat[:index]]
    match distinct:
        case [{"type": kind} as form, {"type": "null"}]:
            kinds = kind if isinstance(kind, list) else [kind]
            rest = {key: value for key, value in form.items() if key != "description"}
            return rest | {"type": list(dict.fromkeys([*kinds, "null"]))}
    return {"anyOf": distinct}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _plugin_keys(extensions: Extensions) -> tuple[dict[str, Schema], Schema]:
    """The plugins' keys at each level, and the definitions that they refer to."""
    types = {
        (level, name): getattr(keys, level)
        for level in ("playbook", "role")
        for name, keys in extensions.keys.items()
        if getattr(keys, level) is not None
    }
    forms, components = msgspec.json.schema_components(
        types.values(),
        schema_hook=lambda _: {"not": {}},
        ref_template="#/definitions/plugin.{name}",
    )
    levels: dict[str, Schema] = {"playbook": {}, "role": {}}
    for (level, name), form in zip(types, forms, strict=True):
        about = form.get("description", f"Settings of the {name} plugin.")
        levels[level][name] = {**_either(_partial(form), _NULL), "description": about}
    return levels, {f"plugin.{name}": _partial(form) for name, form in components.items()}


def _partial(form: Schema) -> Schema:
    """Make a plugin's mapping behave like ours: no key is required, and none may be unknown."""
    if isinstance(values := form.get("additionalProperties"), dict):
        return form | {"additionalProperties": _either(values, _NULL)}
    if "properties" not in form:
        return form
    properties = {
        key: {k: v for k, v in value.items() if k in ("description", "default")}
        | _either(_partial(value), _NULL)
        for key, value in form["properties"].items()
    }
    return form | {"properties": properties, "required": [], "additionalProperties": False}
