"""Tries, which a route's `files` keeps or reverts, and what a `metric` role measures of them."""

from typing import Any

from msgspec import Struct

from looppool.types.playbook import Direction


class Measurement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The files of one moment against the kept ones. A number is None where none was printed."""

    better: Direction
    """The direction of a gain."""
    value: float | None = None
    """The number of the files that were measured."""
    best: float | None = None
    """The number of the files that were kept before these, as it was last measured."""
    start: float | None = None
    """The number of the files of the play's start, as it was last measured."""
    unit: str = ""
    """The word after the play's first number, such as `ms`."""
    is_gain: bool = False
    """True if `value` is better than `best` beyond the noise."""
    runs: int = 0
    """How often the command was run on the new files. It is 0 if a plugin answered for it."""

    def shown(self, number: float | None) -> str:
        """Format one of the numbers, with its unit."""
        if number is None:
            return "no number"
        digits = f"{number:,.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:.5g}"
        return f"{digits} {self.unit}".rstrip()

    def change(self, old: float | None, new: float | None) -> str:
        """Describe the step from one number to another, as in `12 ms → 9 ms (-25%)`."""
        share = f" ({(new - old) / abs(old):+.1%})" if old and new is not None else ""
        return f"{self.shown(old)} → {self.shown(new)}{share}"

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__struct_fields__}


class Try(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The spawns between one `keep` or `revert` and the next, as `tries` in templates holds it."""

    number: int
    """The try's number within its play, counted from 1."""
    kept: bool
    """True if it was kept, and False if it was reverted."""
    first_spawn: int
    """The number of its first spawn."""
    last_spawn: int
    """The number of its last spawn."""
    summary: str = ""
    """What the role that did the work said of it."""
    result: str = ""
    """The message of the route that kept or reverted it."""
    files: tuple[str, ...] = ()
    """The first 20 of the files that it changed."""
    value: float | None = None
    """Its number, if a `metric` role got one."""


def overall(final: Measurement) -> str:
    """Say what the measurement at a play's end has shown, of its start against its last files."""
    if final.value is None or final.start is None:
        return "no gain is confirmed, since a fresh measurement gave no number"
    verdict = "better beyond the noise" if final.is_gain else "no gain beyond the noise"
    return (
        f"{final.change(final.start, final.value)}: {verdict}, in {final.runs} fresh runs of each"
    )
