"""What the user is told of claude's own doings, in every kind of session."""

COMPACTED = "the conversation is compacted, and given its task again"
USING_EXTRA = "the subscription's limit is reached, and claude goes on into paid extra usage"


def server_failed(name: object) -> str:
    return f"the MCP server {name} did not start, so claude lacks its tools (see `claude mcp list`)"
