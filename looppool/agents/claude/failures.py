"""claude's failures, sorted by what can heal them: waiting, a new conversation, or only the user.

Any other failure is simply tried again, and counts.
"""

import errno
import re

from msgspec.structs import replace

from looppool.types.spawns import SpawnResult, UsageLimit

LOGIN = "log in with `claude auth login`, or set ANTHROPIC_API_KEY"
_REFUSED = "mend or unset ANTHROPIC_API_KEY if it is set, or else log in with `claude auth login`"
_PLAN = "renew the plan, or log in to another account"
_BY_CODE = {
    "authentication_failed": _REFUSED,
    "billing_error": "add credit to the account",
    "model_not_found": "mend the role's `model`",
    "oauth_org_not_allowed": _PLAN,
}
_BY_TEXT = {
    r"^Not logged in": LOGIN,
    r"^(Invalid API key|OAuth token (has expired|revoked))": _REFUSED,
    r"^Credit balance is too low|^API Error: 402": _BY_CODE["billing_error"],
    r"^API Error: (Usage credits|Extra usage).{0,4} required": "or give the role another `model`",
    r"^API Error: Unable to connect to API: (Self-signed|SSL) certificate": (
        "check ANTHROPIC_BASE_URL, your proxy and NODE_EXTRA_CA_CERTS"
    ),
    r"disabled organization|organization has been disabled": "use another key or login",
    r"cannot be used with root/sudo": "play as an ordinary user, or with `permissions: shell`",
    r"--json-schema is not a valid": "simplify the role's `schema`",
    r"error: (unknown option|option .* is invalid)": "mend the role's keys, or update claude",
}
OUTAGE_CODES = ("server_error", "overloaded", "rate_limit")
_SERVER_ERROR = re.compile(r"API Error: 5\d\d")
_OUTAGE = re.compile(
    r"API Error: (408|429|Repeated 529|Request rejected \(429|Server is temporarily"
    r"|Overloaded|Connection|Unable to connect|Request timed out)|Request timed out"
)
_DECLINED = re.compile(
    r"API Error: .{0,200}(anthropic\.com/legal/aup|Usage Policy|content filtering)"
)
_BROKEN = re.compile(r"Prompt is too long|Request too large|API Error: (400|413)")
_PASSING_ERRORS = (errno.ETXTBSY, errno.EAGAIN, errno.ENOMEM)
"""The program is being written, or the whole machine is short of something."""


def no_result(said: str, exit_code: int | None) -> str:
    return f"{said}\nclaude ended with no result (exit code {exit_code})".lstrip()


def not_started(error: OSError) -> SpawnResult:
    why = f"claude could not be started: {error.strerror}" if error.strerror else str(error)
    will_pass = error.errno in _PASSING_ERRORS
    return SpawnResult("", -1, why, cost_usd=0.0, tokens=0, fatal=not will_pass, outage=will_pass)


def limit_in(info: dict[str, object]) -> UsageLimit | None:
    """Read claude's account of a subscription's allowance.

    It calls a busy server's 429 `rejected` too, but then names no limit and no reset.
    """
    resets_at = epoch_seconds(info.get("resetsAt"))
    if info.get("isUsingOverage") or info.get("overageInUse"):
        return UsageLimit(resets_at, extra=True)
    is_reached = info["status"] == "rejected" and (resets_at or info.get("rateLimitType"))
    return UsageLimit(resets_at) if is_reached else None


def epoch_seconds(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) else None


def classified(result: SpawnResult, code: str | None = None) -> SpawnResult:
    """Mark a failed result as fatal, an outage, declined or broken, if it is one of those.

    `code` is claude's own name for the error, where it gave one. Older versions give fewer.
    """
    if result.ok or result.limit:
        return result
    said = result.error or ""
    if code not in _BY_CODE and _SERVER_ERROR.match(said):  # it may quote a proxy's page
        return replace(result, outage=True)
    by_text = (advice for pattern, advice in _BY_TEXT.items() if re.search(pattern, said, re.M))
    if advice := next(by_text, None) or _BY_CODE.get(code or ""):
        return replace(result, fatal=True, error=f"claude: {said} ({advice})")
    if code in OUTAGE_CODES or _OUTAGE.match(said):
        return replace(result, outage=True)
    if result.declined or _DECLINED.match(said):
        return replace(result, declined=True)
    return replace(result, broken=code == "invalid_request" or bool(_BROKEN.match(said)))
