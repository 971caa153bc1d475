"""looppool beside claude-agent-sdk, ralphify and a shell loop, all on one stand-in for claude."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.measuring import Row, amount, medians, peak_bytes, run, scratch
from benchmarks.speed import LOOP
from tests.support.project import LOOPPOOL, ROOT, Project
from tests.support.standin import Standin

BIN = ROOT / ".tools/others/bin"
SDK_LOOP = """
import asyncio, os, sys
from claude_agent_sdk import ClaudeAgentOptions, query

async def main():
    options = ClaudeAgentOptions(cli_path=os.environ["LOOPPOOL_CLAUDE"])
    for _ in range(int(sys.argv[1])):
        async for _ in query(prompt="Go", options=options):
            pass

asyncio.run(main())
"""
SHELL_LOOP = 'for i in $(seq $0); do echo Go | "$LOOPPOOL_CLAUDE" -p --output-format json; done'
Loop = Callable[[int], list[object]]
"""The command that makes so many spawns."""
LOOPS: dict[str, Loop] = {
    "A bash loop": lambda n: ["bash", "-c", SHELL_LOOP, n],
    "looppool": lambda n: [*LOOPPOOL, "play", "loop.yml", "--set", f"budget.iterations={n}"],
    "looppool `--no-warm`": lambda n: [*LOOPS["looppool"](n), "--no-warm"],
    "claude-agent-sdk": lambda n: [BIN / "python", "-c", SDK_LOOP, n],
    "ralphify": lambda n: [BIN / "ralph", "run", "RALPH.md", "-n", n, "--stop-on-error"],
}


def rows() -> Iterator[Row]:
    launches = medians(15, *(partial(launch_seconds, loop) for loop in LOOPS.values()))
    gaps = medians(3, *(partial(gap_seconds, loop) for loop in LOOPS.values()))
    for (name, loop), launch, gap in zip(LOOPS.items(), launches, gaps, strict=True):
        with scratch() as (project, standin):
            prepare(project, standin, {"stream": 200})
            peak = peak_bytes(project, *loop(1))
            assert standin.log("paid")
        yield {
            "": name,
            "Launch to first prompt": amount(launch, "ms"),
            "Gap between spawns": f"{amount(gap, 'ms')} ({gap / gaps[0]:.2f}×)",
            "Peak memory, 200 MB printed": amount(peak, "MB"),
        }


def prepare(project: Project, standin: Standin, turn: dict[str, float]) -> None:
    project.write("loop.yml", LOOP)
    project.write("RALPH.md", f"---\nagent: {standin.path} -p\n---\nGo\n")
    standin.script(turn)


def launch_seconds(loop: Loop) -> float:
    with scratch() as (project, standin):
        prepare(project, standin, {})
        began = time.time()
        run(project, *loop(1))
        return float(standin.log("began")[0]["at"]) - began


def gap_seconds(loop: Loop, spawns: int = 30) -> float:
    """From one spawn's result until the next has its prompt."""
    with scratch() as (project, standin):
        prepare(project, standin, {"sleep": 0.1})
        run(project, *loop(spawns))
        pairs = zip(standin.log("paid")[:-1], standin.log("began")[1:], strict=True)
        return float(statistics.median(began["at"] - paid["at"] for paid, began in pairs))
