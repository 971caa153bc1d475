"""Reaching the server, with the SDK's own environment variables and `temporal.toml`."""

import os
from collections.abc import Mapping
from typing import Any

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig

import looppool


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
        queue = await client.workflow_service.describe_task_queue(
            DescribeTaskQueueRequest(
                namespace=client.namespace,
                task_queue=TaskQueue(name=task_queue(flags)),
                task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
            )
        )
    except Exception as error:  # the SDK's core raises plain `RuntimeError`s
        said = " ".join(str(error).split())[:300]
        raise looppool.UsageError(
            f"Temporal at {flags['temporal']} cannot be used: {said} "
            "(check the address, --namespace, TEMPORAL_API_KEY and TEMPORAL_TLS)"
        ) from None
    return client, len(queue.pollers)
