"""The executor: it starts a workflow for each play, and follows their journals by git."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import (
    ActivityError,
    CancelledError,
    FailureError,
    RetryState,
    WorkflowAlreadyStartedError,
)
from temporalio.exceptions import TimeoutError as TemporalTimeoutError
from temporalio.service import RPCError, RPCStatusCode

import looppool
from looppool import Ending, Handover, Outcome
from looppool_temporal.checkout import Checkout
from looppool_temporal.checkpoints import Checkpoint
from looppool_temporal.connection import connect, raise_unless_transient, task_queue
from looppool_temporal.git import GitError
from looppool_temporal.job import Job
from looppool_temporal.log import warn
from looppool_temporal.workflow import STOPPED, PlayWorkflow

_POLL_SECONDS = 2.0
_Call = Callable[[], Awaitable[None]]


class TemporalExecutor:
    def __init__(self, run: looppool.RunInfo) -> None:
        """Raises `UsageError` for the problems that can be found before any play is sent."""
        self._queue = task_queue(run.options.flags)
        self._checkout = Checkout(run)
        self._client, workers = asyncio.run(connect(run.options.flags))
        if not workers and run.plays:
            warn(f"no worker is on the task queue {self._queue} yet (start `looppool worker`)")

    def __call__(self, handover: Handover) -> None:
        jobs = [self._checkout.job(play, ticket) for play, ticket in handover.away.items()]
        if not jobs:
            return
        later = self._checkout.job("", handover.ticket)  # for the plays that wait for these
        self._checkout.send(handover.parcel, {job.parcel_ref for job in (*jobs, later)})
        try:
            asyncio.run(_Follower(self._client, self._queue, self._checkout, handover).follow())
        finally:
            self._checkout.bring_home()


class _Follower:
    """Follows the plays that are away, until all are back or the user leaves.

    Invariants:
    - Starts and cancellations reach the server in the order in which they fell due, and none is
      lost in an outage.
    - A play is handed back only after a fetch that began once its workflow had ended, so that
      its journal is whole.
    """

    def __init__(self, client: Client, queue: str, checkout: Checkout, handover: Handover) -> None:
        self._client, self._queue = client, queue
        self._checkout, self._handover = checkout, handover
        self._jobs: dict[str, Job] = {}
        """The job of each play that is away, by the play's id."""
        self._results: dict[Job, asyncio.Task[Ending | None]] = {}
        self._due: deque[_Call] = deque()
        self._is_server_down = False
        self._is_remote_down = False

    async def follow(self) -> None:
        self._add_new_plays()
        try:
            while True:
                await self._make_calls()
                await self._hand_back_ended()
                if not self._jobs:
                    return
                seconds = 0 if self._due and not self._is_server_down else _POLL_SECONDS
                order = await asyncio.to_thread(self._handover.wait, seconds)
                if order == "leave":
                    return
                if order:
                    self._cancel_all(now=order == "interrupt")
        finally:
            for task in self._results.values():
                task.cancel()  # or asyncio would print the same refusal for each play

    def _add_new_plays(self) -> None:
        for play, ticket in self._handover.away.items():
            if play not in self._jobs:
                self._jobs[play] = self._checkout.job(play, ticket)
                self._due.append(partial(self._start, self._jobs[play]))

    def _cancel_all(self, *, now: bool) -> None:
        """The last is cancelled first, or queued plays would take the slots that free up."""
        for job in reversed(self._jobs.values()):
            self._due.append(partial(_cancel, self._client, job, now=now))

    async def _make_calls(self) -> None:
        """Make the calls in order. If the server is down, leave the rest for the next round."""
        try:
            while self._due:
                await self._due[0]()
                self._due.popleft()
        except RPCError as error:
            raise_unless_transient(self._client, error)
            if not self._is_server_down:
                warn(f"Temporal cannot be reached for now, and is tried again: {error}")
        self._is_server_down = bool(self._due)

    async def _start(self, job: Job) -> None:
        with suppress(WorkflowAlreadyStartedError):
            await self._client.start_workflow(
                PlayWorkflow.run,
                job,
                id=job.workflow_id,
                task_queue=self._queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            )
        self._results[job] = asyncio.create_task(_result(self._client, job))

    async def _hand_back_ended(self) -> None:
        ended = {job: task.result() for job, task in self._results.items() if task.done()}
        latest = await asyncio.to_thread(self._fetch_journals)
        if latest is None:
            return
        for job, ending in ended.items():
            del self._jobs[job.play], self._results[job]
            is_journaled = _is_journaled(ending, latest[job.play], job)
            self._handover.hand_back(job.play, None if is_journaled else ending)
        self._add_new_plays()  # those that were waiting for the ones that have ended

    def _fetch_journals(self) -> dict[str, Checkpoint] | None:
        """Return each play's latest checkpoint, or None if the remote is out of reach."""
        try:
            latest = self._checkout.collect(list(self._jobs.values()), self._handover)
        except GitError as error:
            if not self._is_remote_down:
                warn(f"the journals cannot be fetched for now: {error}")
            latest = None
        self._is_remote_down = latest is None
        return latest


async def _result(client: Client, job: Job) -> Ending | None:
    """Wait for a workflow through outages. Return an ending if it did not finish normally."""
    handle = client.get_workflow_handle_for(PlayWorkflow.run, job.workflow_id)
    while True:
        try:
            refusals = await handle.result()
        except WorkflowFailureError as error:
            return _ending(error)
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                return Ending(Outcome.FAILED, f"Temporal no longer has the workflow {handle.id}")
            raise_unless_transient(client, error)
            await asyncio.sleep(_POLL_SECONDS)
        else:
            if not refusals:
                return None
            refusal = refusals[0]
            return Ending(Outcome(refusal.outcome), refusal.reason, cause=refusal.cause)


def _ending(failure: WorkflowFailureError) -> Ending:
    error: BaseException = failure
    while isinstance(error.__cause__, FailureError):
        error = error.__cause__
    if isinstance(error, CancelledError) or _was_stopped_unheard(failure.cause):
        return STOPPED
    return Ending(Outcome.FAILED, f"no worker could play it: {error}")


def _was_stopped_unheard(error: BaseException) -> bool:
    """True if the play was cancelled, and its worker died before it could answer."""
    return (
        isinstance(error, ActivityError)
        and error.retry_state is RetryState.CANCEL_REQUESTED
        and isinstance(error.cause, TemporalTimeoutError)
    )


def _is_journaled(ending: Ending | None, last: Checkpoint, job: Job) -> bool:
    """True if the play's own journal says how it ended, so that `ending` need not be added."""
    was_stopped = ending is not None and ending.outcome is Outcome.PAUSED
    has_ended = last.ticket == job.ticket and last.outcome is not None
    return last.is_over(job.ticket) or (was_stopped and has_ended)


async def _cancel(client: Client, job: Job, *, now: bool) -> None:
    handle = client.get_workflow_handle_for(PlayWorkflow.run, job.workflow_id)
    try:
        if now:
            await handle.signal(PlayWorkflow.hurry)
        await handle.cancel()
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:  # that status means it has ended
            raise
