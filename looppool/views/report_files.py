"""Where reports go. A place that cannot be written is refused before the night, not after it."""

import argparse
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from looppool import RunResult, StoredRun, UsageError

KINDS = {"junitxml": "JUnit XML", "html": "HTML report"}
"""By flag."""


def add_flags(parser: argparse.ArgumentParser) -> None:
    for kind, what in (("junitxml", "JUnit XML, for CI"), ("html", "one self-contained page")):
        parser.add_argument(f"--{kind}", metavar="F", type=_writable, help=f"write {what}")


def _writable(file: str) -> str:
    if problem := _problem(place(file, Path.cwd())) if file else "it has no name":
        raise argparse.ArgumentTypeError(f"{file!r} cannot be written: {problem}")
    return file


def place(file: str | os.PathLike[str], project: Path) -> Path:
    return project / os.path.expanduser(file)


def targets(flags: Mapping[str, Any], project: Path) -> dict[str, Path]:
    """The files that the flags ask for, each of which can be written."""
    paths = {kind: place(flags[kind], project) for kind in KINDS if flags.get(kind)}
    for kind, path in paths.items():
        if problem := _problem(path):
            raise _refusal(kind, path, problem)
    if len({os.path.realpath(path) for path in paths.values()}) < len(paths):
        raise UsageError("--junitxml and --html name the same file (give each its own)")
    return paths


def _problem(path: Path) -> str | None:
    """Found by trying, and with no trace: permission bits say nothing of root or of a mount."""
    import tempfile

    try:
        if path.is_file() or path.is_dir():
            path.open("ab").close()
        elif not path.exists():
            tempfile.TemporaryFile(dir=next(filter(Path.exists, path.parents))).close()
    except OSError as error:
        return error.strerror
    return None


def write(
    kind: str, path: Path, run: StoredRun, result: RunResult, mask: Callable[[str], str]
) -> None:
    if kind == "html":
        from looppool.views.html import render
    else:
        from looppool.views.junit import render

    text = render(run, result, mask)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise _refusal(kind, path, error.strerror) from None


def _refusal(kind: str, path: Path, problem: str | None) -> UsageError:
    return UsageError(f"--{kind} {path} cannot be written: {problem} (choose another file)")
