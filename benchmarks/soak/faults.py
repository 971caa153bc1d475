"""The faults of the stand-in, as turns of its script."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

Acts = dict[str, Any]

OUTAGES = ("API Error: 529 Overloaded", "API Error: 500 Internal server error")
BREAKAGES = (
    "Prompt is too long",
    "API Error: 400 messages.4: tool_use ids were found without tool_result blocks",
)
FAULTS: list[Acts] = [
    {"turn_away": OUTAGES[0]},
    {"fail": OUTAGES[1]},
    *({"break_conversation": error} for error in BREAKAGES),
    {"fail": "Something else went wrong"},
    {"exit": -9},
    {"hang": True},
    {"limit": -60},
    {"raw": "\xff not JSON\n"},
    {"shell": "nohup sleep 999 &"},
]
_FINAL = {"turn_away", "fail", "break_conversation", "limit"}


def dealt(faults: Sequence[Acts], rate: float, chance: random.Random) -> Iterator[Acts]:
    """A fault or none for each turn. No fault comes again before all the others have come."""
    while True:
        for fault in chance.sample(faults, len(faults)):
            while chance.random() > rate:
                yield {}
            # An outage may go on for several turns.
            yield from [fault] * (chance.randint(1, 3) if "turn_away" in fault else 1)


def saying(text: str, acts: Acts) -> Acts:
    """Add a reply to a turn, unless it ends in a failure."""
    return acts if acts.keys() & _FINAL else acts | {"say": text}
