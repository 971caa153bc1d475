"""A real Temporal server on loopback, real workers, and bare repositories as remotes.

No test needs anything to be quick. A spawn is caught in flight by holding it until the test
deletes a file, and no heartbeat is ever late unless the test says so, with `Team.time_out`. The one
deadline is that of the whole test, and it only keeps a failure from hanging.
"""

import asyncio
import json
import os
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import textwrap
import threading
import time
import uuid
from contextlib import suppress

import pytest
from looppool_temporal.connection import count_workers
from temporalio.api.activity.v1 import ActivityOptions
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import UpdateActivityOptionsRequest
from temporalio.client import Client

TEST_SECONDS = 600
HEARTBEAT_TIMEOUT_SECONDS = 3600
"""This is longer than any test, so a worker that is short of CPU keeps its plays."""

FREQUENT_HEARTBEATS = """
import datetime, sys, looppool.cli, looppool_temporal.worker
looppool_temporal.worker._HEARTBEAT = datetime.timedelta(seconds=1)
sys.exit(looppool.cli.main())
"""

AGENT = '''
"""An agent that logs each spawn outside the project, and can be held in the middle of one."""

import os
import time
from contextlib import suppress
from pathlib import Path

import looppool

OUTSIDE = Path(os.environ["OUTSIDE"])


class Scripted(looppool.Agent):
    keys = frozenset({"session", "permissions"})
    reports_cost = True

    def spawn(self, request):
        name = f"{request.vars.get('item', 'it')}-{request.role}"
        worker = os.environ["WORKER"]
        with (OUTSIDE / "spawns").open("a") as log:
            log.write(f"{name} {worker}\\n")
        (OUTSIDE / f"prompt-{name}-{request.iteration}").write_text(request.prompt)
        while (OUTSIDE / f"hold-{name}-{worker}").exists():
            if request.host.interrupted:
                return looppool.SpawnResult(exit_code=-1, error="cut", interrupted=True)
            time.sleep(0.02)
        with suppress(FileNotFoundError):
            (OUTSIDE / f"outage-{name}").unlink()
            return looppool.SpawnResult(exit_code=1, error="down", cost_usd=0.0, outage=True)
        (request.cwd / f"{name}.txt").write_text(worker)
        return looppool.SpawnResult("Done.", cost_usd=1.0, session_id="a-conversation")


@looppool.hookimpl
def looppool_agents():
    return {"scripted": Scripted}
'''


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.timeout(TEST_SECONDS))


def eventually(condition):
    while not (value := condition()):
        time.sleep(0.05)
    return value


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    if not (program := shutil.which("temporal")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the temporal CLI is not on PATH")
    env = {"HOME": str(tmp_path_factory.mktemp("temporal"))}
    # The server cannot choose its own port. While this socket is bound, the system gives the port
    # to nobody else, and since it does not listen, the server can still take it by number.
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("", 0))
        port = reservation.getsockname()[1]
        argv = [program, "server", "start-dev", "--headless", "--log-level", "error"]
        argv += ["--ip", "127.0.0.1", "--port", str(port)]
        argv += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
        with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                # It prints its address once it serves.
                assert any(f":{port}" in line for line in server.stdout), "the server did not start"
                yield f"127.0.0.1:{port}"
            finally:
                server.kill()


class Server:
    """What the server knows of a test's task queue, asked for directly and not by the gateway."""

    def __init__(self, address, queue):
        self._client, self._queue = asyncio.run(Client.connect(address)), queue

    def is_polled(self, queue=None):
        return asyncio.run(count_workers(self._client, queue or self._queue)) > 0

    def activities(self):
        """The activity of each play that has not ended, by the id of its workflow."""

        async def described():
            listed = self._client.list_workflows(f"TaskQueue = '{self._queue}'")
            return [await self._client.get_workflow_handle(w.id).describe() async for w in listed]

        return {
            workflow.id: activity
            for workflow in asyncio.run(described())
            for activity in workflow.raw_description.pending_activities
        }

    def set_heartbeat_timeout(self, workflow_id, activity, seconds):
        request = UpdateActivityOptionsRequest(
            namespace=self._client.namespace,
            execution=WorkflowExecution(workflow_id=workflow_id),
            id=activity.activity_id,
            activity_options=ActivityOptions(heartbeat_timeout={"seconds": seconds}),
            update_mask={"paths": ["heartbeat_timeout"]},
        )
        asyncio.run(self._client.workflow_service.update_activity_options(request, retry=True))


class Gateway(socketserver.ThreadingTCPServer):
    """Stands before the server, which checks no keys, and can answer every call with an error."""

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Passage)
        self.upstream, self.address = upstream, f"127.0.0.1:{self.server_address[1]}"
        self.status, self.connections = None, []

    def answer_with(self, status):
        """None lets calls through again."""
        self.status = status
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Passage(socketserver.StreamRequestHandler):
    HEADERS, SETTINGS, ENDS_THE_CALL = 1, 4, 5

    def handle(self):
        self.server.connections.append(self.request)
        with suppress(OSError):
            if status := self.server.status:
                self.refuse(status)
            else:
                self.relay()

    def relay(self):
        with socket.create_connection(self.server.upstream.split(":")) as upstream:
            ends = {self.request: upstream, upstream: self.request}
            while data := (source := select.select(ends, [], [])[0][0]).recv(65536):
                ends[source].sendall(data)

    def refuse(self, status):
        """Speak just enough HTTP/2 to end each call with a gRPC status."""
        fields = [b":status", b"200", b"content-type", b"application/grpc"]
        fields += [b"grpc-status", b"%d" % status, b"grpc-message", b"turned away"]
        block = b"".join(b"\0" * (n % 2 == 0) + bytes([len(f)]) + f for n, f in enumerate(fields))
        self.rfile.read(24)  # the client's greeting
        self.send(self.SETTINGS, 0, bytes(4), b"")
        while len(head := self.rfile.read(9)) == 9:
            self.rfile.read(int.from_bytes(head[:3]))
            if head[3] == self.HEADERS:
                self.send(self.HEADERS, self.ENDS_THE_CALL, head[5:], block)

    def send(self, kind, flags, stream, payload):
        self.wfile.write(len(payload).to_bytes(3) + bytes([kind, flags]) + stream + payload)


@pytest.fixture
def gateway(team):
    with Gateway(team.address) as gateway:
        threading.Thread(target=gateway.serve_forever, args=[0.01]).start()
        yield gateway
        gateway.shutdown()


class Team:
    """A user's checkout, its remotes, and workers that share nothing else but the log."""

    eventually = staticmethod(eventually)

    def __init__(self, folder, address):
        self.folder, self.address, self.project = folder, address, folder / "project"
        self.processes = []
        self.env = {
            "HOME": str(folder),
            "PATH": os.pathsep.join(["/usr/local/bin", os.defpath]),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "OUTSIDE": str(folder),
            "TEMPORAL_TASK_QUEUE": uuid.uuid4().hex,
        }
        self.server = Server(address, self.env["TEMPORAL_TASK_QUEUE"])
        self.project.mkdir()
        self.git("init", "-q", "-b", "main")
        for remote in ("origin", "journals"):
            self.git("init", "-q", "--bare", "-b", "main", str(folder / remote))
            self.git("remote", "add", remote, f"../{remote}")

    def git(self, *args):
        argv = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *args]
        return subprocess.check_output(argv, cwd=self.project, env=self.env, text=True).strip()

    def commit(self, playbook, push=True):
        header = "plugins: [agent.py]\ndefaults: {agent: scripted, permissions: edit}\n"
        (self.project / "loop.yml").write_text(header + textwrap.dedent(playbook))
        (self.project / "agent.py").write_text(AGENT)
        self.git("add", "-A")
        self.git("commit", "-qm", "Start")
        if push:
            self.git("push", "-q", "origin", "main")

    def start(self, *args, env=None, program=("-m", "looppool"), **streams):
        streams = streams or {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [sys.executable, *program, *args],
            cwd=self.project,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            text=True,
            **streams,
        )
        self.processes.append(process)
        return process

    def worker(self, name, *flags, hears_soon=False):
        """A worker hears of `stop` at a heartbeat. `hears_soon` saves the ten seconds to that."""
        args = ("worker", "--temporal", self.address, "--folder", str(self.folder / name), *flags)
        program = ("-c", FREQUENT_HEARTBEATS) if hears_soon else ("-m", "looppool")
        with (self.folder / f"{name}.log").open("w") as log:
            return self.start(*args, env={"WORKER": name}, program=program, stderr=log)

    def time_out(self, worker, plays):
        """Have the server stop waiting for the heartbeats of a worker that is dead or frozen.

        Its plays have a short timeout only until that has passed. No other worker may have a free
        slot meanwhile, or it would take a play with the short timeout.
        """

        def all_its_activities():
            activities = self.server.activities().items()
            its = [a for a in activities if a[1].last_worker_identity.startswith(f"{worker.pid}@")]
            return its if len(its) == plays else None

        def are_all_retried():
            now = self.server.activities()
            return all(now[workflow_id].attempt > activity.attempt for workflow_id, activity in its)

        its = eventually(all_its_activities)
        for workflow_id, activity in its:
            assert activity.activity_options.heartbeat_timeout.seconds == HEARTBEAT_TIMEOUT_SECONDS
            self.server.set_heartbeat_timeout(workflow_id, activity, 1)
        eventually(are_all_retried)
        for workflow_id, activity in its:
            self.server.set_heartbeat_timeout(workflow_id, activity, HEARTBEAT_TIMEOUT_SECONDS)

    def log(self, worker):
        return (self.folder / f"{worker}.log").read_text()

    def play(self, *args, env=None):
        flags = ("--temporal", self.address, "--heartbeat-timeout", str(HEARTBEAT_TIMEOUT_SECONDS))
        return self.start("play", "loop.yml", *args, *flags, "--json", env=env)

    def finish(self, process):
        """Its exit code, its JSON, and what it said."""
        out, err = process.communicate()
        print(err)
        return process.returncode, json.loads(out) if out.startswith("{") else None, err

    def cli(self, *args):
        return self.finish(self.start(*args))

    def hold(self, name, worker):
        """Keep a spawn in flight on that worker, until the file that is returned is deleted."""
        (hold := self.folder / f"hold-{name}-{worker}").touch()
        return hold

    def spawns(self):
        log = self.folder / "spawns"
        return log.read_text().splitlines() if log.exists() else []

    def wait_for(self, spawn):
        eventually(lambda: spawn in self.spawns())

    def refs(self, remote):
        return dict(line.split()[::-1] for line in self.git("ls-remote", remote).splitlines())


@pytest.fixture
def team(tmp_path, address):
    team = Team(tmp_path.resolve(), address)
    yield team
    for process in team.processes:
        process.send_signal(signal.SIGKILL)
        process.communicate()
    for log in tmp_path.glob("*.log"):
        print(f"--- {log.name}\n{log.read_text()}")
