"""The failures of claude that a retry cannot fix, and the advice for each."""

import re

from msgspec.structs import replace

from looppool.types.spawns import SpawnResult

LOGIN = "log in with `claude auth login`, or set ANTHROPIC_API_KEY"
_BY_CODE = {
    "authentication_failed": LOGIN,
    "billing_error": "add credit to the account",
    "model_not_found": "mend the role's `model`",
}
_BY_TEXT = {
    r"^(Not logged in|Invalid API key|OAuth token (has expired|revoked))": LOGIN,
    r"^Credit balance is too low": _BY_CODE["billing_error"],
    r"cannot be used with root/sudo": "play as an ordinary user, or with `permissions: shell`",
    r"--json-schema is not a valid": "simplify the role's `schema`",
    r"error: (unknown option|option .* is invalid)": "mend the role's keys, or update claude",
}


def no_result(said: str, exit_code: int | None) -> str:
    return f"{said}\nclaude ended with no result (exit code {exit_code})".lstrip()


def mark_if_fatal(result: SpawnResult, code: str | None = None) -> SpawnResult:
    """`code` is claude's own name for the error, where it gave one."""
    if result.ok or result.limit:
        return result
    said = result.error or ""
    by_text = (advice for pattern, advice in _BY_TEXT.items() if re.search(pattern, said, re.M))
    advice = _BY_CODE.get(code or "") or next(by_text, None)
    return replace(result, fatal=True, error=f"claude: {said} ({advice})") if advice else result
