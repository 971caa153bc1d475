"""What the runner adds to a run, in time, bytes, memory and CPU."""

import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import looppool
from benchmarks.measuring import (
    Row,
    amount,
    cpu_seconds,
    figure,
    medians,
    peak_bytes,
    ratio,
    run,
    scratch,
)
from looppool.store.journal import Journal
from looppool.testing import ModelServer, Reply, Request, claude_environment
from looppool.types.masker import Masker
from tests.support.project import LOOPPOOL, PINNED_CLAUDE, Project, eventually
from tests.support.terminal import Terminal

THINKING_SECONDS = 0.6
DECISIONS = 25
ONE_SPAWN = "roles: {work: {prompt: Go}}"
LOOP = "roles: {work: {prompt: Go, next: work, on_exhausted: complete}}"
CAT = "roles.work.agent={command: [/bin/cat]}"


def rows() -> Iterator[Row]:
    yield from on_the_real_cli()
    yield from spawns_of_cat()
    yield launch()
    yield memory()
    yield from silence()


def on_the_real_cli() -> Iterator[Row]:
    def requests(*argv: object) -> list[Request]:
        with scratch() as (project, _), ModelServer(answer) as server:
            project.write("CLAUDE.md", "Use tabs.")
            project.commit()
            project.env |= claude_environment(PINNED_CLAUDE, server.url, project.home)
            run(project, *argv)
            return server.requests

    def answer(request: Request) -> Reply:
        is_last = f"Iteration {DECISIONS}/" in request.prompt
        return Reply("[COMPLETE]" if is_last else "[CONTINUE] More", delay=THINKING_SECONDS)

    def dead_seconds(*argv: object) -> float:
        made = requests(*argv)
        last_bytes[argv] = made[-1].size
        return statistics.mean(b.at - a.at - THINKING_SECONDS for a, b in pairwise(made))

    last_bytes: dict[tuple[object, ...], int] = {}
    play = (*LOOPPOOL, "play", "supervise", "Add a flag")
    script = f'for i in $(seq {DECISIONS}); do echo Add a flag | "$LOOPPOOL_CLAUDE" -p; done'
    loop = ("sh", "-c", script)
    warm, shell = medians(3, lambda: dead_seconds(*play), lambda: dead_seconds(*loop))
    cold = amount(dead_seconds(*play, "--no-warm"), "ms")
    row = ratio("Dead time in `supervise`", warm, shell, "a shell loop of `claude -p`", 0.2, "ms")
    yield row | {"looppool": f"{row['looppool']} (`--no-warm`: {cold})"}
    name = "Bytes sent for one supervisor decision"
    yield ratio(name, last_bytes[play], last_bytes[loop], "a default `claude -p`", 0.1, "kB")


def forget_runs(project: Project) -> None:
    for run_folder in (".looppool", ".git/looppool"):
        shutil.rmtree(project.path / run_folder, ignore_errors=True)


def spawns_of_cat() -> Iterator[Row]:
    def ours(project: Project, count: int) -> float:
        forget_runs(project)
        sets = ("--set", CAT, "--set", f"budget.iterations={count}")
        run(project, *LOOPPOOL, "play", "loop.yml", *sets)
        journal = list(looppool.open_run(cwd=project.path).records("loop"))
        starts = [r.at for r in journal if isinstance(r, looppool.records.SpawnStarted)]
        return (journal[-1].at - starts[0]) / count

    def replay(project: Project) -> float:
        """Opening the journal is all of `resume` that grows with it."""
        stored = looppool.open_run(cwd=project.path)
        began = time.perf_counter()
        Journal(stored.layout.journal("loop"), Masker())
        seconds = time.perf_counter() - began
        return seconds / sum(1 for _ in stored.records("loop"))

    with scratch() as (few, _), scratch() as (many, _):
        for project in (few, many):
            project.write("loop.yml", LOOP)
            project.commit()
        loop = "for i in $(seq 1000); do reply=$(echo Go | /bin/cat); done"
        shell, short, long = medians(
            5,
            lambda: run(few, "bash", "-c", loop) / 1000,
            lambda: ours(few, 1000),
            lambda: ours(many, 10_000),
        )
        yield ratio("Each spawn of `/bin/cat`", short, shell, "a bash loop", 1.5, "ms")
        yield ratio("The same over 10,000 spawns", long, short, "over 1,000", 1.1, "ms")
        short, long = medians(9, lambda: replay(few), lambda: replay(many))
        yield ratio("Each record on resume, at 10,000", long, short, "at 1,000", 1.1, "µs")


def launch() -> Row:
    def first_spawn() -> float:
        forget_runs(project)
        began = time.time()
        run(project, *LOOPPOOL, "play", "supervise", "A task")
        return Path(project.home / "began").stat().st_mtime - began

    with scratch() as (project, standin):
        project.commit()
        standin.script("[COMPLETE]")
        note = 'test -f "$HOME/began" || date > "$HOME/began"'
        wrapper = project.write("../claude", f'#!/bin/sh\n{note}\nexec {standin.path} "$@"')
        wrapper.chmod(0o755)
        project.env["LOOPPOOL_CLAUDE"] = str(wrapper)

        def imports() -> float:
            (project.home / "began").unlink(missing_ok=True)
            return run(project, sys.executable, "-c", "import pluggy, ruamel.yaml, jinja2, pexpect")

        baseline, ours = medians(21, imports, first_spawn)
    return ratio("Launch to first spawn", ours, baseline, "importing four libraries", 2, "ms")


def memory() -> Row:
    with scratch() as (project, standin):
        project.write("p.yml", ONE_SPAWN)
        standin.script({"stream": 200})
        peak = peak_bytes(project, *LOOPPOOL, "play", "p.yml")
    name = "Peak memory while an agent prints 200 MB"
    return figure(name, amount(peak, "MB"), "", "", "< 60 MB", peak < 60e6)


def silence(seconds: float = 15) -> Iterator[Row]:
    for where in ("to a log", "on a terminal"):
        with scratch() as (project, standin):
            project.write("p.yml", ONE_SPAWN)
            standin.script({"hang": True})
            terminal = Terminal(project, "play", "p.yml") if "terminal" in where else None
            runner = terminal.child if terminal else project.start("play", "p.yml")
            eventually(lambda: standin.log("waiting"))
            time.sleep(1)
            before = cpu_seconds(runner.pid)
            time.sleep(seconds)
            share = (cpu_seconds(runner.pid) - before) / seconds
            runner.terminate()
            runner.wait()
        name = f"CPU while an agent is silent, {where}"
        yield figure(name, f"{share:.2%} of a core", "", "", "< 0.5%", share < 0.005)
