"""The tasks that commits on the user's branch have finished, by their trailers."""

import re
from pathlib import Path

from looppool.system.terminal import one_line
from looppool.types.tasks import Task
from looppool.workspace.git import Git, in_repository

FINISHES = "Looppool-Task"
MARKS = "Looppool-Marked"
"""A commit with this trailer set the task's own status, which decides from then on."""

# `git merge --squash` indents the messages that it takes over.
_TRAILER = re.compile(rf"^ *({FINISHES}|{MARKS}): (.+?)\s*$", re.M)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,})(, reversing)?", re.M)
_SHORTEST_HASH = 7


def trailer_value(name: str, task: Task, prefix: str) -> str:
    """Name a task so that no other in the repository is meant. `prefix` leads to the project.

    An entry is named with its file, since every list of spec-kit's has a T001.
    """
    if not task.path:
        return one_line(name)
    return one_line(prefix + (name if name == task.path else f"{task.path}:{task.id}"))


class Trailers:
    """The latest commit that names a task decides. A revert undoes it, unless reverted in turn."""

    def __init__(self, project: Path, commits: str = "HEAD") -> None:
        self._is_finished: dict[str, bool] = {}
        self.standing: set[str] = set()
        """The values of the trailers whose commits have not been reverted."""
        git = Git(project)
        log = _log(git, commits)
        self._prefix = git("rev-parse", "--show-prefix") if log else ""
        self._reverted: dict[str, str] = {}
        """The hashes that reverts name, which may be abbreviated, by how each of them begins."""
        for commit, message in log:
            stands = not self.is_reverted(commit)
            named = _TRAILER.findall(message)
            for _, value in named:
                self._is_finished.setdefault(value, stands and (MARKS, value) not in named)
            if stands:
                self.standing.update(value for key, value in named if key == FINISHES)
                self._note_reverts(message, git)

    def _note_reverts(self, message: str, git: Git) -> None:
        for other, is_merge in _REVERTS.findall(message):
            undone = [other, *_brought_in_by(other, git)] if is_merge else [other]
            self._reverted |= {each[:_SHORTEST_HASH]: each for each in undone}

    def is_reverted(self, commit: str) -> bool:
        named = self._reverted.get(commit[:_SHORTEST_HASH])
        return named is not None and commit.startswith(named)

    def have_finished(self, name: str, task: Task) -> bool:
        return self._is_finished.get(trailer_value(name, task, self._prefix), False)


def _brought_in_by(merge: str, git: Git) -> list[str]:
    is_known = git.commit_of(f"{merge}^1")
    return git("rev-list", f"{merge}^1..{merge}", "--").split() if is_known else []


def _log(git: Git, commits: str) -> list[tuple[str, str]]:
    """The commits that name a task or revert another, latest first, with their messages."""
    if not (in_repository(git.cwd) and git.commit_of("HEAD")):
        return []
    wanted = f"--grep=^( *{FINISHES}: | *{MARKS}: |This reverts commit )"
    form = ("--no-show-signature", "--date-order", "-z", "--format=%H%n%B")
    records = git.paths("log", "--extended-regexp", wanted, *form, commits, "--")
    parts = (record.partition("\n") for record in records)
    return [(commit, message) for commit, _, message in parts]
