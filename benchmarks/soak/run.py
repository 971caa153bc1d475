"""One run, played by runner after runner, with budgets that are raised as they are reached."""

import random
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.measuring import scratch
from benchmarks.soak import checks
from benchmarks.soak.findings import Findings, Problem
from benchmarks.soak.journals import Journals
from benchmarks.soak.killer import SILENCE_SECONDS, VERIFYING, Aim, Hung, Killer, phases
from benchmarks.soak.spawns import matched
from looppool import records
from tests.support.project import Project
from tests.support.standin import Standin, survivors

OPEN_FILES = (20, 64)
"""The soft limit of every runner, which is too low for a pool, and its hard limit."""
COMPLETED, EXHAUSTED, KILLED = 0, 3, -signal.SIGKILL
_OUTPUT_CHARS = 1500
_IDLE_RUNNERS = 60
_REPLACED = "cannot go on: any next turn is in a new one"
"""A part of the only warning that a night should give."""


@contextmanager
def evidence_kept(findings: Findings) -> Iterator[tuple[Project, Standin]]:
    """A scratch project, of which a copy is kept if a problem is found in it."""
    with scratch() as (project, standin):
        yield project, standin
        if findings.problems:
            findings.kept = Path(tempfile.mkdtemp(prefix="looppool-soak-"))
            shutil.copytree(project.path.parent, findings.kept, symlinks=True, dirs_exist_ok=True)


class SoakedRun:
    def __init__(
        self,
        project: Project,
        standin: Standin,
        chance: random.Random,
        findings: Findings,
        *,
        arguments: Sequence[str],
        steps: checks.Limits,
        aims: Sequence[Aim],
        respite_records: int,
    ) -> None:
        """`arguments` are those of `play`. Each budget begins at its step, and is raised by it."""
        self._project, self._standin, self._chance = project, standin, chance
        self._findings, self._arguments, self._steps = findings, arguments, steps
        self.journals = Journals(project.path)
        self._killer = Killer(chance, self.journals, aims, respite_records)
        self._limits = dict(steps)
        self._runners: list[tuple[float, checks.Limits]] = []
        """When each runner began, and the budgets that it was given."""
        self.is_quiet = True
        """False if the last runner's programs were not waited for, and may still be ending."""
        findings.counts["Runs"] += 1

    def play_once(self, *, kills: int) -> int:
        """Start a runner, and kill it unless the night has had its `kills`. Returns its code."""
        findings, output = self._findings, self._project.home / "output"
        began, number = time.time(), len(self._runners)
        self._runners.append((began, dict(self._limits)))
        verifying = self._project.home / f"verifying-{number}"
        self._project.env["SOAK_VERIFYING"] = str(verifying)
        with output.open("w") as file:
            runner = self._project.start(
                *self._command(), stdout=file, stderr=subprocess.STDOUT, preexec_fn=_limit_files
            )
        try:
            is_due = findings.counts["Kills"] < kills
            self._killer.await_moment(runner, verifying.exists, is_due=is_due)
        except Hung:
            findings.add(Problem.TROUBLE, f"a runner wrote nothing for {SILENCE_SECONDS} s")
        finally:
            runner.kill()
        was_verifying, code = verifying.exists(), runner.wait()
        self.journals.read()
        if code == KILLED:
            hit = phases(self.journals, began) | ({VERIFYING} if was_verifying else set())
            findings.counts.update(["Kills", *(f"Kills {phase}" for phase in hit)])
        for damage in self.journals.damage():
            findings.add(Problem.RECORD, f"after runner {number}, {damage}")
        self._check_ending(code, began, output.read_text(errors="replace"))
        self._check_progress()
        # Some runners begin at once, while git and the keepers of the last are still at work.
        self.is_quiet = code != KILLED or self._chance.random() < 0.75
        if self.is_quiet:
            self._check_processes()
        return code

    def _command(self) -> list[str]:
        command = ["resume"] if self.journals.is_stored else ["play", *self._arguments]
        for name, limit in self._limits.items():
            command += [name, f"{limit:g}"] if name[0] == "-" else ["--set", f"{name}={limit:g}"]
        return command

    def _check_ending(self, code: int, began: float, output: str) -> None:
        """Only a kill or a budget may end a play early. Raises the budgets that were reached."""
        findings = self._findings
        for play, journal in self.journals.records.items():
            if journal and isinstance(last := journal[-1], records.Ended) and last.at >= began:
                is_expected = last.ending.outcome == "completed" or last.ending.cause in self._steps
                findings.require(is_expected, Problem.TROUBLE, f"{play}: {last.ending.reason}")
        reached = self._reached()
        is_expected = code in (COMPLETED, KILLED) or (code == EXHAUSTED and reached)
        problem = f"a runner ended with code {code}:\n{output[-_OUTPUT_CHARS:]}"
        findings.require(is_expected and "Traceback" not in output, Problem.TROUBLE, problem)
        # A budget mostly outlasts a kill, so that the next runner has to remember it.
        for name in reached if code == EXHAUSTED or self._chance.random() < 0.3 else ():
            self._limits[name] = round(self._limits[name] + self._steps[name], 2)
            findings.counts["Budgets reached"] += 1

    def _reached(self) -> list[str]:
        costs, spawns = [0.0], [0]
        for journal in self.journals.records.values():
            finished = [r for r in journal if isinstance(r, records.SpawnFinished)]
            started = [r for r in journal if isinstance(r, records.SpawnStarted) and r.agent]
            costs.append(sum(record.spent.cost for record in finished))
            spawns.append(len(started) - sum(record.was_turned_away for record in finished))
        used = {"--max-cost": sum(costs), "budget.cost": max(costs), "budget.spawns": max(spawns)}
        return [name for name, limit in self._limits.items() if round(used[name], 6) >= limit]

    def _check_progress(self) -> None:
        """A resume forgives failures, so a play that always fails would go on for ever."""
        since = self._runners[-_IDLE_RUNNERS][0] if len(self._runners) >= _IDLE_RUNNERS else 0
        steps = (
            isinstance(record, records.Merged) or getattr(record, "verdict", "") == "accepted"
            for journal in self.journals.records.values()
            for record in journal
            if record.at >= since
        )
        if since and not any(steps):
            self._findings.add(Problem.TROUBLE, f"{_IDLE_RUNNERS} runners in a row got no further")

    def _check_processes(self) -> None:
        for process in survivors(self._project.path.parent):
            with suppress(psutil.NoSuchProcess):
                self._findings.add(Problem.PROCESS, " ".join(process.cmdline()))
                process.kill()

    def audit(self) -> None:
        """Hold the journals against the stand-in's log, once the last runner has ended."""
        findings, log = self._findings, self._standin.log("began", "paid")
        self._check_processes()
        spawns, strays = matched(self.journals.records, log)
        findings.counts["Prompts"] += sum(len(spawn.prompts) for spawn in spawns)
        for prompt in strays:
            findings.add(Problem.REPLY, f"a prompt of {prompt['play']} is in no journal")
        checks.check_replies(spawns, findings)
        checks.check_budgets(spawns, self._limits_at, findings)
        checks.check_outages(spawns, findings)
        checks.check_conversations(spawns, findings)
        for play, journal in self.journals.records.items():
            for text in (record.text for record in journal if isinstance(record, records.Warned)):
                findings.require(_REPLACED in text, Problem.TROUBLE, f"{play} warned: {text}")

    def _limits_at(self, at: float) -> checks.Limits:
        return next(limits for began, limits in reversed(self._runners) if began <= at)


def _limit_files() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, OPEN_FILES)
