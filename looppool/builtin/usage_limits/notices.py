"""The ways in which agents say that an allowance is used up. They change every few months."""

import re
from collections.abc import Sequence

_LAST_LINES = 8
_LAST_CHARS = 4000
"""Only the end is searched: a program says last why it failed, after its tools' output."""

_OTHER_LIMITS = r"rate|context|tokens?|turns?|size|length|output|retry|recursion|time|memory|step"
_WORDS = rf"(?:(?!(?:{_OTHER_LIMITS})\b)[\w.'’$-]+ ){{0,5}}?"
"""A few words before "limit", of which none makes it a limit of another kind."""
_ALLOWANCE = (
    r"(?:usage|session|spend(?:ing)?|hourly|daily|weekly|monthly|\d+-(?:hour|day)|opus|sonnet)"
)
_FAMILIES = (
    rf"you(?:['’]ve| have)? (?:hit|reached|exceeded) (?:your|the) {_WORDS}limits?\b",
    rf"you(?:['’]ve| have)? (?:exhausted|used up|used all(?: of)?) your {_WORDS}"
    r"(?:quota|capacity|usage|allowance)\b",
    r"you(?:['’]re| are|(?:['’]ve| have) run) out of (?:\w+ )?usage\b",
    rf"(?:(?:claude|ai|code|the|your) ){{0,3}}{_ALLOWANCE} {_WORDS}(?:limit|cap|quota) "
    r"(?:has been |was )?(?:reached|exceeded|hit)\b",
    r"usage_limit_(?:reached|exceeded)\b",
    # Whatever it is called, a limit that resets is one to wait for.
    r"(?:[\w.'’-]+ ){0,8}?(?:limit|cap|quota)\b[^\n]{0,60}?\bresets?:? (?:at |on |in |after )?"
    r"(?:[a-z]{3,9}[.,]? ){0,2}\d",
)
_NOTICE = re.compile(
    # A notice begins a line or a clause. A sentence that only mentions a limit does not count.
    rf"""(?:^[^\w\n"'`#/+>-]*|[:.\]·] +|": ?"|: \d{{3}} )(?P<notice>{"|".join(_FAMILIES)})""",
    re.IGNORECASE | re.MULTILINE,
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def notice_in(text: str, patterns: Sequence[str] = ()) -> str | None:
    """Return the end of a failed spawn's text from its usage limit notice on, if it has one."""
    lines = _COLOUR.sub("", text[-_LAST_CHARS:]).strip().splitlines()
    ending = "\n".join(lines[-_LAST_LINES:])
    if found := _NOTICE.search(ending):
        return ending[found.start("notice") :]
    for pattern in patterns:
        if found := re.search(pattern, ending, re.IGNORECASE | re.MULTILINE):
            return ending[ending.rfind("\n", 0, found.start()) + 1 :]
    return None
