"""What the benchmarks share."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.project import Project
from tests.support.standin import Standin

Row = dict[str, str]
QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def target(text: str, *, met: bool) -> str:
    return text if met else f"{text}: **missed**"


def figure(name: str, ours: str, baseline: str, result: str, goal: str, met: bool) -> Row:
    verdict = target(goal, met=met)
    return {"Figure": name, "looppool": ours, "Baseline": baseline, "": result, "Target": verdict}


def ratio(name: str, ours: float, baseline: float, of: str, at_most: float, unit: str) -> Row:
    """`of` says what the baseline is."""
    times, base = ours / baseline, f"{amount(baseline, unit)}, {of}"
    return figure(
        name, amount(ours, unit), base, f"{times:.2f}×", f"≤ {at_most}×", times <= at_most
    )


def amount(value: float, unit: str) -> str:
    """`value` is in seconds or in bytes."""
    scaled = value * {"s": 1, "ms": 1e3, "µs": 1e6, "kB": 1e-3, "MB": 1e-6}[unit]
    return f"{scaled:,.0f} {unit}" if scaled >= 100 else f"{scaled:.3g} {unit}"


def table(rows: Sequence[Row]) -> str:
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def medians(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The rounds are interleaved, so that a change in the machine's load hits all alike."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


@contextmanager
def scratch() -> Iterator[tuple[Project, Standin]]:
    """An empty project with a bare environment, whose claude is a stand-in."""
    with tempfile.TemporaryDirectory(prefix="looppool-bench-") as name:
        folder = Path(name).resolve()
        for part in ("project", "home"):
            (folder / part).mkdir()
        project, standin = Project(folder / "project", folder / "home"), Standin(folder / "bin")
        project.env["LOOPPOOL_CLAUDE"] = str(standin.path)
        yield project, standin


def run(project: Project, *argv: object) -> float:
    """The seconds that a command takes. It must succeed."""
    began = time.perf_counter()
    subprocess.run(list(map(str, argv)), cwd=project.path, env=project.env, check=True, **QUIET)
    return time.perf_counter() - began


def peak_bytes(project: Project, *argv: object) -> int:
    """The most memory that a command's own process held, as Linux counts it."""
    peak = 0
    with subprocess.Popen(
        list(map(str, argv)), cwd=project.path, env=project.env, **QUIET
    ) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text().partition("VmHWM:")[2]
            peak = max(peak, int(status.split()[0]) * 1024 if status else 0)
            time.sleep(0.005)
    assert child.returncode == 0
    return peak


def cpu_seconds(pid: int) -> float:
    """Of a process and all below it, to the nanosecond."""
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    threads = (
        file for each in family for file in Path(f"/proc/{each.pid}/task").glob("*/schedstat")
    )
    return sum(int(file.read_text().split()[0]) for file in threads) / 1e9
