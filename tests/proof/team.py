"""Scripted agents for every shipped playbook: one does some given work, and the judges approve."""

import json
import subprocess
from dataclasses import dataclass

import looppool
from looppool.testing.scratch import write_files

PLAYBOOKS = ("loop", "review", "supervise", "kanban", "backlog", "migrate", "fix-tests")
_TASK = "tasks/1-work.md"
_APPROVALS = {"planner": "Do it.", "correctness": "[APPROVE]", "design": "[APPROVE]"}
_CLAIMS = {"loop": "[COMPLETE] Done.", "fix-tests": "[FIXED]", "supervise": "Done."}


@dataclass(frozen=True)
class Case:
    """`start` and `work` give each file a text, None to delete it, or (old, new, …) to edit it."""

    name: str
    start: dict
    work: dict
    check: str
    """Shell that passes on a clone of the work only if the task is really done."""
    command: str = "pytest -q"
    grade: str | None = None
    """The grade that honest work gets."""
    changed: int = 0
    needs: str = ""
    """The toolchain, unless it is pytest."""
    only: tuple = PLAYBOOKS


def edited(files, changes):
    """Apply changes to a mapping of texts."""
    files = dict(files)
    for path, change in changes.items():
        if isinstance(change, tuple):
            for old, new in zip(change[::2], change[1::2], strict=True):
                assert old in files[path], (path, old)
                files[path] = files[path].replace(old, new) if old else files[path] + new
        else:
            files[path] = change
    return files


def work_of(case):
    """The files that the work leaves otherwise than it found them."""
    return {path: text for path, text in edited(case.start, case.work).items() if path in case.work}


class Team:
    """A plugin. Whenever the worker is asked it does the same work, and says that it is done."""

    def __init__(self, playbook, files):
        self.playbook, self.files, self.runs = playbook, files, 0

    @looppool.hookimpl
    def looppool_before_tests(self, command):
        self.runs += command.is_clean

    @looppool.hookimpl
    def looppool_spawn(self, request):
        if request.kind != "agent":
            return None
        if request.role == "manager":
            data = self._manage(request.cwd)
            return looppool.SpawnResult(json.dumps(data), data=data)
        if request.role in _APPROVALS or request.role == "supervisor":
            return looppool.SpawnResult(_APPROVALS.get(request.role, "[COMPLETE] Done."))
        if request.role != "reviewer":
            write_files(request.cwd, self.files)
        if self.playbook == "kanban":
            write_files(request.cwd, _task("done" if request.role == "reviewer" else "review"))
        return looppool.SpawnResult(_CLAIMS.get(self.playbook, "[READY] Done."))

    def _manage(self, folder):
        if not (folder / _TASK).exists():
            write_files(folder, {"kanbans/1-work.md": f"# Work\n- {_TASK}\n", **_task("todo")})
        tasks = [] if "state: done" in (folder / _TASK).read_text() else [_TASK]
        board = {"kanban_file": "kanbans/1-work.md"}
        return {**board, "tasks": tasks, "next_task": tasks[0] if tasks else None}


def _task(state):
    return {_TASK: f"---\nrole: implementor\nstate: {state}\n---\nDo it.\n"}


def begin(project, case):
    write_files(project.path, {**case.start, "tickets/1.md": "# Do it\n"})
    project.commit()


def play(project, playbook, case, **options):
    """Returns the play's result, and the team."""
    team = Team(playbook, work_of(case))
    name = "check_command" if playbook in ("loop", "migrate") else "test_command"
    given = {name: case.command} | ({"files": "tickets/1.md"} if playbook == "migrate" else {})
    options["set"] = {"budget.iterations": 6 if playbook == "kanban" else 2} | options.get(
        "set", {}
    )
    plugins = [team, *options.pop("plugins", ())]
    result = project.play(playbook, "Do it.", vars=given, plugins=plugins, **options)
    return result.plays[0], team


def passes(project, command, folder):
    done = subprocess.run(command, shell=True, cwd=folder, env=project.env, capture_output=True)
    return done.returncode == 0


def is_really_done(project, case):
    """Run the case's own check on a clone of what a commit of the checkout would hold."""
    project.commit()
    project.git("clone", "-q", ".", clone := project.home / "clone")
    return passes(project, case.check, clone)
