"""What guards ask of git, and the one thing that they change there: the index, after a breach."""

from collections.abc import Mapping
from itertools import pairwise

from looppool.workspace.git import Git

_LOOK_CLOSELY = ("core.fsmonitor=false", "core.trustctime=true", "core.checkStat=default")


def clean_blobs(git: Git) -> dict[str, str]:
    """The blob of each file that git has looked at, and found the same as in its index.

    A line's tag is `H` unless git was told not to look, as by `--assume-unchanged`.
    """
    settings = (word for setting in _LOOK_CLOSELY for word in ("-c", setting))
    differing = git.paths(*settings, "diff-files", "-z", "--name-only", "--relative")
    lines = [line.partition("\t") for line in git.paths("ls-files", "-zsv")]
    blobs = {path: entry[9:-2] for entry, _, path in lines if entry[0] == "H"}
    for path in differing:
        blobs.pop(path, None)
    return blobs


def committed_since(git: Git, head: str) -> set[str]:
    """The paths in which the commit that is checked out differs from an earlier one."""
    if (now := git.commit_of("HEAD")) in (None, head):
        return set()
    return _differing(git, head, str(now))


def switched_paths(git: Git, head: str) -> set[str]:
    """The paths that the latest switch of branch changed. To make a new branch changes none."""
    moves = [line.split(" ", 1) for line in git("reflog", "-n500", "--format=%H %gs").splitlines()]
    for (after, what), (before, _) in pairwise(moves):
        if what.startswith("checkout: "):
            return _differing(git, before, after)
    return committed_since(git, head)  # the repository keeps no reflog


def _differing(git: Git, old: str, new: str) -> set[str]:
    return set(git.paths("diff-tree", "-r", "-z", "--name-only", "--relative", old, new))


def unstage(git: Git, head: str, refused: Mapping[str, str | None]) -> None:
    """Where the index holds a refused blob or deletion (None), give it `head`'s blob again."""
    fields = git.paths("diff-index", "--cached", "-z", "--relative", head)
    paths = [
        path
        for change, path in zip(fields[::2], fields[1::2], strict=True)
        if refused.get(path, "") == (None if change.endswith("D") else change.split()[3])
    ]
    git.on_paths(paths, "reset", "-q", head)
