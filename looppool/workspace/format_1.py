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
from looppool.workspace.object_store import NewFile, stand_in
from looppool.workspace.stamps import blob_id

Moment = Literal["before", "during", "after"]
"""`before` a spawn is while the run stood still. `after` it, a plugin put files back."""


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


def files_at_start(play_folder: Path, algorithm: str) -> tuple[str | None, list[NewFile]] | None:
    """The commit that such a play began on, and what makes its first snapshot out of that."""
    lines = list(read_lines(play_folder))
    if not (began := next((line for line in lines if isinstance(line, Began)), None)):
        return None
    texts = {line.id: line.text.encode() for line in lines if isinstance(line, Text)}
    modes = {name: mode for mode, name in MODES.items()}
    files: list[NewFile] = [(began.prefix + p, "", None) for p, v in began.files.items() if not v]
    for path, version in began.files.items():
        if version:
            content = texts.get(version.id, b"")
            if blob_id(content, algorithm) != version.id:
                content = stand_in(
                    version.id, version.size, version.withheld or "stored only masked"
                )
            files.append((began.prefix + path, modes[version.mode], content))
    return began.commit, files
