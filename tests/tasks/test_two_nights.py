"""The shipped `backlog` on thirty tickets, with a failure, a question and a kill."""

import re
import shlex

from tests.support.pool import killed

AGENTS = """
import os, signal
from pathlib import Path

import looppool

HOME = Path.home()


@looppool.hookimpl
def looppool_spawn(request):
    if request.kind != "agent":
        return None
    if request.role != "implementor":
        return looppool.SpawnResult("[APPROVE] Good.")
    number = int(Path(request.vars["ticket"]).stem)
    with (HOME / "played").open("a") as log:
        print(number, file=log)
    if number == 16 and (HOME / "pid").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    if number == 5 and not (HOME / "mended").exists():
        return looppool.SpawnResult("[ABORT] It cannot be done.")
    if number == 7 and "Blue" not in request.prompt:
        return looppool.SpawnResult("[BLOCKED] Which colour?")
    (request.cwd / f"{number}.out").write_text(" ".join(os.listdir(request.cwd)))
    return looppool.SpawnResult("[READY] Done.")
"""
NEEDS = {number: [number - 10] for number in range(11, 31)} | {1: [30], 20: [10, 12]}
BEHIND_THE_FAILURE, BEHIND_THE_QUESTION = {5, 15, 25}, {7, 17, 27}


def test_two_nights_merge_exactly_what_they_should(project):
    def merges():
        log = project.git("log", "--format=%(trailers:key=Looppool-Task,valueonly)")
        return sorted(map(int, re.findall(r"\d+", log)))

    def played():
        numbers = (project.home / "played").read_text().split()
        (project.home / "played").unlink()
        return sorted(map(int, numbers))

    for number in range(1, 31):  # a third have no status, and are finished by their trailer
        status = "status: todo\n" * bool(number % 3)
        text = f"---\n{status}depends_on: {NEEDS.get(number, [])}\n---\n# Ticket {number}\n"
        project.write(f"tickets/{number}.md", text)
    project.write("agents.py", AGENTS)
    project.commit()
    night = ("play", "backlog", "-n", "4", "-p", "agents.py", "-e", "test_command=true")
    night += ("--set", "roles.tests.proof=false")

    killed(project, *night)
    assert 4 < len(merges()) < 24
    morning = project.cli("resume")
    expected = sorted(set(range(1, 31)) - BEHIND_THE_FAILURE - BEHIND_THE_QUESTION)
    assert (morning.code, merges()) == (5, expected), morning.err
    assert set(played()) == {*expected, 5, 7}
    for number in expected:
        seen = project.read(f"{number}.out").split()
        assert all(f"{need}.out" in seen for need in NEEDS.get(number, ()))
    done = [n for n in range(1, 31) if "status: done" in project.read(f"tickets/{n}.md")]
    assert done == [number for number in expected if number % 3]
    assert "backlog[tickets/15.md] needs tickets/5.md (aborted)" in morning.err

    command = re.search(r"│ Which colour\?\n.*\n  answer looppool (.*)", morning.err)[1]
    project.cli(*shlex.split(command.replace("your answer", "Blue")))
    assert played() == sorted(BEHIND_THE_QUESTION)

    (project.home / "mended").touch()
    assert project.cli(*night).code == 0
    assert (played(), merges()) == (sorted(BEHIND_THE_FAILURE), list(range(1, 31)))
    assert not project.git("status", "--porcelain")
