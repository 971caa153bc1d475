"""The filters and methods that could fill the memory in one call, before a result can be measured.

Each makes something as large as a number says, or as the product of two sizes.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from looppool.templates.meter import current
from looppool.types.limits import ITEM_CHARS

_PERCENT_FIELD = re.compile(r"%(?:%|(?:\(([^()]*)\))?([-+ #\d.*]*))")
_BRACE_FIELD = re.compile(r"\{(?:\{|(\w*)[^{}:]*(?::([^{}]*\{?))?)")
"""Each finds the name and the widths of a field in one of Python's two kinds of format."""
_WRAP_CHARS = 79


def growth(name: str, subject: Any, arguments: Sequence[Any]) -> int:
    """Estimate how many characters a call adds. `str.join` is given as the filter `join` is."""
    match name, arguments:
        case (("center" | "ljust" | "rjust" | "zfill" | "to_bytes"), _):
            return _number(arguments)
        case "batch", [_, _]:  # The last batch is filled up.
            return _number(arguments) * ITEM_CHARS
        case (("round" | "generate_lorem_ipsum"), _):
            return _number(arguments) ** 2
        case "tojson", _:
            return _width(arguments) * (1 + current().size(subject) // ITEM_CHARS)
        case "join", _:
            return _text(arguments) * len(subject)
        case "indent", _:
            return _width(arguments) * (1 + str(subject).count("\n"))
        case "expandtabs", _:
            return _number(arguments) * str(subject).count("\t")
        case (("wordwrap" | "urlize"), _):
            return _text(arguments) * len(str(subject)) // (_number(arguments) or _WRAP_CHARS)
        case "replace", [old, new, *most]:
            times = str(subject).count(str(old))
            times = (
                min(times, most[0]) if most and isinstance(most[0], int) and most[0] >= 0 else times
            )
            return times * (len(str(new)) - len(str(old)))
        case "translate", [dict(table)]:
            return len(subject) * max(map(current().size, table.values()), default=0)
        case "%", _:
            return _formatted(_PERCENT_FIELD.findall(str(subject)), arguments)
        case (("format" | "format_map"), _):
            return _formatted(_BRACE_FIELD.findall(str(subject)), arguments)
    return 0


def _number(arguments: Sequence[Any]) -> int:
    return max((abs(each) for each in arguments if isinstance(each, int)), default=0)


def _text(arguments: Sequence[Any]) -> int:
    return max((len(each) for each in arguments if isinstance(each, str | bytes)), default=0)


def _width(arguments: Sequence[Any]) -> int:
    return max(_number(arguments), _text(arguments))


def _formatted(fields: list[tuple[str, str]], arguments: Sequence[Any]) -> int:
    """A format grows by its widths, which arguments may give, and by naming a value many times."""
    widest = _number(arguments)
    padding = sum(
        int(width) if width.isdigit() else widest
        for _, widths in fields
        for width in re.findall(r"\d+|[*{]", widths)
    )
    repeats = max(Counter(name for name, _ in fields if name).values(), default=1) - 1
    return padding + repeats * max(map(current().size, arguments), default=0)
