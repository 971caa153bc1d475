"""Which files may have changed since the last look. Git is only ever asked, and writes nothing.

Starting git takes longer than a quick spawn does. So a small workspace is first walked here, and
if no file has a new size or time, git is not started.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from looppool.workspace.git import Git

_WALKED_ENTRIES = 1000
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=all", "--", "."),
)
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}


class Stamp(NamedTuple):
    """It changes whenever its file does, unless that happens within one tick of the clock."""

    changed_ns: int
    modified_ns: int
    size: int
    inode: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino)

    def settled_by(self, now_ns: int) -> bool:
        tick_ns = 20_000_000 if self.changed_ns % 10**9 else 2 * 10**9
        return self.changed_ns + tick_ns < now_ns


class Lookout:
    def __init__(self, git: Git, prefix: str, commit: str | None, suspects: set[str]) -> None:
        """`suspects` are the files that were last known to differ from `commit`."""
        self._git, self._prefix = git, prefix
        self.commit = commit
        self.ignored: set[str] = set()
        """As git lists them: a folder ends with a slash."""
        self._suspects = suspects
        self._stamps: dict[str, Stamp] = {}
        """Of files that need not be read again while their stamp stays."""
        self._walked: dict[str, Stamp] | None = None
        self._is_small = True
        self._own_output = _own_output()

    def look(self, *, is_first: bool = False) -> set[str]:
        if self._walked is not None and self._walk() == self._walked:
            return set()
        now_ns = time.time_ns()
        commit, dirty, self.ignored = self._status()
        paths = self._suspects | dirty | (set() if is_first else self._committed_since(commit))
        self.commit, self._suspects = commit, dirty
        walked = self._walk()
        is_settled = all(stamp.settled_by(now_ns) for stamp in (walked or {}).values())
        self._walked = walked if is_settled else None
        return {path for path in paths if self._is_touched(path, now_ns)}

    def _status(self) -> tuple[str | None, set[str], set[str]]:
        commit, dirty, ignored = None, set[str](), set[str]()
        for entry in self._git.paths(*_STATUS):
            if entry.startswith("# branch.oid ") and not entry.endswith("(initial)"):
                commit = entry.split()[-1]
            elif fields := _FIELDS_BEFORE_PATH.get(entry[0]):
                path = entry.split(" ", fields)[-1].removeprefix(self._prefix)
                (ignored if entry[0] == "!" else dirty).add(path)
        return commit, dirty, ignored

    def _committed_since(self, commit: str | None) -> set[str]:
        commits = [name for name in (self.commit, commit) if name]
        if commit == self.commit:
            return set()
        command = ("diff-tree", "--relative") if len(commits) == 2 else ("ls-tree",)
        return set(self._git.paths(*command, "-r", "-z", "--name-only", *commits))

    def _is_touched(self, path: str, now_ns: int) -> bool:
        known = self._stamps.pop(path, None)
        try:
            status = os.lstat(os.path.join(self._git.cwd, path))
        except OSError:
            return True
        if (stamp := Stamp.of(status)).settled_by(now_ns):
            self._stamps[path] = stamp
        return stamp != known and (status.st_dev, status.st_ino) not in self._own_output

    def _walk(self) -> dict[str, Stamp] | None:
        """Every file that git does not ignore. None if there are too many, or one is amiss."""
        stamps, folders, count = {}, [""], 0
        with suppress(OSError):
            while self._is_small and folders:
                folder = folders.pop()
                with os.scandir(f"{self._git.cwd}/{folder}") as entries:
                    for entry in entries:
                        count += 1
                        path = folder + entry.name
                        if entry.is_dir(follow_symlinks=False):
                            if entry.name != ".git" and f"{path}/" not in self.ignored:
                                folders.append(f"{path}/")
                        elif path not in self.ignored:
                            status = entry.stat(follow_symlinks=False)
                            if (status.st_dev, status.st_ino) not in self._own_output:
                                stamps[path] = Stamp.of(status)
                self._is_small = count <= _WALKED_ENTRIES
            return stamps if self._is_small else None
        return None


def locate(folder: Path) -> tuple[Path, str, str] | None:
    """The repository's root, the way from there, and its hash. None where git ignores it all."""
    git = Git(folder)
    asked = git("rev-parse", "--show-toplevel", "--show-prefix", "--show-object-format")
    root, prefix, algorithm = asked.rsplit("\n", 2)
    is_ignored = prefix and git.ask("check-ignore", "--quiet", ".") is not None
    return None if is_ignored else (Path(root), prefix, algorithm)


def _own_output() -> set[tuple[int, int]]:
    """A file such as nohup.out grows during every spawn, and is no spawn's doing."""
    files = set()
    for fd in (1, 2):
        with suppress(OSError):
            status = os.fstat(fd)
            files.add((status.st_dev, status.st_ino))
    return files
