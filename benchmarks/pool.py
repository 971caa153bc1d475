"""Many plays, each in a worktree, verified and merged."""

import time
from collections.abc import Iterator

from benchmarks.measuring import QUIET, Row, amount, figure, medians, ratio, run, scratch
from tests.support.project import LOOPPOOL, Project, eventually

WORKERS = 16
PLAYBOOK = """
vars: {wait: 0}
matrix: {item: {lines: items}}
workspace: {merge: true, verify: "grep -qx {{ item }} out/{{ item }}"}
roles:
  work:
    prompt: "{{ item }}"
    agent: {command: [sh, -c, 'sleep $0; cat > out/$1', "{{ wait }}", "{{ item }}"]}
"""
PLAY = ("play", "p.yml", "-n", str(WORKERS))


def rows() -> Iterator[Row]:
    yield killed_and_resumed(500)
    few, many = medians(3, lambda: seconds_for(50) / 50, lambda: seconds_for(500) / 500)
    yield ratio("Time for each play, at 500 plays", many, few, "at 50", 1.25, "ms")
    plays, wait_seconds = 64, 10
    ours, ideal = seconds_for(plays, wait_seconds), plays * wait_seconds / WORKERS
    name, share = f"{plays} plays that wait {wait_seconds} s each", ideal / ours
    base = f"{amount(ideal, 's')}, the ideal"
    yield figure(name, amount(ours, "s"), base, f"{share:.0%}", "≥ 90%", share >= 0.9)
    yield from with_a_slow_verify(plays=16, workers=8, wait_seconds=5)


def with_a_slow_verify(plays: int, workers: int, wait_seconds: int) -> Iterator[Row]:
    """In the ideal, each worker's time goes to its agent and its `verify`, and to nothing else."""

    def seconds(*, train: bool, broken: str | None = None) -> float:
        with scratch() as (project, _):
            prepare(project, plays)
            verify = f"sleep {wait_seconds}; ! grep -qx {broken} out/*"
            keys = f"workspace={{merge: squash, train: {train}, verify: '{verify}'}}"
            flags = ("-n", workers, "-e", f"wait={wait_seconds}", "--set", keys)
            began = time.perf_counter()
            project.start("play", "p.yml", *flags, **QUIET).wait()
            took = time.perf_counter() - began
            assert merged(project) == plays - bool(broken)
            return took

    ideal = plays / workers * 2 * wait_seconds
    name = f"{plays} plays at `-n {workers}`, with a `verify` as slow as the agent, in a train"
    yield ratio(name, seconds(train=True), ideal, "the ideal", 1.5, "s")
    for name, took in (
        ("The same, if one play fails it", seconds(train=True, broken="n3")),
        ("The same with no train, and no failure", seconds(train=False)),
    ):
        base = f"{amount(ideal, 's')}, the ideal"
        yield figure(name, amount(took, "s"), base, f"{took / ideal:.2f}×", "", met=True)


def prepare(project: Project, plays: int) -> None:
    """The files are there from the start, so the repository is the same size for every run."""
    project.write("p.yml", PLAYBOOK)
    project.write("items", "\n".join(f"n{number}" for number in range(plays)))
    for number in range(500):
        project.write(f"out/n{number}", "")
    project.commit()


def merged(project: Project) -> int:
    return sum(bool(file.stat().st_size) for file in (project.path / "out").iterdir())


def seconds_for(plays: int, wait_seconds: float = 0) -> float:
    with scratch() as (project, _):
        prepare(project, plays)
        seconds = run(project, *LOOPPOOL, *PLAY, "-e", f"wait={wait_seconds}")
        assert merged(project) == plays
        return seconds


def killed_and_resumed(plays: int) -> Row:
    with scratch() as (project, _):
        prepare(project, plays)
        began, runner = time.perf_counter(), project.start(*PLAY, **QUIET)
        half = project.path / f"out/n{plays // 2}"
        eventually(lambda: half.exists() and half.read_text(), seconds=600)
        runner.kill()
        assert runner.wait() < 0
        run(project, *LOOPPOOL, "resume")
        took, count = amount(time.perf_counter() - began, "s"), merged(project)
        assert project.git("branch") == "* main" and not project.git("status", "--porcelain")
    name = f"{plays} plays at `-n {WORKERS}`, killed halfway and resumed"
    return figure(name, f"{count} merged, in {took}", "", "", "all merged", count == plays)
