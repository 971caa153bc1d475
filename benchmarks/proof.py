"""What a proof adds to a play in a large repository, beyond its runs of the tests.

The same play is made through the command line with and without `proof`. Its agent is a command
that changes the code and adds a test that fails without that change, so every claim is `proved`,
and is tested in the clean copy with old code and with old tests. The tests are lines of shell that
write JUnit XML, and take a few milliseconds.
"""

import statistics
import time
from collections.abc import Iterator
from itertools import pairwise

import looppool
from benchmarks.guards import make_repository
from benchmarks.measuring import Row, amount, scratch, target
from looppool.types.records import Branched, Committed, Configured, Graded, Record, SpawnFinished
from tests.support.project import Project, finish

TARGET_SECONDS = 2
_TURNS = 4
_PLAYS = 3
_RUN_TESTS = """
mkdir -p build
for test in tests/*; do
  . ./$test && failure= || failure='<failure/>'
  echo "<testcase classname='$test' name='test'>$failure</testcase>"
done > build/cases
echo "<testsuite>$(cat build/cases)</testsuite>" > build/results.xml
! grep -q failure build/cases
"""
_WORK = """
echo "TURN_$1 = True" >> pkg0/part0/module_0.py
echo "grep -q TURN_$1 pkg0/part0/module_0.py" > tests/turn_$1.sh
"""
_PLAYBOOK = """
roles:
  worker:
    prompt: Work.
    agent: {command: [sh, work.sh, "{{ n }}_{{ iteration }}"]}
    next: tests
    on_exhausted: complete
  tests: {run: sh check.sh, pass: worker, fail: abort}
"""
_PROOF = ("--set", "roles.tests.proof={report: build/results.xml}")
_LATER_CLAIM = "Each further claim of a play in the checkout"
_LATER_PLAY = "Each further play of a pool, once it has its worktree"


def rows(files: int = 50_000, rounds: int = 3) -> Iterator[Row]:
    with scratch() as (project, _):
        prepare(project, files)
        results = [(measure(project, *_PROOF), measure(project)) for _ in range(rounds)]
    for case in results[0][0]:
        ours = statistics.median(proved[case] for proved, _ in results)
        base = statistics.median(plain[case] for _, plain in results)
        limit = target(f"< {TARGET_SECONDS} s", met=ours - base < TARGET_SECONDS)
        yield {
            "Case": case,
            "With a proof": amount(ours, "s"),
            "Without": amount(base, "s"),
            "Added": amount(ours - base, "s"),
            "Target": limit if case in (_LATER_CLAIM, _LATER_PLAY) else "",
        }


def prepare(project: Project, files: int) -> None:
    project.write("check.sh", _RUN_TESTS)
    project.write("work.sh", _WORK)
    project.write("tests/start.sh", "grep -q VALUE pkg0/part0/module_0.py\n")
    project.write("alone.yml", f"vars: {{n: 0}}{_PLAYBOOK}")
    project.write("pool.yml", f"matrix: {{n: {list(range(_PLAYS))}}}\nworkspace: {{}}{_PLAYBOOK}")
    make_repository(project.path, files)


def measure(project: Project, *options: str) -> dict[str, float]:
    """The seconds that each case takes."""
    _, (first_play, *later_plays) = play(project, "pool.yml", 1, "-n", "1", *options)
    one_claim, _ = play(project, "alone.yml", 1, *options)
    return {
        _LATER_CLAIM: later_claim(project, *options),
        _LATER_PLAY: statistics.median(_since(Branched, journal) for journal in later_plays),
        "A run of one claim, which makes the copy and deletes it": one_claim,
        "The first play of a pool, with the copy and the trial": _since(Configured, first_play),
    }


def later_claim(project: Project, *options: str) -> float:
    """A turn lasts from the end of one run of the `tests` role to the end of the next."""
    _, (journal,) = play(project, "alone.yml", _TURNS, *options)
    ends = [r.at for r in journal if isinstance(r, SpawnFinished) and r.role == "tests"]
    return statistics.median(end - start for start, end in pairwise(ends))


def _since(kind: type[Record], journal: list[Record]) -> float:
    """The seconds from a record of a play until its work is committed."""
    moments = {type(record): record.at for record in journal}
    return moments[Committed] - moments[kind]


def play(
    project: Project, playbook: str, turns: int, *options: str
) -> tuple[float, list[list[Record]]]:
    """Play from the commit, and return the command's seconds and the journal of each play."""
    project.git("reset", "--quiet", "--hard")
    project.git("clean", "--quiet", "--force", "-dx")
    arguments = ("play", playbook, "--set", f"roles.worker.iterations={turns}", *options)
    began = time.perf_counter()
    done = finish(project.start(*arguments), timeout=600)
    seconds = time.perf_counter() - began
    assert done.code == 0, done.out + done.err
    run = looppool.open_run(cwd=project.path)
    journals = [list(run.records(play_id)) for play_id in run.manifest.plays]
    for journal in journals:
        (proof,) = (record.proof for record in journal if isinstance(record, Graded))
        expected = ("proved", 1, turns) if _PROOF[-1] in options else ("unproved", 0, 0)
        assert (proof.grade, proof.kept, proof.added) == expected, proof
    return seconds, journals
