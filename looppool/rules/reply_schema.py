"""Replies that must fit a JSON Schema."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NoReturn

from looppool.types.text import shorten

_MAX_ATTEMPTS = 2000
_MAX_COMPLAINTS = 5
_OPENING = re.compile(r"[\[{]")
_FENCED = re.compile(r"^[^\S\n]*```\w*\n(.*?)\n[^\S\n]*```", re.S | re.M)


class SchemaMismatch(Exception):
    """A reply does not fit its schema. The message is written for the agent."""


def read_data(text: str, given: Any, schema: dict[str, Any]) -> Any:
    """The structured data that the agent returned, or else the last JSON value in its text.

    An earlier value that fits is no substitute for a last one that does not: it may be a draft
    that was taken back. Only values of another type, such as a `[1]` in prose, are passed over.
    """
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry  # An empty registry keeps any `$ref` from being fetched.

    validator = validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())
    values = [given] if given is not None else list(_json_values(text))
    if not values:
        raise SchemaMismatch("it holds no JSON")
    of_type = validator.evolve(schema={"type": schema["type"]} if "type" in schema else {})
    value = next(filter(of_type.is_valid, reversed(values)), values[-1])
    errors = islice(validator.iter_errors(value), _MAX_COMPLAINTS)
    if complaints := [f"{error.json_path}: {shorten(error.message, 300)}" for error in errors]:
        raise SchemaMismatch("it does not fit the schema: " + "; ".join(complaints))
    return value


def _json_values(text: str) -> Iterator[Any]:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    decoder = json.JSONDecoder(parse_constant=refuse)
    for whole in (text, *_FENCED.findall(text)):
        try:
            value = decoder.decode(whole.strip())
        except (ValueError, RecursionError):
            continue
        if not isinstance(value, dict | list):  # Objects and arrays are found below, in order.
            yield value
    position = 0
    for _ in range(_MAX_ATTEMPTS):
        if not (opening := _OPENING.search(text, position)):
            return
        try:
            value, position = decoder.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:  # No part of a broken value is taken as the answer.
            position = max(error.pos, opening.end())
        except (ValueError, RecursionError):
            position = opening.end()
        else:
            yield value
    raise SchemaMismatch("it holds too much that looks like JSON to find the answer in it")


def schema_instructions(schema: dict[str, Any]) -> str:
    return f"End your reply with one JSON value that fits this JSON Schema:\n{json.dumps(schema)}"
