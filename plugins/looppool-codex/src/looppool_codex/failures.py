"""codex's failures, sorted by what can heal them: waiting, a new thread, or only the user.

Any other failure is simply tried again, and counts.
"""

import errno
import re
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec.structs import replace

from looppool import SpawnResult, UsageLimit

_WAYS_OUT = {
    r"status 401|Missing environment variable|Not logged in|refresh token|login is required": (
        "log in with `codex login`, or set CODEX_API_KEY"
    ),
    r"[Dd]eactivated|^To use Codex with your ChatGPT plan|usage_not_included": (
        "renew the plan, or log in to another account"
    ),
    r"out of credits": "add credit to the account, or resume once the plan's limit has reset",
    r"^Quota exceeded|insufficient_quota|status 402": "add credit to the account",
    r"hit your spend cap|reached its spend limit": "raise the account's limit on spending",
    r"[Tt]he model .* does not exist|model is not supported": "mend the role's `model`",
    r"invalid_json_schema": "mend the role's `schema`",
    r"input_too_large": "shorten the prompt",
    r"^error: (unexpected argument|invalid value|the argument)|Error loading config": (
        "mend the role's keys or codex's config.toml, or update codex"
    ),
}
_SERVER_ERROR = re.compile(r"(unexpected status|exceeded retry limit, last status:) (5..|408|429)")
_OUTAGE = re.compile(
    r"stream disconnected|Connection failed|Error while reading the server response"
    r"|request timed out|rate limit exceeded|We.re currently experiencing high demand"
    r"|Selected model is at capacity|[\w-]+ capacity (is )?unavailable"
)
_DECLINED_CODE = re.compile(r"invalid_prompt|policy")
_DECLINED = re.compile(r"reason: content_filter|flagged (for possible|as potentially)")
_BROKEN = re.compile(r"^\s*\{|ran out of room|status 413|Request too large")
"""A request that the API finds invalid, as for a tool call with no output, is quoted as JSON."""
_TRANSIENT_ERRORS = (errno.ETXTBSY, errno.EAGAIN, errno.ENOMEM, errno.ENFILE)
_LIMIT = re.compile(r"hit your (usage|spend) (limit|cap)", re.I)
_RESET = re.compile(
    r"try again at (?:(?P<month>\w{3}) (?P<day>\d+)\w\w, (?P<year>\d{4}) )?"
    r"(?P<hour>\d+):(?P<minute>\d\d) (?P<half>[AP]M)",
    re.I,
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def not_started(error: OSError) -> SpawnResult:
    why = f"codex could not be started: {error.strerror}" if error.strerror else str(error)
    is_outage = error.errno in _TRANSIENT_ERRORS
    return SpawnResult(exit_code=-1, error=why, tokens=0, fatal=not is_outage, outage=is_outage)


def classified(result: SpawnResult, code: str) -> SpawnResult:
    """Mark a result with the kind of its failure.

    `code` is codex's own name for the error, which shows a refusal whatever its words.
    """
    if not (said := result.error):
        return result
    if _SERVER_ERROR.match(said):  # it may quote a proxy's page, whose words mean nothing
        return replace(result, outage=True)
    for sign, way_out in _WAYS_OUT.items():
        if re.search(sign, said, re.M):
            return replace(result, fatal=True, limit=None, error=f"codex: {said} ({way_out})")
    if _LIMIT.search(said):
        return replace(result, limit=_usage_limit(said))
    if _DECLINED_CODE.search(code) or _DECLINED.search(said):
        return replace(result, declined=True, limit=None)
    if _BROKEN.search(said):
        return replace(result, broken=True)
    return replace(result, outage=bool(_OUTAGE.match(said)))


def _usage_limit(error: str) -> UsageLimit:
    with suppress(ValueError):
        if found := _RESET.search(error):
            return UsageLimit(_reset(found).timestamp())
    return UsageLimit()


def _reset(found: re.Match[str]) -> datetime:
    """Return the end of the minute that codex names, in local time. With no date, it is today."""
    day = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    if found["year"]:
        day = datetime(int(found["year"]), _MONTHS.index(found["month"]) + 1, int(found["day"]))
    hour = int(found["hour"]) % 12
    if found["half"].upper() == "PM":
        hour += 12
    return day + timedelta(hours=hour, minutes=int(found["minute"]) + 1)
