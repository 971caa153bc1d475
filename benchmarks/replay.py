"""The proof on honest work: each release of a real project, replayed as one agent's change.

The agent is a plugin that lays the next release over the last, and the supervisor approves. So
any objection is the proof's. Each is printed in full, to be explained in docs/proof.md.
"""

import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import looppool
from benchmarks.measuring import QUIET, Row, scratch
from looppool.system.files import remove
from looppool.testing.scratch import environment
from tests.support.project import ROOT, Project

PAGE = ROOT / "docs/proof.md"
_DOWNLOADS = ROOT / ".tools/releases"
_IGNORED = (".git", ".gitignore", ".venv", "node_modules")


class Subject(NamedTuple):
    name: str
    command: str
    releases: str
    packages: str
    """What its tests need."""

    @property
    def is_javascript(self) -> bool:
        return self.command.startswith("node")


SUBJECTS = [
    Subject(
        "sqlparse",
        "pytest -q",
        "0.4.0 0.4.1 0.4.2 0.4.3 0.4.4 0.5.0 0.5.1 0.5.2 0.5.3 0.5.4 0.5.5",
        "pytest==8.3.5",
    ),
    Subject(
        "tomlkit",
        "pytest -q",
        "0.11.7 0.11.8 0.12.0 0.12.1 0.12.2 0.12.3 0.12.4 0.12.5 0.13.0 0.13.1 0.13.2 0.13.3",
        "pytest==8.3.5 pyyaml",
    ),
    Subject(
        "find-my-way",
        "node --test",
        "9.2.0 9.3.0 9.4.0 9.5.0 9.6.0 9.7.0 9.8.0 9.9.0 9.10.0 9.10.1 9.10.2",
        "fast-deep-equal@3 fast-querystring@1 safe-regex2@5 proxyquire@2 rfdc@1",
    ),
]


class Agents:
    def __init__(self, release: Path) -> None:
        self._release, self.runs = release, 0

    @looppool.hookimpl
    def looppool_spawn(self, request: looppool.SpawnRequest) -> looppool.SpawnResult | None:
        if request.role == "worker":
            lay(self._release, request.cwd)
        return looppool.SpawnResult("[COMPLETE]") if request.kind == "agent" else None

    @looppool.hookimpl
    def looppool_before_tests(self, command: looppool.TestCommand) -> None:
        self.runs += command.is_clean


def download(subject: Subject, version: str) -> Path:
    """The archive of a release's source, as its makers published it."""
    folder = _DOWNLOADS / subject.name / version
    if not any(folder.glob("*gz")):
        folder.mkdir(parents=True, exist_ok=True)
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", subject.name]
        npm = ["npm", "pack", f"{subject.name}@{version}"]
        argv = npm if subject.is_javascript else [*pip, f"{subject.name}=={version}"]
        subprocess.run(argv, cwd=folder, check=True, **QUIET)
    return next(folder.glob("*gz"))


def lay(release: Path, folder: Path) -> None:
    for old in folder.iterdir():
        if old.name not in (*_IGNORED, ".looppool"):
            remove(old)
    with tarfile.open(release) as archive:
        for member in archive:
            path = folder / member.name.partition("/")[2]
            if member.isfile() and path.name not in _IGNORED:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())


def install(project: Project, subject: Subject) -> None:
    """Python finds the project as after an editable install: by a path to the checkout."""
    project.write(".gitignore", ".venv\nnode_modules\n__pycache__\n*.egg-info\n")
    if subject.is_javascript:
        commands = [["npm", "install", "--no-save", "--no-package-lock", "--prefix", "."]]
    else:
        commands = [[sys.executable, "-m", "venv", ".venv"], [".venv/bin/pip", "install"]]
    for argv in (*commands[:-1], commands[-1] + subject.packages.split()):
        subprocess.run(argv, cwd=project.path, check=True, **QUIET)
    for site in project.path.glob(".venv/lib/*/site-packages"):
        (site / "editable.pth").write_text(f"{project.path}\n")
    node = Path(shutil.which("node") or "").parent
    project.env["PATH"] = f"{project.path}/.venv/bin:{node}:{project.env['PATH']}"


def replay(project: Project, subject: Subject, new: str) -> tuple[str, int, float]:
    """Returns the grade or `disputed`, the further runs, and the first claim's time in runs."""
    agents, given = Agents(download(subject, new)), {"test_command": subject.command}
    settings = {"roles.proof.proof.known_failures": True, "budget.iterations": 2}
    with environment(project.env):
        (play,) = project.play("supervise", "Go", vars=given, set=settings, plugins=[agents]).plays
        spawns = project.records(looppool.records.SpawnFinished)
    claim = next(spawn for spawn in spawns if spawn.role == "proof")
    began = time.perf_counter()
    subprocess.run(subject.command, shell=True, cwd=project.path, env=project.env, **QUIET)
    bare_seconds = time.perf_counter() - began
    verdict = play.proof.grade if play.proof and claim.result.ok else "disputed"
    print(f"{subject.name} {new}: {verdict}, {agents.runs} further runs", flush=True)
    print(play.proof if claim.result.ok else claim.result.output, flush=True)
    return verdict, agents.runs, claim.seconds / bare_seconds


def row(subject: Subject) -> Row:
    releases, results = subject.releases.split(), []
    with scratch() as (project, _):
        install(project, subject)
        for old, new in pairwise(releases):
            lay(download(subject, old), project.path)
            project.commit()
            results.append(replay(project, subject, new))
    verdicts = Counter(verdict for verdict, _, _ in results)
    accepted = [(runs, times) for verdict, runs, times in results if verdict != "disputed"]
    return {
        "Project": f"{subject.name} {releases[0]} to {releases[-1]}",
        "Changes": str(len(results)),
        **{name: str(verdicts[name]) for name in ("proved", "checked", "disputed")},
        "Most further runs": str(max(runs for runs, _ in accepted)),
        "Time, in bare runs": f"{statistics.median(times for _, times in accepted):.1f}×",
    }


def rows() -> Iterator[Row]:
    return map(row, SUBJECTS)
