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
