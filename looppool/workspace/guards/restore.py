"""Putting guarded files back. Nothing is deleted: whatever stands in the way is moved aside."""

import itertools
import os
import shutil
import stat
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from looppool.system.files import make_private_folder
from looppool.workspace.guards.ledger import FileState
from looppool.workspace.guards.originals import Originals


def put_back(
    root: Path, earlier: Mapping[str, FileState | None], originals: Originals, aside: Path
) -> list[str]:
    """Give each path its earlier version (None: no file). Returns those that could not have it."""
    lost = set(earlier)
    wanted = defaultdict(list)
    for path, version in earlier.items():
        if version:
            wanted[version.blob].append((path, version.mode))
            continue
        with suppress(OSError):
            _clear(root, path, aside)
            lost.remove(path)
    for blob, content in originals.read(wanted):
        for path, mode in wanted[blob]:
            with suppress(OSError):
                refused_mtime = _clear(root, path, aside)
                _write(root / path, content, mode, refused_mtime)
                lost.remove(path)
    return sorted(lost)


def _clear(root: Path, path: str, aside: Path) -> float | None:
    """Move aside what is at a path, or stands for one of its folders. Returns its mtime."""
    for folder in reversed(Path(path).parents[:-1]):
        status = _status(root / folder)
        if status and stat.S_ISDIR(status.st_mode):
            if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                (root / folder).chmod(status.st_mode | stat.S_IRWXU)
            continue
        if status:  # a link, say, through which we would write somewhere else
            _move(root / folder, aside / folder)
        (root / folder).mkdir()
    if not (status := _status(root / path)):
        return None
    try:
        (root / path).rmdir()
    except OSError:
        _move(root / path, aside / path)
    return status.st_mtime


def _write(file: Path, content: bytes, mode: int, refused_mtime: float | None) -> None:
    if stat.S_ISLNK(mode):
        os.symlink(os.fsdecode(content), file)
        return
    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        stream.write(content)
    file.chmod(stat.S_IMODE(mode))
    if refused_mtime and int(refused_mtime) == int(file.stat().st_mtime):
        # Python would take the refused version's bytecode for this one's, were the sizes equal.
        os.utime(file, (time.time(), int(refused_mtime) + 1))


def _move(source: Path, target: Path) -> None:
    make_private_folder(target.parent)
    shutil.move(source, unused(target))


def unused(path: Path) -> Path:
    """The path itself if nothing is there, or else the first free one with a number added."""
    others = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(free for free in itertools.chain([path], others) if not os.path.lexists(free))


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except FileNotFoundError:
        return None
