"""Finding the folders in which nothing changed. On a large tree this is most of a guard's cost.

Threads do not speed it up, so for a large tree a second process, which runs this file as a script,
takes a share.
"""

import marshal
import os
import sys

Ctimes = tuple[bytes, list[int]]
"""The names in a folder, `.` among them, joined by `/`; and the ctime that each had."""
_MANY_FILES = 10_000


def unchanged(folders: dict[str, Ctimes]) -> set[str]:
    if sum(len(ctimes) for _, ctimes in folders.values()) < _MANY_FILES:
        return _unchanged(folders)
    import subprocess
    import tempfile

    items = list(folders.items())
    ours, theirs = dict(items[::2]), dict(items[1::2])
    try:
        with tempfile.TemporaryFile() as job:
            job.write(marshal.dumps(theirs))
            job.seek(0)
            argv, null = [sys.executable, "-IS", __file__], subprocess.DEVNULL
            with subprocess.Popen(argv, stdin=job, stdout=subprocess.PIPE, stderr=null) as helper:
                return _unchanged(ours).union(marshal.loads(helper.communicate()[0]))
    except (OSError, EOFError, ValueError):  # the helper did not start, or Ctrl-C reached it
        return _unchanged(folders)


def _unchanged(folders: dict[str, Ctimes]) -> set[str]:
    return {path for path, (names, ctimes) in folders.items() if _ctimes(path, names) == ctimes}


def _ctimes(folder: str, names: bytes) -> list[int] | None:
    try:
        fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return [os.lstat(name, dir_fd=fd).st_ctime_ns for name in names.split(b"/")]
        finally:
            os.close(fd)
    except OSError:
        return None


if __name__ == "__main__":
    sys.stdout.buffer.write(marshal.dumps(_unchanged(marshal.loads(sys.stdin.buffer.read()))))
