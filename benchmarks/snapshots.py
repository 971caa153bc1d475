"""What snapshots add to a spawn in a large repository.

The same play is made in the repository, and then with its `.git` moved away, where no snapshot is
taken. Its agent is a plugin that appends to one file.
"""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.guards import make_repository, time_play
from benchmarks.measuring import Row, amount, target

TARGET_SECONDS = 0.35
CASES = {
    "A spawn that writes": {"permissions": "edit"},
    "The same, with `changes.diff` in its prompt": {"prompt": "{{ changes.diff }}"},
}


def rows(files: int = 50_000, spawns: int = 10, rounds: int = 5) -> Iterator[Row]:
    added: dict[str, list[tuple[float, float]]] = {name: [] for name in CASES}
    with tempfile.TemporaryDirectory() as scratch:
        make_repository(folder := Path(scratch).resolve() / "project", files)
        git, away = folder / ".git", folder.with_name("git")
        for _ in range(rounds):
            for name, keys in CASES.items():
                ours = time_play(folder, keys, spawns)
                git.rename(away)
                base = time_play(folder, keys, spawns)
                away.rename(git)
                first = ours.first_seconds - base.first_seconds
                added[name].append((first, ours.later_seconds - base.later_seconds))
    for name, timings in added.items():
        first, later = map(statistics.median, zip(*timings, strict=True))
        yield {
            "Case": name,
            "Added to the first spawn": amount(first, "ms"),
            "Added to each later one": amount(later, "ms"),
            "Target": target("≤ 350 ms", met=later <= TARGET_SECONDS),
        }
