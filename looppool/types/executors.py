"""Playing a run's plays on other machines.

An executor has two halves, and whatever it likes between them. Where the run was started, it is
given a `Handover`. Where a play is played, it calls `looppool.take_over` with an `Uplink`.
"""

from collections.abc import Callable, Mapping
from typing import Literal, Protocol

from msgspec import Struct

from looppool.types.outcomes import Ending

Files = Mapping[str, bytes]
"""What a play's folder holds, by relative path. Its `transcripts/` need not travel."""


class Handover(Protocol):
    """The runner's services to an executor."""

    @property
    def ticket(self) -> int:
        """Identifies this runner's turn at the run. Each `resume` has a higher one."""

    @property
    def parcel(self) -> bytes:
        """The playbook and the user's input, for `take_over`. Its secrets are not masked."""

    @property
    def away(self) -> Mapping[str, int]:
        """The plays that are in the executor's hands, each with the ticket that it left under.

        One with an earlier ticket was left going by an earlier runner: follow it, and start it
        only if that runner never did.
        """

    def receive(self, play_id: str, files: Files) -> None:
        """Store a play's folder as it now stands, and show the records that are new."""

    def hand_back(self, play_id: str, unjournaled: Ending | None = None) -> None:
        """Nothing is playing this play any more. Give an ending if its journal could not."""

    def wait(self, seconds: float) -> Literal["pause", "interrupt", "leave"] | None:
        """Sleep, unless the user wants something, and say what.

        `pause` and `interrupt` are `looppool stop` without and with `--now`. `leave` is a signal,
        such as Ctrl-C: return at once. Plays that are not handed back stay away until `resume`.
        """


Executor = Callable[[Handover], None]
"""Has the plays that are away played, and returns once it has handed each of them back."""


class Elsewhere(Struct, frozen=True):
    """Where the other plays of a run stand."""

    cost_usd: float = 0.0
    unsuccessful: int = 0
    """Those that ended aborted, exhausted or failed under the current ticket."""


class Uplink(Protocol):
    """What a play that was taken over needs from the rest of its run."""

    @property
    def halt(self) -> Ending | None:
        """Set to end the play: at once if it is `interrupted`, or else before its next spawn."""

    def elsewhere(self) -> Elsewhere:
        """Asked before the play and each agent's spawn, under `--max-cost` or `--maxfail`."""

    def latest(self) -> str:
        """The commit that the run's branch is at, fetched into the project."""

    def advance(self, base: str, merged: str) -> bool:
        """Move the run's branch from `base` to `merged`. False if it is no longer at `base`."""
