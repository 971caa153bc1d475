"""Which of codex's failures are worth waiting out, and which no retry can fix."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from looppool import UsageLimit

_WAYS_OUT = {
    r"status 401|Missing environment variable|Not logged in|refresh token": (
        "log in with `codex login`, or set CODEX_API_KEY"
    ),
    r"^Quota exceeded|insufficient_quota": "add credit to the account",
    r"[Tt]he model .* does not exist|model is not supported": "mend the role's `model`",
    r"invalid_json_schema": "mend the role's `schema`",
    r"input_too_large": "shorten the prompt",
    r"^error: (unexpected argument|invalid value|the argument)|Error loading config": (
        "mend the role's keys or codex's config.toml, or update codex"
    ),
}
_LIMIT = re.compile(r"hit your (usage|spend) (limit|cap)", re.I)
_RESET = re.compile(
    r"try again at (?:(?P<month>\w{3}) (?P<day>\d+)\w\w, (?P<year>\d{4}) )?"
    r"(?P<hour>\d+):(?P<minute>\d\d) (?P<half>[AP]M)",
    re.I,
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def way_out(error: str) -> str | None:
    """Return advice for the user if trying again cannot help, or else None."""
    return next((way for sign, way in _WAYS_OUT.items() if re.search(sign, error, re.M)), None)


def usage_limit(error: str) -> UsageLimit | None:
    if not _LIMIT.search(error):
        return None
    with suppress(ValueError):
        if found := _RESET.search(error):
            return UsageLimit(_reset(found).timestamp())
    return UsageLimit()


def _reset(found: re.Match[str]) -> datetime:
    """codex gives local time, without the seconds, and without the date if that is today."""
    day = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    if found["year"]:
        day = datetime(int(found["year"]), _MONTHS.index(found["month"]) + 1, int(found["day"]))
    hour = int(found["hour"]) % 12 + 12 * (found["half"].upper() == "PM")
    return day + timedelta(hours=hour, minutes=int(found["minute"]) + 1)
