"""What guards ask of git, and the one thing that they change there: the index, after a breach."""

from collections.abc import Container, Mapping
from itertools import pairwise

from looppool.workspace.git import Git

_LOOK_CLOSELY = ("core.fsmonitor=false", "core.trustctime=true", "core.checkStat=default")

CleanBlobs = dict[str, tuple[str, int | None]]
"""The id and the size of a blob, by its file's path. The size is None if git lacks the blob."""


def clean_blobs(git: Git, wanted: Container[str]) -> CleanBlobs:
    """The blob of each wanted file that git has looked at, and found the same as in its index.

    A line's tag is `H` unless git was told not to look, as by `--assume-unchanged`.
    """
    settings = (word for setting in _LOOK_CLOSELY for word in ("-c", setting))
    differing = set(git.paths(*settings, "diff-files", "-z", "--name-only", "--relative"))
    paths, ids = [], []
    for line in git.paths("ls-files", "-zsv"):
        facts, _, path = line.partition("\t")
        tag, _mode, id, _stage = facts.split()
        if tag == "H" and path in wanted and path not in differing:
            paths.append(path)
            ids.append(id)
    blobs = zip(ids, git.sizes_in_order(ids), strict=True)
    return dict(zip(paths, blobs, strict=True))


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
    paths = []
    for change, path in zip(fields[::2], fields[1::2], strict=True):
        *_, blob, letter = change.split()
        staged = None if letter == "D" else blob
        if path in refused and refused[path] == staged:
            paths.append(path)
    git.on_paths(paths, "reset", "-q", head)
