"""What guards add to a spawn in a large repository.

The same play is made with and without each guard. Its agent is a plugin that appends to one
permitted file, so all of the difference is the guard's. The first spawn of a play also fixes the
ignore rules and finds the originals in git, and is given apart.
"""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import looppool
from benchmarks.measuring import Row, amount, target

FIRST_TARGET_SECONDS = 1
LATER_TARGET_SECONDS = 0.5
GUARDS: dict[str, dict[str, Any]] = {
    "no guard": {},
    "protect: one folder": {"protect": ["pkg0/**"]},
    "protect: as fix-tests": {"protect": "{{ protect }}"},
    "writes: the whole tree": {"writes": ["notes.md"]},
}
PLAYBOOK = """
extends: fix-tests
start: worker
budget: {stall: null}
roles:
  tests: null
  fixer: null
  worker: {prompt: Work., next: worker, on_exhausted: complete}
"""


class Timing(NamedTuple):
    first_seconds: float
    later_seconds: float
    """The median."""


class Worker:
    """Answers each spawn, and notes when the play starts and each spawn is decided."""

    def __init__(self) -> None:
        self.moments: list[float] = []

    @looppool.hookimpl
    def looppool_play_start(self) -> None:
        self.moments.append(time.perf_counter())

    @looppool.hookimpl
    def looppool_spawn(self, request: looppool.SpawnRequest) -> looppool.SpawnResult:
        with (request.cwd / "notes.md").open("a") as notes:
            notes.write("More.\n")
        return looppool.SpawnResult("Done.")

    @looppool.hookimpl
    def looppool_record(self, record: looppool.records.Record) -> None:
        if isinstance(record, looppool.records.Decided) and record.spawn:
            assert record.verdict == "accepted", record.reason
            self.moments.append(time.perf_counter())


def make_repository(folder: Path, files: int) -> None:
    """Fifty files to a folder, no two alike, committed and packed as after a clone."""
    for number in range(files):
        file = folder / f"pkg{number // 1000}" / f"part{number // 50}" / f"module_{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"VALUE = {number}\n" * 20)
    (folder / ".gitignore").write_text("build/\ndist/\n*.log\n")
    (folder / "bench.yml").write_text(PLAYBOOK)
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"]
    for command in ("init -q", "add -A", "commit -qm Start", "repack -adq"):
        subprocess.run([*git, *command.split()], cwd=folder, check=True)


def time_play(folder: Path, keys: dict[str, Any], spawns: int) -> Timing:
    worker = Worker()
    settings = {f"roles.worker.{key}": value for key, value in keys.items()}
    settings["roles.worker.iterations"] = spawns
    result = looppool.play(folder / "bench.yml", cwd=folder, set=settings, plugins=[worker])
    assert result.outcome == "completed", result.reason
    first, *later = (end - start for start, end in pairwise(worker.moments))
    return Timing(first, statistics.median(later))


def measure(files: int = 50_000, spawns: int = 6, rounds: int = 3) -> dict[str, Timing]:
    """The seconds that a spawn takes under each of `GUARDS`: medians of interleaved rounds."""
    with tempfile.TemporaryDirectory() as scratch:
        make_repository(folder := Path(scratch).resolve(), files)
        results = [
            {name: time_play(folder, keys, spawns) for name, keys in GUARDS.items()}
            for _ in range(rounds)
        ]
    return {
        name: Timing(*map(statistics.median, zip(*(one[name] for one in results), strict=True)))
        for name in GUARDS
    }


def rows() -> Iterator[Row]:
    timings = measure()
    base = timings.pop("no guard")
    for name, timing in timings.items():
        first = timing.first_seconds - base.first_seconds
        later = timing.later_seconds - base.later_seconds
        yield {
            "Guard": name,
            "Added to the first spawn": amount(first, "ms"),
            "Target for the first": target("< 1 s", met=first < FIRST_TARGET_SECONDS),
            "Added to each later one": amount(later, "ms"),
            "Target for later ones": target("< 500 ms", met=later < LATER_TARGET_SECONDS),
        }
