"""`saved/changes.jsonl`: a play's changes. It is only added to, and is read without git.

It holds the texts themselves, since a worktree, its branch and its commits may all be gone by the
morning. Each text is there once, with its secrets masked. Paths are from the play's folder.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

NAME = "changes.jsonl"

Mode = Literal["file", "executable", "link"]
Moment = Literal["before", "during", "after"]
"""`before` a spawn is while the run stood still. `after` it, a plugin put files back."""


class Version(Struct, frozen=True, omit_defaults=True):
    """A file at one moment. `id` is what git would call its bytes."""

    id: str
    size: int
    mode: Mode = "file"
    withheld: str | None = None
    """Why its text is not kept."""


class Change(NamedTuple):
    """None is a file that is not there."""

    before: Version | None
    after: Version | None

    @property
    def is_real(self) -> bool:
        before, after = (version and (version.id, version.mode) for version in self)
        return before != after


class Entry(Struct, frozen=True, omit_defaults=True, tag=str.lower):
    pass


class Began(Entry, frozen=True):
    """The workspace before the first spawn: a commit, and the files that differed from it."""

    commit: str | None
    prefix: str
    """Where the play's folder is in the repository."""
    files: dict[str, Version | None]
    ignored: list[str]


class Text(Entry, frozen=True):
    id: str
    text: str


class Changed(Entry, frozen=True):
    spawn: int
    moment: Moment
    files: dict[str, Change]


class Lost(Entry, frozen=True):
    """From here until a resume, nothing is noted."""

    reason: str


def encode(entries: Iterable[Entry]) -> bytes:
    """With `json`, which unlike msgspec keeps a file name that is not UTF-8.

    The line break comes first, so that a line that a crash tore cannot spoil the next.
    """
    lines = (json.dumps(msgspec.to_builtins(entry), separators=(",", ":")) for entry in entries)
    return "".join(f"\n{line}" for line in lines).encode()


@dataclass
class Log:
    began: Began | None = None
    """None where the play had no spawn in a git workspace."""
    changes: list[Changed] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    lost: str | None = None

    @classmethod
    def of_play(cls, folder: Path) -> "Log":
        with suppress(FileNotFoundError):
            return cls.parse((folder / "saved" / NAME).read_bytes())
        return cls()

    @classmethod
    def parse(cls, data: bytes) -> "Log":
        log = cls()
        for line in data.splitlines():
            with suppress(ValueError):
                match msgspec.convert(json.loads(line), Began | Text | Changed | Lost):
                    case Began() as began:
                        log.began = began
                    case Changed() as changed:
                        log.changes.append(changed)
                    case Text(id, text):
                        log.texts[id] = text
                    case Lost(reason):
                        log.lost = reason
        return log

    def text(self, version: Version | None) -> str | None:
        """Empty for a file that is not there, and None where the text is not kept."""
        if version is None:
            return ""
        return None if version.withheld else self.texts.get(version.id)


def net(changes: Iterable[Changed]) -> dict[str, Change]:
    """What several changes in a row come to."""
    files: dict[str, Change] = {}
    for changed in changes:
        for path, change in changed.files.items():
            files[path] = Change(files.get(path, change).before, change.after)
    return {path: files[path] for path in sorted(files) if files[path].is_real}
