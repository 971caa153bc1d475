"""Playing a run's plays on other machines.

An executor has two halves, which may communicate in any way. The half on the machine that started
the run is given a `Handover`. The half on a worker calls `looppool.take_over` with an `Uplink`.
"""

from collections.abc import Callable, Mapping
from typing import Literal, Protocol

from msgspec import Struct

from looppool.types.outcomes import Ending

FolderFiles = Mapping[str, bytes]
"""The files in a play's stored folder, by relative path. `transcripts/` may be left out."""


class Handover(Protocol):
    """The runner's services to an executor."""

    @property
    def ticket(self) -> int:
        """A number that identifies this runner of the run. Each `resume` has a higher one."""

    @property
    def parcel(self) -> bytes:
        """The playbook and the user's input, for `take_over`. Its secrets are not masked."""

    @property
    def away(self) -> Mapping[str, int]:
        """The plays that the executor now has, each with the ticket under which it was sent.

        A play with an earlier ticket was left running by an earlier runner. Follow it, and start it
        only if that runner never did.

        A play whose task needs others is added by the `hand_back` of the last of those. If the
        executor returns without it, the executor is called again.
        """

    def receive(self, play_id: str, files: FolderFiles) -> None:
        """Store a play's files as they now stand, and show the records that are new."""

    def hand_back(self, play_id: str, unjournaled: Ending | None = None) -> None:
        """Report that a play has stopped. Pass its ending if that could not be journaled."""

    def wait(self, seconds: float) -> Literal["pause", "interrupt", "leave"] | None:
        """Sleep for `seconds` and return None, or return early with the user's request.

        `pause` and `interrupt` are `looppool stop` without and with `--now`. `leave` is a signal,
        such as Ctrl-C: return at once. Plays that are not handed back stay away until `resume`.
        """


Executor = Callable[[Handover], None]
"""A function that gets the `away` plays played, and returns once it has handed each one back."""


class Elsewhere(Struct, frozen=True):
    """The totals of a run's other plays."""

    cost_usd: float = 0.0
    """What they have cost so far, in US dollars."""
    unsuccessful: int = 0
    """The number of plays that ended aborted, exhausted or failed under the current ticket."""


class Uplink(Protocol):
    """What a play that was taken over needs from the rest of its run."""

    @property
    def halt(self) -> Ending | None:
        """An ending here stops the play: at once if `interrupted`, or else before a spawn."""

    def elsewhere(self) -> Elsewhere:
        """Return the other plays' totals, for `--max-cost` and `--maxfail`.

        Under those flags, this is called before the play and before each agent spawn.
        """

    def latest(self) -> str:
        """Fetch the tip of the run's branch into the project, and return its commit."""

    def advance(self, base: str, merged: str) -> bool:
        """Move the run's branch from `base` to `merged`. False if it is no longer at `base`."""
