"""Reaching the server, with the SDK's own environment variables and `temporal.toml`."""

import os
from collections.abc import Mapping
from typing import Any

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError
from temporalio.service import RPCStatusCode as Status

import looppool

_TRANSIENT = (
    Status.UNAVAILABLE,
    Status.DEADLINE_EXCEEDED,
    Status.RESOURCE_EXHAUSTED,
    Status.ABORTED,
    # A connection that breaks gives one of these.
    Status.CANCELLED,
    Status.INTERNAL,
    Status.UNKNOWN,
)
_REFUSALS = (Status.UNAUTHENTICATED, Status.PERMISSION_DENIED)


def task_queue(flags: Mapping[str, Any]) -> str:
    return flags.get("temporal_task_queue") or os.environ.get("TEMPORAL_TASK_QUEUE") or "looppool"


async def connect(flags: Mapping[str, Any]) -> tuple[Client, int]:
    """Return a client that the server accepts, and how many workers lately polled for plays."""
    try:
        config = ClientConfig.load_client_connect_config(flags.get("temporal_profile"))
        config["target_host"] = flags["temporal"]
        if namespace := flags.get("temporal_namespace"):
            config["namespace"] = namespace
        client = await Client.connect(**config)
        return client, await count_workers(client, task_queue(flags))
    except Exception as error:  # the SDK's core raises plain `RuntimeError`s
        raise unusable(flags["temporal"], error) from None


async def count_workers(client: Client, queue: str) -> int:
    described = await client.workflow_service.describe_task_queue(
        DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
    )
    return len(described.pollers)


def raise_unless_transient(client: Client, error: RPCError) -> None:
    """Return if waiting can heal the error. Otherwise raise `UsageError`, with the way out."""
    is_failing_over = error.status is Status.FAILED_PRECONDITION and "not active" in error.message
    if error.status not in _TRANSIENT and not is_failing_over:
        raise unusable(client.service_client.config.target_host, error) from None


def unusable(address: str, error: BaseException) -> looppool.UsageError:
    way_out = "check the address, --namespace, TEMPORAL_API_KEY and TEMPORAL_TLS"
    if isinstance(error, RPCError) and error.status in _REFUSALS:
        way_out = "set TEMPORAL_API_KEY to a key that is valid for the namespace"
    said = " ".join(str(error).split())[:300]
    return looppool.UsageError(f"Temporal at {address} cannot be used: {said} ({way_out})")
