"""A checkpoint is a commit of a play's folder, with the `Checkpoint` as JSON in its message.

It holds the journal, and not the project's files. Those go on the play's branch, where whatever the
play has not committed itself is in a carrier: a commit that only takes work to the next worker.
"""

import dataclasses
import json
from pathlib import Path

from looppool_temporal.git import Files, Git
from looppool_temporal.job import journals_ref

IN_PROGRESS = "{}: work in progress"
"""The subject of a carrier that holds uncommitted files, given the play's id."""
JOINED = "{}: checkpoint"
"""The subject of a carrier that merges in the remote's branch, so that no push needs force."""


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    ticket: int = 0
    attempt: int = 0
    """`ticket` and `attempt` identify the play's holder. A later holder may take the play over."""
    begun: bool = False
    """True if the journal has records that were written under this ticket."""
    outcome: str | None = None
    """The play's outcome under this holder, or None while it is still playing."""
    cost_usd: float = 0.0
    branch: str | None = None
    head: str | None = None
    """The last commit that the play itself made."""
    work: str | None = None
    """What was pushed to `branch`: `head`, with the files that were not committed yet."""

    @property
    def holder(self) -> tuple[int, int]:
        return self.ticket, self.attempt

    def is_over(self, ticket: int) -> bool:
        """True if the play that was sent under `ticket` has been played to its end."""
        return self.ticket == ticket and self.outcome not in (None, "interrupted")

    def to_message(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_message(cls, message: str) -> "Checkpoint":
        """Fields that only a newer worker knows are passed over."""
        known = {field.name for field in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in json.loads(message).items() if name in known})

    @classmethod
    def at(cls, git: Git, commit: str | None) -> "Checkpoint":
        return cls.from_message(git("log", "-1", "--format=%B", commit, "--")) if commit else cls()


def fetch_all(git: Git, remote: str, run: str) -> dict[str, tuple[str, Checkpoint]]:
    """Fetch the latest checkpoint of each of a run's plays, with its commit, keyed by ref."""
    refs = journals_ref(run)
    git.fetch(remote, f"+{refs}*:{refs}*")
    listing = git("for-each-ref", "--format=%(refname) %(objectname) %(subject)", refs)
    rows = (line.split(" ", 2) for line in listing.splitlines())
    return {ref: (commit, Checkpoint.from_message(message)) for ref, commit, message in rows}


def is_carrier(subject: str, play_id: str) -> bool:
    return subject in (IN_PROGRESS.format(play_id), JOINED.format(play_id))


def travelling_files(play_folder: Path) -> Files:
    """Read what a checkpoint holds of a play's folder. Transcripts stay on the worker."""
    files = {}
    for path in play_folder.rglob("*"):
        name = path.relative_to(play_folder)
        stays = name.parts[0] == "transcripts" or ".git" in name.parts
        if not stays and path.is_file() and not path.is_symlink():
            files[name.as_posix()] = path.read_bytes()
    return files
