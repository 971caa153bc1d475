"""What the user is told of claude's own doings, in every kind of session."""

from looppool.types.spawns import UsageLimit

COMPACTED = "the conversation is compacted, and given its task again"
USING_EXTRA = "the subscription's limit is reached, and claude goes on into paid extra usage"


def server_failed(name: object) -> str:
    return f"the MCP server {name} did not start, so claude lacks its tools (see `claude mcp list`)"


def limit_in(info: dict[str, object]) -> UsageLimit | None:
    """Read claude's account of a subscription's allowance.

    It calls a busy server's 429 `rejected` too, but then names no limit and no reset.
    """
    reset = info.get("resetsAt")
    resets_at = float(reset) if isinstance(reset, int | float) else None
    if info.get("isUsingOverage") or info.get("overageInUse"):
        return UsageLimit(resets_at, extra=True)
    is_reached = info["status"] == "rejected" and (resets_at or info.get("rateLimitType"))
    return UsageLimit(resets_at) if is_reached else None
