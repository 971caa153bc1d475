"""Learning which MCP servers failed to start. codex says so only in its log, and only if asked."""

import re
from collections.abc import Iterator

from looppool import SpawnRequest
from looppool_codex.settings import Settings, table

LOGGING = {"RUST_LOG": "error,codex_mcp::rmcp_client=warn"}
_FAILED = re.compile(r'MCP server startup failed server_name="(.*?)" error=(.{0,120})')


def hiding_the_log(request: SpawnRequest, loaded: Settings) -> Settings:
    """The setting that keeps `LOGGING` from commands. It is empty if no log is to be asked for.

    codex has two forms of this setting, and either would drop the user's own in the other form.
    """
    policy = table(loaded, "shell_environment_policy")
    forms = policy.keys() & {"filters", "exclude", "include_only"}
    is_mixed = "filters" in forms and len(forms) > 1
    if not table(loaded, "mcp_servers") or "RUST_LOG" in request.env or is_mixed:
        return {}
    if "filters" in forms:
        return {"shell_environment_policy.filters.RUST_LOG": "exclude"}
    excluded = policy.get("exclude", [])
    if not isinstance(excluded, list):  # codex reports that mistake
        return {}
    return {"shell_environment_policy.exclude": [*excluded, "RUST_LOG"]}


def failures(stderr: str) -> Iterator[str]:
    for name, why in _FAILED.findall(stderr):
        yield f"codex's MCP server {name} failed to start, so its tools are missing: {why}"
