"""What holds one rendering to `TEMPLATE_STEPS`, and its values to `VALUE_CHARS`.

Invariants:
- Whatever can repeat takes a step: a turn of a loop, a call, an include, an item from a filter.
- Work on a large value takes steps in proportion to its size.
- A list that holds another twice counts it twice, since it would be written out twice.
"""

from collections.abc import Collection, Iterator, MappingView
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import msgspec
from jinja2.exceptions import SecurityError
from jinja2.utils import Namespace

from looppool.types.limits import ITEM_CHARS, KIB, MIB, TEMPLATE_STEPS, VALUE_CHARS

T = TypeVar("T")

COPIED, READ, WRITTEN, PARSED = 8 * KIB, 512, 64, 16
"""The characters that one step pays for: in an operator, a filter, the output and a slow filter."""
_ITEMS_A_STEP = 8
_LARGE_CHARS = 4 * KIB
_MOST_REMEMBERED = 32


class Meter:
    def __init__(self) -> None:
        self._steps_left = TEMPLATE_STEPS
        self._large: dict[int, tuple[Any, int]] = {}
        """The latest large values and their sizes, by id, so that a loop measures each once."""

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise SecurityError(
                f"the template takes more than the limit of {TEMPLATE_STEPS:,} steps "
                "(loop over less, or do the work in a `run` role)"
            )

    def size(self, value: Any) -> int:
        """Measure a value in characters. A collection that is over the limit is refused."""
        if isinstance(value, (str, bytes)):
            return len(value)
        if isinstance(value, int):  # The time that arithmetic takes is the square of the length.
            return (value.bit_length() // 8) ** 2
        if value is None:
            return 0
        if isinstance(value, range):
            return len(value) * ITEM_CHARS
        if id(value) in self._large:
            return self._large[id(value)][1]
        parts = _parts(value)
        self.spend(len(parts) // _ITEMS_A_STEP)
        size = len(parts) * ITEM_CHARS
        for part in parts:
            size += len(part) if type(part) is str else self.size(part)
            if size > VALUE_CHARS:
                raise _too_large()
        can_change = isinstance(value, Namespace)
        return size if can_change else self.remember(value, size)

    def remember(self, value: Any, size: int) -> int:
        if size > _LARGE_CHARS:
            self._large[id(value)] = value, size
            if len(self._large) > _MOST_REMEMBERED:
                del self._large[next(iter(self._large))]
        return size

    def made(self, value: T, chars_a_step: int) -> T:
        """Charge for a new value, and refuse it if it is too large."""
        self.spend(1 + allowed(self.size(value)) // chars_a_step)
        return value

    def each(self, items: Iterator[T]) -> Iterator[T]:
        """Charge for the items of a lazy value as they are made."""
        size = 0
        for item in items:
            self.spend(1)
            size = allowed(size + ITEM_CHARS + self.size(item))
            yield item


_METER: ContextVar[Meter] = ContextVar("meter")
current = _METER.get


@contextmanager
def metered() -> Iterator[None]:
    """Give one rendering a meter of its own."""
    token = _METER.set(Meter())
    try:
        yield
    finally:
        _METER.reset(token)


def allowed(size: int) -> int:
    """Return a size, or raise `SecurityError` if no value may be that large."""
    if size > VALUE_CHARS:
        raise _too_large()
    return size


def _too_large() -> SecurityError:
    return SecurityError(
        f"a value is too large for the limit of {VALUE_CHARS // MIB} MiB "
        "(if it is built from itself, keep only a part: use `| shorten`, or a slice)"
    )


def _parts(value: Any) -> Collection[Any]:
    if isinstance(value, Namespace):
        value = value._Namespace__attrs
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, (list, tuple, set, MappingView)):
        return value  # type: ignore[return-value]
    return msgspec.structs.astuple(value) if isinstance(value, msgspec.Struct) else ()
