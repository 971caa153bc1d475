"""Durations, money and text, as people write and read them."""

import math
import re

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_PART = re.compile(rf"({_NUMBER})\s*(ms|s|m|h|d)(?:ec(?:ond)?s?|in(?:ute)?s?|(?:ou)?rs?|ays?)?\s*")
_CUT_WORD = re.compile(r"[\w+/=~-]{1,200}+(?=[^\w+/=~-])", re.ASCII)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_duration(value: object) -> float:
    """Seconds, from `90`, `"90s"` or `"1h30m"`."""
    text = str(value).strip().lower()
    if text and not _PART.sub("", text):
        return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    return _finite(text, f"{value!r} is not a duration (write seconds, or 45s, 30m or 1h30m)")


def parse_money(value: object) -> float:
    """US dollars, from `5` or `"$5"`."""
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
    """Cents, and tenths of a cent where a small amount has them."""
    return f"${usd:.3f}" if usd < 1 and round(usd, 2) != round(usd, 3) else f"${usd:.2f}"


def well_formed(text: str) -> str:
    """Without the lone surrogates that undecodable bytes leave, which UTF-8 cannot hold."""
    return _LONE_SURROGATE.sub("\ufffd", text)


def shorten(text: str, chars: int) -> str:
    """`text` without its middle, so that both how it began and how it ended are kept."""
    if len(text) <= chars:
        return text
    start, end = beginning(text, max(chars // 2, 1)), ending(text, max(chars // 2, 1))
    return f"{start}\n[… {len(text) - len(start) - len(end):,} characters left out …]\n{end}"


def ending(text: str, chars: int) -> str:
    """At most so many characters. No word is cut, since half a secret could not be masked."""
    if len(text) <= chars:
        return text
    cut_word = _CUT_WORD.match(text, len(text) - chars - 1)
    return text[cut_word.end() if cut_word else -chars :]


def beginning(text: str, chars: int) -> str:
    return ending(text[: chars + 1][::-1], chars)[::-1]
