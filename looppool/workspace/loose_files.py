"""The files of a working copy that its commit does not hold."""

import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from looppool.workspace.git import SUBMODULE_MODE, Git
from looppool.workspace.ignore import CACHES
from looppool.workspace.python import is_virtual_environment
from looppool.workspace.stamps import stamp

BY_PRODUCTS = (CACHES - {".git", "node_modules"}) | {"htmlcov", ".nyc_output"}
_BY_PRODUCT = re.compile(r".*\.(pyc|tsbuildinfo)|\.coverage\..*", re.S)
_SUBMODULE_ENTRY = re.compile(rf"\x00{SUBMODULE_MODE} (\w+) \d\t([^\0]*)")
_SIGNS_OF_A_PROJECT = (".git", "package.json", "pyproject.toml", "setup.py")

LooseFiles = dict[str, int]
"""For each file, a number that changes when the file does."""


def is_by_product(path: Path) -> bool:
    """True for a file or folder that a tool makes by itself, and that is nobody's work."""
    if path.name == "node_modules":
        return path.with_name("package.json").exists()
    if path.name == ".cache" or path.suffix == ".egg-info":  # elsewhere it may be a test's fixture
        places = path.parents[: 1 if path.name == ".cache" else 2]
        return any((place / sign).exists() for place in places for sign in _SIGNS_OF_A_PROJECT)
    return (
        path.name in BY_PRODUCTS
        or bool(_BY_PRODUCT.fullmatch(path.name))
        or os.path.isfile(path / "CACHEDIR.TAG")
        or is_virtual_environment(path)
    )


def submodules(git: Git) -> dict[str, str]:
    """The commit of each submodule in the index, by its path."""
    found = _SUBMODULE_ENTRY.findall("\0" + git("ls-files", "-zs"))
    return {path: commit for commit, path in found}


def loose_files(git: Git) -> LooseFiles:
    """List the files that are changed, untracked or ignored, in submodules too.

    By-products are left out. A tracked file goes by its content, since git rewrites those.
    """
    root, links = git.cwd, submodules(git)
    found: LooseFiles = {}
    for line in git.paths("ls-files", "-zt", "--others", "--modified", "--directory"):
        tag, _, path = line.partition(" ")
        if path in links:
            continue
        if tag == "?":
            found.update(files_under(root, path.removesuffix("/")))
        else:
            found[path] = content_stamp(root / path)
    for link in links:
        if (root / link / ".git").exists():
            found |= {f"{link}/{path}": n for path, n in loose_files(git.at(root / link)).items()}
        elif (root / link).is_dir():
            found.update(files_under(root, link))
    return found


def content_stamp(file: Path) -> int:
    return zlib.crc32(file.read_bytes()) if file.is_file() else -1


def files_under(root: Path, path: str) -> Iterator[tuple[str, int]]:
    """Yield the stamp of a file, or of each in a folder, unless it is a by-product."""
    if is_by_product(file := root / path):
        return
    if file.is_symlink() or file.is_file():
        yield path, stamp(file.lstat())
    elif file.is_dir() and os.access(file, os.R_OK | os.X_OK):
        for name in os.listdir(file):
            yield from files_under(root, f"{path}/{name}")
