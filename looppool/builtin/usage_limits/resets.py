"""Reading from a usage limit's notice when the limit ends: at a moment, or after a delay."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_OUTLASTS_SECONDS = 3600.0
"""A reset time that passed less than this long ago means today, and not tomorrow."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}

_LEAD = r"\b(?:resets?|again|access|until|retry|renews?):? "
_EPOCH = re.compile(r"""(?:\||resets?_?at["']?[:=] ?)(\d{10})(?:\d{3})?\b""", re.I)
_SPAN = r"(\d+(?:\.\d+)?) ?(d|h|m|s)(?:ays?|(?:ou)?rs?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])"
_DELAY = re.compile(rf"{_LEAD}(?:in|after) (?:about |~)?((?:{_SPAN},? ?(?:and )?)+)", re.I)
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_MOMENT = re.compile(
    rf"""{_LEAD.replace(" ", "[ ]")} (?:(?:at|on|after)[ ])?
    (?:(?P<weekday>{"|".join(_WEEKDAYS)}|tomorrow|today)[a-z]*\b,?[ ]?)?
    (?: (?P<iso>\d{{4}}-\d\d-\d\d)
      | (?P<date>{_MONTH}[ ]\d\d?(?:st|nd|rd|th)?\b | \d\d?(?:st|nd|rd|th)?[ ]{_MONTH})
        (?:,?[ ](?P<year>\d{{4}}))?
    )?
    (?: (?:,?[ ]|T)? (?:at[ ])?
        (?P<hour>\d\d?) (?=:\d\d|[ ]?[ap]\.?m\b) (?::(?P<minute>\d\d))? (?::(?P<second>\d\d))?
        (?:\.\d+)? (?:[ ]?(?P<half>[ap])\.?m\b\.?)?
    )?
    (?: [ ]?\((?P<named>[\w/+:-]+)\)
      | [ ]?(?P<bare>Z\b | (?:UTC|GMT)\b(?:[+-][\d:]*\d)? | [+-]\d\d:?\d\d | (?-i:[A-Z]+T)\b)
    )?""",
    re.I | re.X,
)
_OFFSET = re.compile(r"Z|(?:UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?", re.I)


def reset_time(notice: str, now: float) -> float | None:
    """Return the reset in epoch seconds, perhaps past, or None if no reliable time is given."""
    notice = " ".join(notice.split())
    if found := _EPOCH.search(notice):
        return float(found[1])
    if found := _DELAY.search(notice):
        spans = re.findall(_SPAN, found[1].lower())
        return now + sum(float(number) * _SECONDS[unit] for number, unit in spans)
    for found in _MOMENT.finditer(notice):
        if found["hour"] or found["iso"] or found["date"]:
            with suppress(ValueError, LookupError, OSError, OverflowError):
                return _nearest(found, now)
    return None


def _nearest(said: re.Match[str], now: float) -> float:
    """Pick the nearest moment that fits the words. When clocks go back, an hour comes twice."""
    zone = _zone(said["named"] or said["bare"])
    days = _days(said, datetime.fromtimestamp(now, zone).date())
    moments = [
        datetime.combine(day, _time_of_day(said).replace(fold=fold), zone).timestamp()
        for day in days
        for fold in (0, 1)
    ]
    if not (said["iso"] or said["date"]):
        moments = [moment for moment in moments if moment > now - _OUTLASTS_SECONDS]
    return min(moments, key=lambda moment: abs(moment - now))


def _days(said: re.Match[str], today: date) -> Iterator[date]:
    """Yield each day near today that the words could mean."""
    weekday = (said["weekday"] or "").lower()
    if said["iso"]:
        yield date.fromisoformat(said["iso"])
    elif written := said["date"]:
        month = next(n for n, name in enumerate(_MONTHS, 1) if name in written.lower())
        years = [int(said["year"])] if said["year"] else range(today.year - 1, today.year + 2)
        for year in years:
            with suppress(ValueError):  # 29 February
                yield date(year, month, int(re.sub(r"\D", "", written)))
    elif weekday == "tomorrow":
        yield today + timedelta(1)
    else:
        days = (today + timedelta(ahead) for ahead in range(-1, 8))
        yield from (day for day in days if weekday in ("", "today", _WEEKDAYS[day.weekday()]))


def _time_of_day(said: re.Match[str]) -> time:
    hour, minute, second = (int(said[part] or 0) for part in ("hour", "minute", "second"))
    if half := said["half"]:
        hour = hour % 12 + (12 if half.lower() == "p" else 0)
    return time(hour, minute, second)


def _zone(name: str | None) -> tzinfo | None:
    """Return the named time zone, or None for local time if the agent named none."""
    if name is None:
        return None
    if offset := _OFFSET.fullmatch(name):
        ahead = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead)
    return ZoneInfo(name)
