"""The files that this process's output goes to: directly, as under `nohup`, or through `tee`."""

import fcntl
import functools
import glob
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def output_files() -> set[Path]:
    files: set[Path] = set()
    for fd in (1, 2):
        with suppress(OSError):  # it is closed
            status = os.fstat(fd)
            if stat.S_ISFIFO(status.st_mode):
                files |= _written_by_readers(f"pipe:[{status.st_ino}]")
            elif stat.S_ISREG(status.st_mode):
                files.add(_path_of(fd))
    return files


def _path_of(fd: int) -> Path:
    if get_path := getattr(fcntl, "F_GETPATH", None):  # macOS, which has no /proc
        return Path(os.fsdecode(fcntl.fcntl(fd, get_path, bytes(1024)).rstrip(b"\0")))
    return Path(os.readlink(f"/proc/self/fd/{fd}"))


@functools.cache
def _written_by_readers(pipe: str) -> frozenset[Path]:
    """The files that the rest of a shell's pipeline has open for writing. This needs /proc."""
    files = set()
    pipes = [pipe]  # this grows while it is gone through, as the pipeline's later pipes are found
    inputs = list(_targets("/proc/[0-9]*/fd/0", stat.S_IRUSR))
    for each in pipes:
        for link in (link for link, target in inputs if target == each):
            for _, target in _targets(f"{os.path.dirname(link)}/*", stat.S_IWUSR):
                if target.startswith("/"):
                    files.add(Path(target))
                elif target.startswith("pipe:") and target not in pipes:
                    pipes.append(target)
    return frozenset(files)


def _targets(pattern: str, access: int) -> Iterator[tuple[str, str]]:
    """Descriptors that are open for that access, each with what it refers to."""
    for link in glob.glob(pattern):
        with suppress(OSError):  # the process has ended, or is another user's
            if os.lstat(link).st_mode & access:
                yield link, os.readlink(link)
