"""Git has one stash for all worktrees, so an agent's `git stash pop` can take the user's."""

import re
from collections.abc import Iterator, Mapping

from looppool.workspace.git import Git


def stashes(git: Git) -> dict[str, str]:
    """The subject of each stash, by its commit, latest first. Other plays' are left out."""
    lines = git.paths("stash", "list", "-z", "--format=%H %gs")
    users = (line.partition(" ") for line in lines if " looppool/" not in line)
    return {commit: subject for commit, _, subject in users}


def put_back_taken(
    git: Git, before: Mapping[str, str], start: str, commit: str
) -> tuple[str | None, list[str]]:
    """Look at what became of the stashes that there were `before` a play.

    Returns a complaint if the play's commit holds one, and warnings about others that are gone.
    """
    now = stashes(git) if before else {}
    taken = list(_taken(git, before, now, start, commit))
    for stash in reversed(taken):
        if stash not in now:
            git("stash", "store", "--message", before[stash], stash)
    warnings = [
        f"your stash {subject!r} is gone (if an agent dropped it: git stash store {stash})"
        for stash, subject in before.items()
        if stash not in now and stash not in taken
    ]
    if not taken:
        return None, warnings
    complaint = f"the play's work holds your stash {before[taken[0]]!r}, which you still have"
    return f"{complaint}. Take that out of the branch, unless it belongs there", warnings


def _taken(
    git: Git, before: Mapping[str, str], now: Mapping[str, str], start: str, commit: str
) -> Iterator[str]:
    """Yield the stashes of `before` that were popped or applied into a play's commit."""
    work = _changes(git, start, commit) if before else {}
    for place, stash in enumerate(before):
        if place == 0 or stash not in now:
            held = _changes(git, f"{stash}^1", stash)
            if untracked := git.commit_of(f"{stash}^3"):
                held |= _changes(git, "--root", untracked)
            if any(lines <= work.get(file, set()) for file, lines in held.items()):
                yield stash


def _changes(git: Git, *commits: str) -> dict[str, set[str]]:
    """The lines that were added to each file or removed from it, by the heading of its patch."""
    patch = git("diff-tree", "-p", "-U0", "--no-commit-id", *commits)
    parts = (part.partition("\n") for part in f"\n{patch}".split("\ndiff --git ")[1:])
    # A binary file has no lines, and goes by the ids of its blobs.
    return {
        heading: set(re.findall(r"^[-+].*", rest.partition("\n@@")[2], re.M)) or {rest}
        for heading, _, rest in parts
    }
