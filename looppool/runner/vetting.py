"""What plugins hand the engine, held to its types before it is journaled."""

from pathlib import Path

import msgspec

from looppool.errors import LooppoolError
from looppool.types.spawns import SpawnRequest, SpawnResult

_CHANGEABLE: tuple[tuple[str, tuple[type, ...], str], ...] = (
    ("prompt", (str,), "a text"),
    ("env", (dict,), "a dict"),
    ("cwd", (Path, str), "a path"),
    ("timeout", (int, float), "a number of seconds"),
)


def check_request(request: SpawnRequest) -> None:
    for name, types, wanted in _CHANGEABLE:
        if not isinstance(value := getattr(request, name), types):
            raise _changed(name, value, wanted)
    for name, value in request.env.items():
        if not isinstance(value, str):
            raise _changed(f"env[{name!r}]", value, "a text")


def _changed(name: str, value: object, wanted: str) -> LooppoolError:
    what = f"request.{name} of type {type(value).__name__}"
    return LooppoolError(f"a plugin's looppool_before_spawn made {what} (it must be {wanted})")


def storable(result: object, role: str) -> SpawnResult:
    """A result as the journal will read it back."""
    try:
        if not isinstance(result, SpawnResult):
            raise TypeError(f"it is of type {type(result).__name__}")
        return msgspec.convert(msgspec.to_builtins(result, enc_hook=str), SpawnResult, strict=False)
    except (TypeError, ValueError) as error:
        raise LooppoolError(
            f"a plugin's looppool_spawn, or its agent, gave a bad result for {role!r}: {error} "
            "(it must be a SpawnResult, with the documented types)"
        ) from None
