"""`looppool worker`: the activity, which heartbeats while a thread plays."""

import argparse
import asyncio
import logging
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, TemporalError
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

import looppool
from looppool import Ending, Outcome
from looppool_temporal.attempt import Attempt
from looppool_temporal.connection import (
    connect,
    count_workers,
    raise_unless_transient,
    task_queue,
    unusable,
)
from looppool_temporal.job import Job
from looppool_temporal.log import log
from looppool_temporal.ownership import Superseded
from looppool_temporal.workflow import ACTIVITY, STOPPED, PlayWorkflow, Refusal

_HEARTBEAT = timedelta(seconds=10)
"""The longest time between heartbeats, and so the longest before a worker hears of `stop`."""
_TICK_SECONDS = 0.5
_WATCH_SECONDS = 5.0


def work(args: argparse.Namespace) -> int:
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.ERROR)
    log.setLevel(logging.INFO)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # nobody is here to answer a question
    try:
        args.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise looppool.UsageError(f"{args.folder}: {error.strerror} (give --folder)") from None
    try:
        asyncio.run(_serve(args))
    except RuntimeError as error:  # as for a key that may look at the task queue, but not poll it
        if "Poll failure" not in str(error.__cause__):
            raise
        raise unusable(args.temporal, error.__cause__ or error) from None
    return 0


async def _serve(args: argparse.Namespace) -> None:
    client, _ = await connect(vars(args))
    queue = task_queue(vars(args))
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        del os.environ[name]  # agents inherit the environment
    told_to_end = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, told_to_end.set)
    with ThreadPoolExecutor(args.slots) as threads:
        async with Worker(
            client,
            task_queue=queue,
            workflows=[PlayWorkflow],
            activities=[_Player(args, threads).play],
            workflow_runner=UnsandboxedWorkflowRunner(),  # the workflow makes only one call
            max_cached_workflows=0,  # otherwise a dead worker would delay its cached workflows
            max_concurrent_activities=args.slots,
            max_heartbeat_throttle_interval=_HEARTBEAT,
            disable_eager_activity_execution=True,
        ):
            log.info("waiting for plays on %s at %s, %d at once", queue, args.temporal, args.slots)
            watch = asyncio.create_task(_watch(client, queue))
            watch.add_done_callback(lambda _: told_to_end.set())
            await told_to_end.wait()
            log.info("handing plays back")
    if watch.done():
        watch.result()


async def _watch(client: Client, queue: str) -> None:
    """Raise once the server refuses the worker. The SDK would first poll on for a minute."""
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        try:
            await count_workers(client, queue)
        except RPCError as error:
            raise_unless_transient(client, error)


class _Player:
    def __init__(self, args: argparse.Namespace, threads: ThreadPoolExecutor) -> None:
        self._folder = args.folder.resolve()
        self._allowed_remotes = args.allowed
        self._threads = threads
        self._free_slots = set(range(args.slots))

    @activity.defn(name=ACTIVITY)
    async def play(self, job: Job) -> list[Refusal]:
        """The result has one `Refusal` if the run's own limits halted the play, or else none."""
        number = activity.info().attempt
        log.info("%r of run %s: attempt %d", job.play, job.run, number)
        slot = min(self._free_slots)
        self._free_slots.remove(slot)
        try:
            self._admit(job)
            attempt = Attempt(job, number, self._folder, slot)
            result = await self._play_with_heartbeats(attempt)
        except looppool.LooppoolError as error:
            log.info("%r: %r", job.play, str(error))
            is_final = isinstance(error, Superseded | looppool.UsageError)
            raise ApplicationError(str(error), non_retryable=is_final) from None
        finally:
            self._free_slots.add(slot)
        outcome = result.outcome if result else "played already"
        log.info("%r: %s", job.play, outcome)
        cancelled = activity.cancellation_details()
        if cancelled and cancelled.cancel_requested and outcome != Outcome.COMPLETED:
            raise asyncio.CancelledError
        if outcome is Outcome.INTERRUPTED:
            raise ApplicationError("the worker handed the play back")
        halt = result.halt if result else None
        return [Refusal(halt.outcome, halt.reason, halt.cause)] if halt else []

    def _admit(self, job: Job) -> None:
        for remote in (job.remote, job.journal_remote):
            if self._allowed_remotes and remote not in self._allowed_remotes:
                raise looppool.UsageError(f"the worker refuses {remote} (see --allow-remote)")

    async def _play_with_heartbeats(self, attempt: Attempt) -> looppool.RunResult | None:
        playing = asyncio.get_running_loop().run_in_executor(self._threads, attempt.play)
        while not playing.done():
            activity.heartbeat()
            with suppress(asyncio.CancelledError):  # the play must end by itself, and be pushed
                await asyncio.wait([playing], timeout=_TICK_SECONDS)
                attempt.link.halt = await _halt()
        return playing.result()


async def _halt() -> Ending | None:
    """Return the ending with which the current activity's play must stop, if it must."""
    if activity.is_worker_shutdown():
        return Ending(Outcome.INTERRUPTED, "its worker was shut down", signal.SIGTERM)
    if not (cancelled := activity.cancellation_details()):
        return None
    if not cancelled.cancel_requested:
        return Ending(Outcome.INTERRUPTED, "Temporal has taken it from its worker", signal.SIGTERM)
    workflow = activity.client().get_workflow_handle(activity.info().workflow_id or "")
    with suppress(TemporalError):
        if await workflow.query(PlayWorkflow.is_urgent, rpc_timeout=timedelta(seconds=2)):
            return Ending(Outcome.INTERRUPTED, "stopped by `looppool stop --now`")
    return STOPPED
