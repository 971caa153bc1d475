"""The tasks that commits on the user's branch have finished, by their `Looppool-Task` trailer."""

import re
from pathlib import Path

from looppool.system.terminal import printable
from looppool.tasks.entry import Entry
from looppool.workspace.git import Git, in_repository

_KEY = "Looppool-Task"
_TRAILER = re.compile(rf"^{_KEY}: (.+)$", re.M)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,})(, reversing)?", re.M)
_SHORTEST_HASH = 7


def trailer(name: str) -> str:
    return f"{_KEY}: {_one_line(name)}"


class Trailers:
    """The latest commit that names a task decides. A revert undoes it, unless reverted in turn."""

    def __init__(self, project: Path) -> None:
        self._changed: dict[str, set[str] | None] = {}
        """For each task, the files that its commit changed, or None if that was reverted."""
        reverted: dict[str, str] = {}
        git = Git(project)
        for commit, message, files in _log(git):
            is_reverted = commit.startswith(reverted.get(commit[:_SHORTEST_HASH], "-"))
            for name in _TRAILER.findall(message):
                self._changed.setdefault(name.strip(), None if is_reverted else files)
            for other, is_merge in () if is_reverted else _REVERTS.findall(message):
                undone = [other, *(_brought_in_by(other, git) if is_merge else ())]
                reverted |= {each[:_SHORTEST_HASH]: each for each in undone}

    def finish(self, entry: Entry) -> bool:
        """If the commit set the task's own status, then that decides, and can reopen it."""
        files = self._changed.get(_one_line(entry.name))
        return files is not None and not (entry.finished and entry.task.path in files)


def _brought_in_by(merge: str, git: Git) -> list[str]:
    is_known = git.commit_of(f"{merge}^1")
    return git("rev-list", f"{merge}^1..{merge}", "--").split() if is_known else []


def _log(git: Git) -> list[tuple[str, str, set[str]]]:
    """The commits that name a task or revert another, latest first, with their files."""
    if not (in_repository(git.cwd) and git.commit_of("HEAD")):
        return []
    wanted = ("--basic-regexp", f"--grep=^{_KEY}: ", "--grep=^This reverts commit ")
    files = ("--name-only", "--relative", "--no-renames", "--diff-merges=first-parent")
    plain = ("--no-show-signature", "--date-order", "-z", "--format=%x00%x00%H%n%B")
    commits = []
    # No path is empty, so only the start of a commit has two NULs in a row.
    for record in re.split("\0\0+", git("log", *wanted, *files, *plain, "HEAD", "--"))[1:]:
        text, *paths = record.split("\0")
        commit, _, message = text.partition("\n")
        commits.append((commit, message, {path.removeprefix("\n") for path in paths}))
    return commits


def _one_line(name: str) -> str:
    return " ".join(printable(name).split())
