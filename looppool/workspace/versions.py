"""Reading files, from the disk or from a commit, and deciding whose text may be kept."""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from looppool.types.limits import KIB, MIB
from looppool.workspace.changes import Mode, Version
from looppool.workspace.git import Git

_TEXT_BYTES = 512 * KIB
_HASHED_BYTES = 16 * MIB
_NAMED_PATHS = 200
"""Past this it is quicker to list a whole commit than to ask for paths in it."""
_MODES: dict[str, Mode] = {"100644": "file", "100755": "executable", "120000": "link"}
_KEY_FILE = re.compile(
    r"(^|/)(\.env(\.(?!example$|sample$|template$)[^/]*)?|\.envrc|[._]netrc|\.npmrc|\.pypirc"
    r"|\.pgpass|\.htpasswd|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini))?|[^/]*\.(env|pem|key|tfvars|tfstate))$",
    re.IGNORECASE,
)


class Found(NamedTuple):
    version: Version
    text: str | None = None


def on_disk(folder: Path, path: str, algorithm: str) -> Found | None:
    """None for what is not there, or is neither a file nor a link."""
    file = folder / path
    try:
        status = file.lstat()
    except OSError:
        return None
    is_link = stat.S_ISLNK(status.st_mode)
    if not (is_link or stat.S_ISREG(status.st_mode)) or _is_behind_link(folder, path):
        return None
    mode: Mode = "link" if is_link else "executable" if status.st_mode & stat.S_IXUSR else "file"
    if status.st_size <= _HASHED_BYTES:
        with suppress(OSError):
            data = os.fsencode(os.readlink(file)) if is_link else file.read_bytes()
            name = hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False)
            return _with_text(path, name.hexdigest(), mode, data)
    why = _refusal(path, status.st_size) or "unreadable"
    return Found(Version(f"{status.st_size}@{status.st_mtime_ns}", status.st_size, mode, why))


def _is_behind_link(folder: Path, path: str) -> bool:
    """A folder that was replaced by a link leads out of the workspace."""
    return any((folder / parent).is_symlink() for parent in Path(path).parents[:-1])


def listing(git: Git, commit: str, paths: Collection[str] | None = None) -> dict[str, Version]:
    """The files of a commit under git's folder, or some of them."""
    named = paths if paths is not None and len(paths) <= _NAMED_PATHS else ()
    files = {}
    for entry in git.paths("--literal-pathspecs", "ls-tree", "-rlz", commit, "--", *named):
        facts, path = entry.split("\t", 1)
        mode, _, name, size = facts.split()
        if mode in _MODES and size.isdigit() and (paths is None or path in paths):
            files[path] = Version(name, int(size), _MODES[mode], _refusal(path, int(size)))
    return files


def from_git(git: Git, files: dict[str, Version]) -> Iterator[tuple[str, Found]]:
    """The files of a `listing`, with their texts."""
    wanted = "".join(f"{version.id}\n" for version in files.values() if not version.withheld)
    output, at = git.raw("cat-file", "--batch", stdin=wanted.encode()) if wanted else b"", 0
    for path, version in files.items():
        if version.withheld:
            yield path, Found(version)
        else:
            start = output.index(b"\n", at) + 1
            at = start + version.size + 1
            yield path, _with_text(path, version.id, version.mode, output[start : at - 1])


def _with_text(path: str, name: str, mode: Mode, data: bytes) -> Found:
    if not (why := _refusal(path, len(data))) and b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return Found(Version(name, len(data), mode), data.decode())
    return Found(Version(name, len(data), mode, why or "not UTF-8 text"))


def _refusal(path: str, size: int) -> str | None:
    if _KEY_FILE.search(path):
        return "named like a file of secrets"
    return f"over {_TEXT_BYTES // KIB} KiB" if size > _TEXT_BYTES else None
