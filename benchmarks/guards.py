"""What guards add to a spawn in a large repository: `python benchmarks/guards.py [FILES]`.

The same play is made with and without each guard. Its agent is a plugin that appends to one
permitted file, so all of the difference is the guard's. The first spawn of a play also fixes the
ignore rules and finds the originals in git, and is given apart.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import looppool

TARGET_SECONDS = 0.5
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


def main(files: int = 50_000) -> int:
    timings = measure(files)
    base = timings.pop("no guard")
    print(f"{f'{files:,} files':<24}{'first spawn':>12}{'later spawns':>14}")
    print(f"{'no guard':<24}{base.first_seconds:>10.3f} s{base.later_seconds:>12.3f} s")
    for name, (first, later) in timings.items():
        added = first - base.first_seconds, later - base.later_seconds
        print(f"{name:<24}{added[0]:>+10.3f} s{added[1]:>+12.3f} s")
    worst = max(timing.later_seconds for timing in timings.values()) - base.later_seconds
    print(f"target: under +{TARGET_SECONDS} s")
    return int(worst >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:2])))
