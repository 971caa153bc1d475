"""`saved/changes.jsonl`, in which runs of format 1 noted their changes. It is only ever read.

It holds the texts themselves, with their secrets masked. Paths start at the play's folder.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from looppool.workspace.changes import MODES, Change, Version
from looppool.workspace.git import Git
from looppool.workspace.object_store import NewFile, deletions_first, stand_in
from looppool.workspace.stamps import blob_id

Moment = Literal["before", "during", "after", "reverted"]
"""`before` a spawn is while the run stood still. `after` it, a plugin put files back. The last is
by a route's `files`, which format 1 did not have."""


class _Line(Struct, frozen=True, tag=str.lower):
    pass


class Began(_Line, frozen=True):
    """The files before the first spawn: a commit, and those that differed from it."""

    commit: str | None
    prefix: str
    files: dict[str, Version | None]


class Text(_Line, frozen=True):
    id: str
    text: str


class Changed(_Line, frozen=True):
    spawn: int
    moment: Moment
    files: dict[str, Change]


class Lost(_Line, frozen=True):
    """From here until a resume, nothing was noted."""

    reason: str


def read_lines(play_folder: Path) -> Iterator[Began | Text | Changed | Lost]:
    file = play_folder / "saved/changes.jsonl"
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError):  # a crash may have torn it
            yield msgspec.convert(json.loads(line), Began | Text | Changed | Lost)


def files_at_start(play_folder: Path, git: Git, algorithm: str) -> list[NewFile] | None:
    """What turns a snapshot of the files under git's folder into the start of such a play."""
    lines = list(read_lines(play_folder))
    if not (began := next((line for line in lines if isinstance(line, Began)), None)):
        return None
    files: dict[str, tuple[str, bytes | None]] = {}
    new = ["--others", "--exclude-standard", *([] if began.commit else ["--cached"])]
    for path in git.paths("ls-files", "-z", "--full-name", *new):
        if not path.endswith("/"):
            files[path] = "", None
    if began.commit:
        raw = git.paths("diff-index", "-z", "--ignore-submodules", began.commit, "--", ".")
        old = {path: facts[1:].split() for facts, path in zip(raw[::2], raw[1::2], strict=True)}
        blobs = git.blobs({facts[2] for facts in old.values()})
        files |= {path: (facts[0], blobs.get(facts[2])) for path, facts in old.items()}
    texts = {line.id: line.text.encode() for line in lines if isinstance(line, Text)}
    modes = {name: mode for mode, name in MODES.items()}
    for path, version in began.files.items():
        if not version:
            if not path.endswith("/"):
                files[began.prefix + path] = "", None
            continue
        if blob_id(content := texts.get(version.id, b""), algorithm) != version.id:
            content = stand_in(version.id, version.size, version.withheld or "stored only masked")
        files[began.prefix + path] = modes[version.mode], content
    return deletions_first((path, mode, content) for path, (mode, content) in files.items())
