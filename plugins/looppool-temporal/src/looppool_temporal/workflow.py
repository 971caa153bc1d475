"""One play is one workflow, with one activity. Temporal sees only ids and git references.

The names and fields here are in the histories of running workflows: add to them, change none.
"""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from looppool import Ending, Outcome
from looppool_temporal.job import Job

ACTIVITY = "looppool.play"
STOPPED = Ending(Outcome.PAUSED, "stopped by `looppool stop`")
"""The ending of a play whose workflow was cancelled."""
_ATTEMPTS = 20
"""Each attempt may pay for a spawn again, so a play that kills its workers must stop somewhere."""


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
    async def run(self, job: Job) -> list[Refusal]:
        refusals: list[Refusal] = await workflow.execute_activity(
            ACTIVITY,
            job,
            result_type=list[Refusal],
            start_to_close_timeout=timedelta(days=365),  # the play's own budgets end it
            heartbeat_timeout=timedelta(seconds=job.heartbeat_seconds),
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
