"""Pools whose tickets are proved, verified and merged, beside uncommitted work of the user's.

Each turn of the agent adds a line of its own to its ticket's notes, so that git can be held against
the stand-in's log. Every other ticket also adds to one file, and those conflict.
"""

import random
from collections import Counter
from itertools import islice

from benchmarks.soak.faults import FAULTS, Acts, dealt, saying
from benchmarks.soak.findings import Findings, Problem
from benchmarks.soak.killer import STARTING, VERIFYING
from benchmarks.soak.run import COMPLETED, SoakedRun, evidence_kept
from looppool import records
from tests.support.project import Project
from tests.support.standin import Standin

PLAYBOOK = """
matrix: {ticket: {lines: tickets}}
budget: {iterations: 1000, failures: 20}
workspace:
  setup: sleep 0.02; echo ready > installed
  verify: sh $HOME/verify.sh
  on_conflict: worker
roles:
  worker:
    prompt: "Do {{ ticket }}. {{ message }}"
    env: {STANDIN_SCRIPT: worker, TICKET: "{{ ticket }}"}
    permissions: edit
    session: live
    idle_timeout: 2
    next: tests
  tests: {run: sh tests/run.sh, proof: {report: report.xml}, pass: complete, fail: worker}
"""
RUN_TESTS = """
code=0
{
  echo '<testsuite>'
  for file in tests/test_*.sh; do
    if . "./$file"; then failure=; else failure='<failure/>' code=1; fi
    echo "<testcase classname='$file' name='holds'>$failure</testcase>"
  done
  echo '</testsuite>'
} > report.xml
exit $code
"""
VERIFY = """
: > "$SOAK_VERIFYING"
sleep 0.02
sh tests/run.sh && git rev-parse HEAD >> "$HOME/verified"
code=$?
rm "$SOAK_VERIFYING"
exit $code
"""
WORK = """
set -e
echo "turn $1" >> "notes/$TICKET"
echo "$2" > "src/$TICKET"
echo "read -r state < src/$TICKET && test \\$state = done" > "tests/test_$TICKET.sh"
case $TICKET in *[13579])
  { grep -v '^[<=>]' CHANGES; grep -qx "$TICKET" CHANGES || echo "$TICKET"; } > "$HOME/$TICKET"
  mv "$HOME/$TICKET" CHANGES
esac
"""
_USERS_FILES = {"README": "An edit that is not committed\n", "plans": "A file that is not added\n"}
_WRONG: Acts = {"tool": "The work of this turn fails its test."}
_FAULT_RATE = 0.3
_TURNS = 400
_STEPS = {"budget.cost": 0.03, "--max-cost": 0.07, "budget.spawns": 4}
_AIMS = [
    *(STARTING, VERIFYING, records.Resumed, records.Tried, records.Branched, records.Prepared),
    *(records.SpawnStarted, records.SpawnFinished, records.Decided, records.Graded),
    *(records.Committed, records.HandedBack, records.Verified, records.Merged, records.Ended),
]
_RESPITE_RECORDS = 2


def pools(kills: int, chance: random.Random, findings: Findings, size: int = 8) -> None:
    """Play one pool after another, since a run's first and last steps are to be hit too."""
    while findings.counts["Kills"] < kills and not findings.problems:
        with evidence_kept(findings) as (project, standin):
            tickets = [f"t{number}" for number in range(1, size + 1)]
            _prepare(project, tickets)
            faults = [*islice(dealt([*FAULTS, _WRONG], _FAULT_RATE, chance), _TURNS), {}]
            standin.script(worker=[_turn(n, fault) for n, fault in enumerate(faults, start=1)])
            merge, train = chance.choice(["squash", "true"]), chance.choice(["true", "false"])
            keys = f"workspace={{merge: {merge}, train: {train}}}"
            run = SoakedRun(
                *(project, standin, chance, findings),
                arguments=["pool.yml", "Do it", "-n", "3", "--set", keys],
                steps=_STEPS,
                aims=_AIMS,
                respite_records=_RESPITE_RECORDS,
            )
            code, status = None, project.git("status", "--porcelain")
            while code != COMPLETED and not findings.problems:
                code = run.play_once(kills=kills)
                if run.is_quiet:
                    _check_checkout(project, status, findings)
            run.audit()
            if code == COMPLETED:
                _check_work(project, standin, tickets, findings)
                _check_history(project, tickets, findings)
                _check_litter(project, findings)
            everything = [r for journal in run.journals.records.values() for r in journal]
            kinds = Counter(map(type, everything))
            findings.counts["Tickets merged"] += kinds[records.Merged]
            findings.counts["Conflicts handed back"] += kinds[records.HandedBack]
            findings.counts["Faults"] += sum(map(bool, faults[: standin.turns]))


def _prepare(project: Project, tickets: list[str]) -> None:
    project.write("pool.yml", PLAYBOOK)
    project.write("tickets", "\n".join(tickets))
    project.write(".gitignore", "installed\nreport.xml\n")
    project.write("tests/run.sh", RUN_TESTS)
    project.write("tests/test_installed.sh", "test -s installed\n")
    for name in ("README", "CHANGES", "notes/README", *(f"src/{ticket}" for ticket in tickets)):
        project.write(name, "new\n")
    project.commit()
    for name, text in _USERS_FILES.items():
        project.write(name, text)
    (project.home / "verify.sh").write_text(VERIFY)
    (project.home / "verified").touch()
    (project.home / "work.sh").write_text(WORK)


def _turn(number: int, fault: Acts) -> Acts:
    work = f"sh $HOME/work.sh {number} {'wrong' if fault is _WRONG else 'done'}"
    if "turn_away" in fault or "limit" in fault:
        return fault
    shell = "; ".join(filter(None, [work, fault.get("shell")]))
    return saying(f"Did turn {number}", {"shell": ""} | fault | {"shell": shell})


def _check_checkout(project: Project, status: str, findings: Findings) -> None:
    now = project.git("--no-optional-locks", "status", "--porcelain")
    findings.require(now == status, Problem.CHECKOUT, f"`git status` says:\n{now}")
    for name, text in _USERS_FILES.items():
        is_same = (project.path / name).exists() and project.read(name) == text
        findings.require(is_same, Problem.CHECKOUT, f"the user's edit of {name} is gone")


def _check_work(project: Project, standin: Standin, tickets: list[str], findings: Findings) -> None:
    """The work of each turn that was paid for is on main once, and that of no turn twice."""
    files = project.git("ls-tree", "-r", "--name-only", "main").split()

    def lines(path: str) -> list[str]:
        return project.git("show", f"main:{path}").split("\n") if path in files else []

    paid = {entry["turn"] for entry in standin.log("paid") if entry["cost"] and entry["text"]}
    for ticket in tickets:
        turns = [e["turn"] for e in standin.log("began") if e["play"] == f"pool[{ticket}]"]
        notes = Counter(lines(f"notes/{ticket}"))
        for turn in turns:
            times = notes.pop(f"turn {turn}", 0)
            problem = f"main has turn {turn} of {ticket} {times} times"
            findings.require((turn in paid) <= times <= 1, Problem.WORK, problem)
        findings.require(not notes, Problem.WORK, f"the notes of {ticket} also have {[*notes]}")
        findings.require(lines(f"src/{ticket}") == ["done"], Problem.WORK, f"{ticket} is not done")
    changes, wanted = sorted(lines("CHANGES")), sorted(["new", *tickets[::2]])
    findings.require(changes == wanted, Problem.WORK, f"CHANGES has {changes}")


def _check_history(project: Project, tickets: list[str], findings: Findings) -> None:
    """Each ticket is one commit, which is proved, and main only ever moved to what was verified."""
    trailers = "%(trailers:key=Looppool-Play,key=Looppool-Proof,valueonly,separator=%x20)"
    commits = project.git("log", "--no-merges", "--min-parents=1", f"--format={trailers}", "main")
    found, wanted = Counter(commits.split("\n")), Counter(f"pool[{t}] proved" for t in tickets)
    problem = f"main lacks the commits {[*wanted - found]}, and has {[*found - wanted]} too many"
    findings.require(found == wanted, Problem.WORK, problem)
    verified = (project.home / "verified").read_text().split()
    for commit in project.git("reflog", "--format=%H", "main").split()[:-1]:
        findings.require(commit in verified, Problem.WORK, f"{commit} was merged unverified")


def _check_litter(project: Project, findings: Findings) -> None:
    git = project.path / ".git"
    litter = [*project.worktrees.glob("*"), *git.glob("worktrees/*"), *git.rglob("*.lock")]
    for each in [*litter, *project.git("branch", "--list", "looppool/*").split()]:
        findings.add(Problem.LITTER, str(each))
