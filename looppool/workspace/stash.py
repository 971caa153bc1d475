"""Git has one stash for all worktrees, so an agent's `git stash pop` can take the user's."""

from collections.abc import Iterator, Mapping

from looppool.workspace.git import Git


def stashes(git: Git) -> dict[str, str]:
    """The subject of each stash, by its commit, latest first. Other plays' are left out."""
    lines = git.paths("stash", "list", "-z", "--format=%H %gs")
    return dict(line.partition(" ")[::2] for line in lines if " looppool/" not in line)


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
    work = _files(git, start, commit) if before else {}
    for place, stash in enumerate(before):
        if place == 0 or stash not in now:
            held = _files(git, f"{stash}^1", stash)
            if untracked := git.commit_of(f"{stash}^3"):
                held |= _files(git, "--root", untracked)
            # One that is still listed was at most applied, and then a file is the same in both.
            if held.items() & work.items() if stash in now else held.keys() & work.keys():
                yield stash


def _files(git: Git, *commits: str) -> dict[str, str]:
    """The new blob of each file that differs."""
    raw = git.paths("diff-tree", "-r", "-z", "--no-commit-id", *commits)
    return {path: change.split()[3] for change, path in zip(raw[::2], raw[1::2], strict=True)}
