"""One play is one workflow, with one activity. Temporal sees only ids and git references.

The names and fields here are in the histories of running workflows: add to them, change none.
"""

import hashlib
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "looppool.play"
_ATTEMPTS = 20
"""Each attempt may pay for a spawn again, so a play that kills its workers must stop somewhere."""


@dataclass(frozen=True)
class Errand:
    run: str
    play: str
    ticket: int
    remote: str
    journal_remote: str
    commit: str
    prefix: str
    """The project's folder within the repository."""
    merges_into: str | None
    heartbeat_seconds: int
    submodules: tuple[str, ...] = ()
    """Those that the user's checkout has."""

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
    return f"refs/looppool/{run}/plays/"


@dataclass(frozen=True)
class Refusal:
    """Why a play was not played, as under `--max-cost`."""

    outcome: str
    reason: str
    cause: str = ""


@workflow.defn(name="looppool.play")
class PlayWorkflow:
    def __init__(self) -> None:
        self._is_urgent = False

    @workflow.run
    async def run(self, errand: Errand) -> list[Refusal]:
        refusals: list[Refusal] = await workflow.execute_activity(
            ACTIVITY,
            errand,
            result_type=list[Refusal],
            start_to_close_timeout=timedelta(days=365),  # the play's own budgets end it
            heartbeat_timeout=timedelta(seconds=errand.heartbeat_seconds),
            retry_policy=RetryPolicy(maximum_attempts=_ATTEMPTS),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        return refusals

    @workflow.signal
    def hurry(self) -> None:
        """Make a cancellation interrupt the current spawn instead of waiting for it."""
        self._is_urgent = True

    @workflow.query
    def is_urgent(self) -> bool:
        return self._is_urgent
