"""What a worker is sent for one play, and the refs under which it finds the rest.

A `Job` is in the history of each running workflow. So a field may be added, with a default, but
none may be renamed or removed.
"""

import hashlib
from dataclasses import dataclass

PARCEL_FILE = "parcel.json"
"""The one file of the commit at `Job.parcel_ref`."""


@dataclass(frozen=True)
class Job:
    run: str
    play: str
    ticket: int
    """It identifies one handing over of the play. A later one has a higher ticket."""
    remote: str
    journal_remote: str
    commit: str
    """The commit that the run began at."""
    prefix: str
    """The project's folder within the repository."""
    merges_into: str | None
    heartbeat_seconds: int
    submodules: tuple[str, ...] = ()
    """The paths of the submodules that the user has checked out."""

    @property
    def key(self) -> str:
        """A hash of the play's id, which may hold characters that a ref's name cannot."""
        return hashlib.sha256(self.play.encode(errors="replace")).hexdigest()[:16]

    @property
    def workflow_id(self) -> str:
        return f"looppool/{self.run}/{self.key}/{self.ticket}"

    @property
    def parcel_ref(self) -> str:
        return f"refs/looppool/{self.run}/parcels/{self.ticket}"

    @property
    def journal_ref(self) -> str:
        return journals_ref(self.run) + self.key


def journals_ref(run: str) -> str:
    """Return the prefix of the refs that hold a run's journals."""
    return f"refs/looppool/{run}/plays/"
