"""The executor: it starts a workflow for each play, and follows their journals by git."""

import asyncio
from contextlib import suppress
from typing import Any

from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import CancelledError, FailureError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

import looppool
from looppool import Ending, Handover, Outcome
from looppool_temporal.checkout import Checkout, warn
from looppool_temporal.checkpoints import Checkpoint
from looppool_temporal.connecting import connect, task_queue
from looppool_temporal.git import GitError
from looppool_temporal.workflow import Errand, PlayWorkflow

_POLL_SECONDS = 2.0
Handle = WorkflowHandle[Any, Any]


class Sender:
    def __init__(self, run: looppool.RunInfo) -> None:
        """Raises `UsageError` for the problems that can be found before any play is sent."""
        self._flags = run.options.flags
        self._queue = task_queue(self._flags)
        self._checkout = Checkout(run)
        self._is_cut_off = False
        _, workers = asyncio.run(connect(self._flags))
        if not workers and run.plays:
            warn(f"no worker is on the task queue {self._queue} yet (start `looppool worker`)")

    def __call__(self, handover: Handover) -> None:
        errands = [self._checkout.errand(*away) for away in handover.away.items()]
        if errands:
            self._checkout.send(handover.parcel, {errand.parcel_ref for errand in errands})
            try:
                asyncio.run(self._follow(errands, handover))
            finally:
                self._checkout.bring_home()

    async def _follow(self, errands: list[Errand], handover: Handover) -> None:
        client, _ = await connect(self._flags)
        handles = {errand: await self._start(client, errand) for errand in errands}
        results = {errand: asyncio.create_task(_result(handles[errand])) for errand in errands}
        while True:
            ended = {errand: task.result() for errand, task in results.items() if task.done()}
            if latest := await asyncio.to_thread(self._collect, list(results), handover):
                for errand, ending in ended.items():
                    del results[errand]
                    is_journaled = _is_journaled(ending, latest[errand.play], errand)
                    handover.hand_back(errand.play, None if is_journaled else ending)
            order = await asyncio.to_thread(handover.wait, _POLL_SECONDS) if results else "leave"
            if order == "leave":
                return
            if order:  # cancel from the back, or queued plays would take the slots that free up
                for errand in reversed(results):
                    await _cancel(handles[errand], now=order == "interrupt")

    async def _start(self, client: Client, errand: Errand) -> Handle:
        with suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                PlayWorkflow.run,
                errand,
                id=errand.workflow_id,
                task_queue=self._queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            )
        return client.get_workflow_handle_for(PlayWorkflow.run, errand.workflow_id)

    def _collect(self, errands: list[Errand], handover: Handover) -> dict[str, Checkpoint]:
        try:
            latest = self._checkout.collect(errands, handover)
        except GitError as error:
            if not self._is_cut_off:
                warn(f"the journals cannot be fetched for now: {error}")
            latest = {}
        self._is_cut_off = not latest
        return latest


async def _result(handle: Handle) -> Ending | None:
    """Wait for a workflow through outages. Return an ending if it did not finish normally."""
    while True:
        try:
            refusals = await handle.result()
        except WorkflowFailureError as error:
            return _ending(error)
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                return Ending(Outcome.FAILED, f"Temporal no longer has the workflow {handle.id}")
            await asyncio.sleep(_POLL_SECONDS)
        else:
            return next(
                (Ending(Outcome(r.outcome), r.reason, cause=r.cause) for r in refusals), None
            )


def _ending(error: BaseException) -> Ending:
    while isinstance(error.__cause__, FailureError):
        error = error.__cause__
    if isinstance(error, CancelledError):
        return Ending(Outcome.PAUSED, "stopped by `looppool stop`")
    return Ending(Outcome.FAILED, f"no worker could play it: {error}")


def _is_journaled(ending: Ending | None, last: Checkpoint, errand: Errand) -> bool:
    was_stopped = ending is not None and ending.outcome is Outcome.PAUSED
    has_ended = last.ticket == errand.ticket and last.outcome is not None
    return last.is_over(errand.ticket) or (was_stopped and has_ended)


async def _cancel(handle: Handle, *, now: bool) -> None:
    try:
        if now:
            await handle.signal(PlayWorkflow.hurry)
        await handle.cancel()
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:  # that status means it has ended
            raise looppool.LooppoolError(f"Temporal could not be told to stop: {error}") from None
