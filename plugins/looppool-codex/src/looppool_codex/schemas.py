"""Which schemas codex can enforce: it sends one as a strict format, which takes only a subset."""

from typing import Any

_KEYWORDS = frozenset(
    {"type", "properties", "required", "additionalProperties", "items", "anyOf", "enum"}
    | {"title", "description", "minimum", "maximum", "minItems", "maxItems"}
)


def is_strict(schema: dict[str, Any] | None) -> bool:
    """True if codex can enforce the schema. A wrong False only loses the API's guarantee."""
    return schema is not None and schema.get("type") == "object" and _is_closed(schema)


def _is_closed(schema: Any) -> bool:
    if not isinstance(schema, dict) or not schema.keys() <= _KEYWORDS:
        return False
    if "anyOf" in schema:
        return schema.keys() <= {"anyOf", "description"} and all(map(_is_closed, schema["anyOf"]))
    match schema.get("type"):
        case "object":
            properties = schema.get("properties")
            return (
                bool(properties)
                and schema.get("additionalProperties") is False
                and set(schema.get("required", ())) == set(schema["properties"])
                and all(map(_is_closed, schema["properties"].values()))
            )
        case "array":
            return _is_closed(schema.get("items"))
        case kind:
            return isinstance(kind, str)
