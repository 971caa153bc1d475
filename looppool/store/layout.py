"""Where things are in a run's folder."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

HOME = ".looppool"


def slug(play_id: str) -> str:
    """A name for a play's folder and branch. Git refuses `[`, and a disk may ignore case."""
    words = re.sub(r"[^a-z0-9]+", "-", play_id.lower()).strip("-")
    if words == play_id and len(words) <= 60:
        return words
    digest = hashlib.sha256(play_id.encode(errors="replace")).hexdigest()[:8]
    return f"{words[:60].rstrip('-') or 'play'}-{digest}"


def runs_folder(project: Path) -> Path:
    return project / HOME / "runs"


@dataclass(frozen=True)
class Layout:
    project: Path
    run_id: str

    @property
    def ignore_file(self) -> Path:
        return self.project / HOME / ".gitignore"

    @property
    def folder(self) -> Path:
        return runs_folder(self.project) / self.run_id

    @property
    def manifest(self) -> Path:
        return self.folder / "run.json"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    @property
    def inbox(self) -> Path:
        return self.folder / "inbox"

    @property
    def worktrees(self) -> Path:
        return self.project / HOME / "worktrees" / self.run_id

    def play(self, play_id: str) -> Path:
        return self.folder / "plays" / slug(play_id)

    def journal(self, play_id: str) -> Path:
        return self.play(play_id) / "journal.jsonl"


def transcript(play_folder: Path, spawn: int) -> Path:
    return play_folder / "transcripts" / f"{spawn:05}.log"


def events(play_folder: Path, spawn: int) -> Path:
    """What the spawn's agent did, a line of JSON for each event, for `watch`."""
    return transcript(play_folder, spawn).with_suffix(".events")
