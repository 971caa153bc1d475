"""Durations, times of day and money, as people write and read them."""

import math
import re
from contextlib import suppress
from datetime import datetime, timedelta

_NUMBER = r"(?<!\d)(?:\d++\.?\d*+|\.\d++)"
_PART = re.compile(rf"({_NUMBER})\s*(ms|s|m|h|d)(?:ec(?:ond)?s?|in(?:ute)?s?|(?:ou)?rs?|ays?)?\s*")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_duration(value: object) -> float:
    """Parse `90`, `"90s"` or `"1h30m"` into seconds."""
    text = str(value).strip().lower()
    if text and not _PART.sub("", text):
        return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    return _finite(text, f"{value!r} is not a duration (write seconds, or 45s, 30m or 1h30m)")


def next_time_of_day(text: str, now: float) -> float:
    """Parse `07:00` or `7am` into the next such moment of local time, in epoch seconds."""
    for form in ("%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p"):
        with suppress(ValueError):
            time = datetime.strptime(text.replace(" ", ""), form).time()
            today = datetime.combine(datetime.fromtimestamp(now), time)
            return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()
    raise ValueError(f"{text!r} is not a time of day (write one such as 07:00 or 7am)")


def parse_money(value: object) -> float:
    """Parse `5` or `"$5"` into US dollars."""
    text = str(value).strip().removeprefix("$")
    return _finite(text, f"{value!r} is not an amount (write US dollars, such as 5 or $2.50)")


def _finite(text: str, complaint: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise ValueError(complaint) from None
    if not math.isfinite(number):
        raise ValueError(complaint)
    return number


def format_duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m{rest:02}s" if rest else f"{minutes}m"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if minutes else f"{hours}h"


def format_money(usd: float) -> str:
    """Show an amount to the cent or, below a dollar, to a tenth of a cent if it has any."""
    return f"${usd:.3f}" if usd < 1 and round(usd, 2) != round(usd, 3) else f"${usd:.2f}"
