"""The executor: it starts a workflow for each play, and follows their journals by git."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import CancelledError, FailureError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

import looppool
from looppool import Ending, Handover, Outcome
from looppool_temporal.checkout import Checkout, warn
from looppool_temporal.checkpoints import Checkpoint
from looppool_temporal.connecting import connect, raise_unless_passing, task_queue
from looppool_temporal.git import GitError
from looppool_temporal.workflow import Errand, PlayWorkflow

_POLL_SECONDS = 2.0
Call = Callable[[], Awaitable[None]]


class Sender:
    def __init__(self, run: looppool.RunInfo) -> None:
        """Raises `UsageError` for the problems that can be found before any play is sent."""
        self._flags = run.options.flags
        self._queue = task_queue(self._flags)
        self._checkout = Checkout(run)
        self._is_cut_off = self._is_down = False
        self._client, workers = asyncio.run(connect(self._flags))
        if not workers and run.plays:
            warn(f"no worker is on the task queue {self._queue} yet (start `looppool worker`)")

    def __call__(self, handover: Handover) -> None:
        errands = [self._checkout.errand(*away) for away in handover.away.items()]
        if errands:
            later = self._checkout.errand("", handover.ticket)  # for the plays that wait for these
            self._checkout.send(handover.parcel, {e.parcel_ref for e in (*errands, later)})
            try:
                asyncio.run(self._follow(errands, handover))
            finally:
                self._checkout.bring_home()

    async def _follow(self, errands: list[Errand], handover: Handover) -> None:
        results: dict[Errand, asyncio.Task[Ending | None]] = {}

        async def start(errand: Errand) -> None:
            await self._start(errand)
            results[errand] = asyncio.create_task(_result(self._client, errand))

        due: deque[Call] = deque(partial(start, errand) for errand in errands)
        try:
            while True:
                await self._make_calls(due)
                ended = {errand: task.result() for errand, task in results.items() if task.done()}
                if latest := await asyncio.to_thread(self._collect, errands, handover):
                    errands = [errand for errand in errands if errand not in ended]
                    for errand, ending in ended.items():
                        del results[errand]
                        is_journaled = _is_journaled(ending, latest[errand.play], errand)
                        handover.hand_back(errand.play, None if is_journaled else ending)
                    known = {errand.play for errand in errands}
                    for play in (play for play in handover.away if play not in known):
                        errands.append(self._checkout.errand(play, handover.away[play]))
                        due.append(partial(start, errands[-1]))
                if not errands:
                    return
                seconds = 0 if due and not self._is_down else _POLL_SECONDS
                if (order := await asyncio.to_thread(handover.wait, seconds)) == "leave":
                    return
                if order:  # cancel from the back, or queued plays would take the slots that free up
                    cancel = partial(_cancel, self._client, now=order == "interrupt")
                    due.extend(partial(cancel, errand) for errand in reversed(errands))
        finally:
            for task in results.values():
                task.cancel()  # or asyncio would print the same refusal for each play

    async def _make_calls(self, due: deque[Call]) -> None:
        """Make the calls in order. If the server is down, leave the rest for the next round."""
        try:
            while due:
                await due[0]()
                due.popleft()
        except RPCError as error:
            raise_unless_passing(self._client, error)
            if not self._is_down:
                warn(f"Temporal cannot be reached for now, and is tried again: {error}")
        self._is_down = bool(due)

    async def _start(self, errand: Errand) -> None:
        with suppress(WorkflowAlreadyStartedError):
            await self._client.start_workflow(
                PlayWorkflow.run,
                errand,
                id=errand.workflow_id,
                task_queue=self._queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            )

    def _collect(self, errands: list[Errand], handover: Handover) -> dict[str, Checkpoint]:
        try:
            latest = self._checkout.collect(errands, handover)
        except GitError as error:
            if not self._is_cut_off:
                warn(f"the journals cannot be fetched for now: {error}")
            latest = {}
        self._is_cut_off = not latest
        return latest


async def _result(client: Client, errand: Errand) -> Ending | None:
    """Wait for a workflow through outages. Return an ending if it did not finish normally."""
    handle = client.get_workflow_handle_for(PlayWorkflow.run, errand.workflow_id)
    while True:
        try:
            refusals = await handle.result()
        except WorkflowFailureError as error:
            return _ending(error)
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                return Ending(Outcome.FAILED, f"Temporal no longer has the workflow {handle.id}")
            raise_unless_passing(client, error)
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


async def _cancel(client: Client, errand: Errand, *, now: bool) -> None:
    handle = client.get_workflow_handle_for(PlayWorkflow.run, errand.workflow_id)
    try:
        if now:
            await handle.signal(PlayWorkflow.hurry)
        await handle.cancel()
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:  # that status means it has ended
            raise
