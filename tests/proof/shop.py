"""The small Python project of the catalogue, with a playbook of one worker and one proof."""

import json
import subprocess

import looppool
from looppool.testing.scratch import write_files
from tests.proof.python_cases import RED, TEST_DISCOUNT, TESTS
from tests.proof.team import edited

DISCOUNT = f"{TESTS}::test_discount"
DELETION = {TESTS: (TEST_DISCOUNT, "")}


def begin(project, files=RED, *, run="pytest -q", proof=True, roles=None, **keys):
    """Commit the project and `p.yml`, whose worker goes straight to `complete`."""
    usual = {
        "worker": {"prompt": "{{ message }}", "next": {"to": "complete", "message": "Done."}},
        "tests": {"run": run, "proof": proof, "fail": "worker"},
    }
    playbook = {"budget": {"iterations": 3}, "roles": usual | (roles or {}), **keys}
    write_files(project.path, {**files, "p.yml": json.dumps(playbook)})
    project.commit()


def writes(changes, start=RED):
    """A reply that makes some changes to the files of the start."""

    def reply(request):
        write_files(request.cwd, {p: t for p, t in edited(start, changes).items() if p in changes})
        return "Done."

    return reply


def play(project, *replies, **options):
    return project.play("p.yml", replies={"worker": [*replies]}, **options).plays[0]


def objections(project):
    """What the proof said each time that it failed."""
    spawns = project.records(looppool.records.SpawnFinished)
    return [each.result.output for each in spawns if each.result.proof and not each.result.ok]


class Runs:
    """A plugin that counts the runs of the tests in clean copies."""

    count = 0

    @looppool.hookimpl
    def looppool_before_tests(self, command):
        self.count += command.is_clean


def run(project, command):
    """What a command prints when the user runs it."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, shell=True, cwd=project.path, env=project.env, **options).stdout
