"""How claude is told a role's schema. looppool checks the reply against it either way.

`--json-schema` turns it into a tool, but only under `-p`, for an object in draft 7's keywords.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from looppool.rules.reply_schema import schema_instructions
from looppool.types.spawns import SpawnResult

TOOL = "StructuredOutput"
_SHARED = ("$defs", "definitions")
_KEYWORDS = frozenset(
    {"type", "enum", "const", "title", "description", "default", "examples", "$comment", "$ref"}
    | {"properties", "required", "additionalProperties", "patternProperties", "propertyNames"}
    | {"items", "minItems", "maxItems", "uniqueItems", "contains", "minProperties", "maxProperties"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minLength", "maxLength", "pattern", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
    | {*_SHARED}
)


def as_tool(config: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the role's schema as a tool's input schema, or None if it cannot be one."""
    if config.get("schema") is None or config["session"] == "terminal":
        return None
    schema = {key: value for key, value in config["schema"].items() if key != "$schema"}
    if not all(map(_is_plain, _parts(schema))):
        return None
    if schema.get("type") == "object":
        return schema
    shared = {key: schema.pop(key) for key in _SHARED if key in schema}
    return {"type": "object", "properties": {"value": schema}, "required": ["value"], **shared}


def in_words(prompt: str, config: Mapping[str, Any]) -> str:
    """Add the schema to the prompt, if it cannot be given as a tool."""
    if config.get("schema") is None or as_tool(config):
        return prompt
    return f"{prompt}\n\n{schema_instructions(config['schema'])}"


def unwrapped(result: SpawnResult, config: Mapping[str, Any]) -> SpawnResult:
    """Take the data out of the object that `as_tool` put around a schema of another type."""
    was_wrapped = as_tool(config) and config["schema"].get("type") != "object"
    if was_wrapped and isinstance(result.data, dict) and "value" in result.data:
        value = result.data["value"]
        return replace(result, output=json.dumps(value, ensure_ascii=False), data=value)
    return result


def _parts(schema: Any) -> Iterator[dict[str, Any]]:
    from referencing.jsonschema import DRAFT202012

    if isinstance(schema, dict):
        yield schema
        for part in DRAFT202012.subresources_of(schema):
            yield from _parts(part)


def _is_plain(part: dict[str, Any]) -> bool:
    """A `$ref` must name a definition, since any other breaks when the schema is wrapped."""
    is_to_a_definition = part.get("$ref", "#/$defs/").startswith(("#/$defs/", "#/definitions/"))
    return is_to_a_definition and part.keys() <= _KEYWORDS
