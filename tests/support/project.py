"""A scratch project, and looppool run in it as a user would run it."""

import json
import os
import subprocess
import sys
import textwrap
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import looppool

ROOT = Path(__file__).resolve().parents[2]
PINNED_CLAUDE = ROOT / ".tools/claude/node_modules/.bin/claude"
LOOPPOOL = [sys.executable, "-m", "looppool"]
MEASURING = {name: value for name, value in os.environ.items() if name.startswith("COVERAGE_")}
"""Under `make coverage`, the variables with which a Python process measures itself."""


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def play(self):
        (play,) = self.json["plays"]
        return play


class Project:
    """`env` is built from nothing, and is all that the commands started here see."""

    def __init__(self, path: Path, home: Path):
        self.path, self.home = path, home
        self.worktrees = home / ".local/state/looppool/worktrees"
        self.env = {
            "HOME": str(home),
            "PATH": os.pathsep.join(
                [str(Path(sys.executable).parent), "/usr/local/bin", os.defpath]
            ),
            "LANG": "C.UTF-8",
            "LOOPPOOL_CLAUDE": str(home / "no-claude"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={home / 'bus'}",  # never the machine's own
            # An inner pytest would otherwise spend minutes deleting an earlier suite's folders.
            "PYTEST_DEBUG_TEMPROOT": str(home),
            **MEASURING,
        }

    @property
    def unmeasured_env(self):
        """The environment for a process that could not save its measurements of coverage."""
        return {name: value for name, value in self.env.items() if name not in MEASURING}

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        return file

    def read(self, name):
        return (self.path / name).read_text()

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        done = subprocess.run(
            ["git", *identity, *args], cwd=self.path, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, message="Work"):
        """Commit everything, making the repository if need be."""
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def start(self, *args, **options):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            [*LOOPPOOL, *map(str, args)],
            cwd=self.path,
            env=self.unmeasured_env if "preexec_fn" in options else self.env,  # it lowers limits
            text=True,
            **streams | options,
        )

    def cli(self, *args):
        return finish(self.start(*args))

    def play(self, playbook, task="", *, replies=None, plugins=(), **options):
        """Play in this process. `playbook` is a name, a path, or YAML text."""
        if "\n" in playbook:
            playbook = str(self.write("playbook.yml", playbook))
        plugins = [*plugins, *([Replies(**replies)] if replies is not None else [])]
        return looppool.play(playbook, task, cwd=self.path, plugins=plugins, **options)

    def resume(self, *, replies=None, plugins=(), **options):
        plugins = [*plugins, *([Replies(**replies)] if replies is not None else [])]
        return looppool.resume(cwd=self.path, plugins=plugins, **options)

    def records(self, kind=object, play_id=None):
        """Those of the latest run; by default, of its first play."""
        run = looppool.open_run(cwd=self.path)
        journal = run.records(play_id or next(iter(run.manifest.plays)))
        return [record for record in journal if isinstance(record, kind)]

    def prompts(self, role):
        return [r.prompt for r in self.records(looppool.records.SpawnStarted) if r.role == role]


class Replies:
    """A plugin that answers for agents: with texts, results, or functions of the request.

    A role's last reply is given again for as long as it is asked.
    """

    def __init__(self, **replies):
        self.replies = replies
        self.given = defaultdict(int)

    @looppool.hookimpl
    def looppool_spawn(self, request):
        if (script := self.replies.get(request.role)) is None:
            return None
        script = script if isinstance(script, list) else [script]
        reply = script[min(self.given[request.play_id, request.role], len(script) - 1)]
        self.given[request.play_id, request.role] += 1
        reply = reply(request) if callable(reply) else reply
        return looppool.SpawnResult(reply) if isinstance(reply, str) else reply


def finish(process, timeout=120):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return Finished(process.returncode, out, err)


def eventually(condition, seconds=60):
    """Wait for something to be so, and give it. The deadline only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
