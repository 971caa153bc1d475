"""A role's schema, as the real claude takes it."""

import json

import pytest

from looppool import records
from looppool.testing import Reply, ToolUse
from tests.agents.talking import talk

DRAFT = "https://json-schema.org/draft/2020-12/schema"
NUMBERS = {"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}


def answering(value):
    def script(request):
        if "StructuredOutput" not in request.tools:
            return json.dumps(value) if "JSON Schema" in request.prompt else "I was not told."
        data = value if isinstance(value, dict) else {"value": value}
        return Reply(tools=[ToolUse("StructuredOutput", data)])

    return script


@pytest.mark.parametrize(
    ("schema", "value", "as_tool"),
    [
        ({"$schema": DRAFT, "type": "object"}, {"a": 1}, True),
        (
            {"properties": {"a": {"minimum": 1}}, "type": "object", "required": ["b"]},
            {"b": 1},
            True,
        ),
        (NUMBERS, [1], True),
        ({"type": "array", "prefixItems": [{"type": "integer"}]}, [1], False),
        ({"type": "object", "properties": {"a": {"format": "date", "x-note": 1}}}, {}, False),
        ({"type": "array", "items": {"anyOf": [{"const": 1}, {"$ref": "#"}]}}, [1, [1]], False),
    ],
)
def test_any_valid_schema_gives_data_in_one_request(project, model, schema, value, as_tool):
    server = model(answering(value))
    assert talk(project, "fresh", schema=schema).outcome == "completed"
    assert project.records(records.Decided)[-1].data == value
    assert ["StructuredOutput" in request.tools for request in server.requests] == [as_tool]


def test_data_that_crosses_the_cost_budget_still_counts(project, model):
    model(answering([1]))
    assert talk(project, "fresh", schema=NUMBERS, budget={"cost": 0.005}).outcome == "completed"
    assert project.records(records.Decided)[-1].data == [1]
