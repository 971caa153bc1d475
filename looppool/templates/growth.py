"""The filters and methods that could fill the memory in one call, before a result can be measured.

Each makes something as large as a number says, or as the product of two sizes.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from string import Formatter
from typing import Any

from looppool.templates.meter import current
from looppool.types.limits import ITEM_CHARS

_PERCENT_FIELD = re.compile(r"%(?:%|(?:\(([^()]*)\))?([-+ #\d.*]*))")
_FormatField = tuple[str, list[Any]]
"""The name of a field in a format, and what stands for its widths."""
_WRAP_CHARS = 79


def growth(name: str, subject: Any, arguments: Sequence[Any]) -> int:
    """Estimate how many characters a call adds.

    `str.join` is given as the filter `join` is, and `str.format` has its keywords as a mapping.
    """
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
            if most and isinstance(most[0], int) and most[0] >= 0:
                times = min(times, most[0])
            return times * (len(str(new)) - len(str(old)))
        case "translate", [dict(table)]:
            return len(subject) * max(map(current().size, table.values()), default=0)
        case "%", _:
            return _formatted(_percent_fields(str(subject), arguments), arguments)
        case (("format" | "format_map"), [*given, Mapping() as named]):
            return _formatted(_brace_fields(str(subject), given, named), arguments)
    return 0


def _number(arguments: Sequence[Any]) -> int:
    return max((abs(each) for each in arguments if isinstance(each, int)), default=0)


def _text(arguments: Sequence[Any]) -> int:
    return max((len(each) for each in arguments if isinstance(each, str | bytes)), default=0)


def _width(arguments: Sequence[Any]) -> int:
    return max(_number(arguments), _text(arguments))


def _formatted(fields: list[_FormatField], arguments: Sequence[Any]) -> int:
    """A format grows by its widths, which arguments may give, and by naming a value many times."""
    padding = sum(_number(widths) for _, widths in fields)
    repeats = max(Counter(name for name, _ in fields if name).values(), default=1) - 1
    return padding + repeats * max(map(current().size, arguments), default=0)


def _percent_fields(text: str, arguments: Sequence[Any]) -> list[_FormatField]:
    """Each `*` takes an argument as its width, and then the field takes one as its value."""
    fields = []
    given = iter(arguments)
    for field in (each for each in _PERCENT_FIELD.finditer(text) if each[0] != "%%"):
        widths = re.findall(r"\d+|\*", field[2])
        fields.append((field[1], [next(given, 0) if w == "*" else int(w) for w in widths]))
        next(given, None)
    return fields


def _brace_fields(text: str, given: Sequence[Any], named: Mapping[str, Any]) -> list[_FormatField]:
    """A field with no name has the next place, and so has a `{}` that stands for its width."""
    values = {**named, **{str(at): each for at, each in enumerate(given)}}
    places = count()
    fields = []
    for _, name, spec, _ in Formatter().parse(text):
        if name is not None:
            name = name or str(next(places))
            widths = []
            for digits, inner in re.findall(r"(\d+)|\{([^{}]*)\}", spec or ""):
                widths.append(int(digits) if digits else values.get(inner or str(next(places))))
            fields.append((re.split(r"[.[]", name)[0], widths))
    return fields
