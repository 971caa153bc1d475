"""Where runs are stored, and where things are in a run's folder.

In a repository, runs are stored in git's own folder, where `git clean` does not reach them, and
`.looppool/runs/` holds a link to each. Elsewhere they are stored in `.looppool/runs/` itself.
"""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from looppool.system.files import make_private_folder, replace_file
from looppool.workspace.git import find_git_folder
from looppool.workspace.ignore import HOME

_SLUG_CHARS = 60


def slug(play_id: str) -> str:
    """A name for a play's folder and branch. Git refuses `[`, and a disk may ignore case."""
    words = re.sub(r"[^a-z0-9]+", "-", play_id.lower()).strip("-")
    if words == play_id and len(words) <= _SLUG_CHARS:
        return words
    digest = hashlib.sha256(play_id.encode(errors="replace")).hexdigest()[:8]
    return f"{words[:_SLUG_CHARS].rstrip('-') or 'play'}-{digest}"


def links_folder(project: Path) -> Path:
    return project / HOME / "runs"


def runs_folder(project: Path) -> Path:
    """The folder for a project's new runs. Each folder of a checkout has its own."""
    if not (found := find_git_folder(project)):
        return links_folder(project)
    top, git_folder = found
    name = "top" if project == top else f"in-{slug(str(project.relative_to(top)))}"
    own = git_folder / "looppool" / name
    is_usable = os.access(git_folder, os.W_OK) or os.path.isdir(own)
    return own / "runs" if is_usable else links_folder(project)


def link_runs(project: Path) -> None:
    """Make `.looppool/` again if it was cleaned away, and remove the links to deleted runs."""
    links, runs = links_folder(project), runs_folder(project)
    stored = set(os.listdir(runs)) if os.path.isdir(runs) else set()
    linked = set(os.listdir(links)) if links.is_dir() else set()
    for name in linked:
        if not (links / name).exists():
            (links / name).unlink(missing_ok=True)
    if stored and not (ignore_file := project / HOME / ".gitignore").exists():
        replace_file(ignore_file, b"*\n")
    for name in stored:
        if not (links / name).exists():
            make_private_folder(links)
            with suppress(FileExistsError):  # another command has just made it
                (links / name).symlink_to(os.path.relpath(runs / name, links.resolve()))


@dataclass(frozen=True)
class Layout:
    project: Path
    run_id: str

    @cached_property
    def folder(self) -> Path:
        """A run that was stored outside git, or in format 1, may still be in `.looppool/`."""
        usual, linked = runs_folder(self.project) / self.run_id, self.link
        return linked.resolve() if linked.exists() and not usual.exists() else usual

    @property
    def link(self) -> Path:
        return links_folder(self.project) / self.run_id

    @property
    def manifest(self) -> Path:
        return self.folder / "run.json"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    @property
    def work_lock(self) -> Path:
        """The lock that a runner shares with its programs, which may outlive it for a while."""
        return self.folder / "work-lock"

    @property
    def inbox(self) -> Path:
        return self.folder / "inbox"

    @property
    def results(self) -> Path:
        """The results of the tests that proofs have run."""
        return self.folder / "results"

    @property
    def results_scratch(self) -> Path:
        return self.folder / "scratch/_results"

    def play(self, play_id: str) -> Path:
        return self.folder / "plays" / slug(play_id)

    def scratch(self, play_id: str) -> Path:
        """What a play needs only while it is played, and so need not travel with its folder."""
        return self.folder / "scratch" / slug(play_id)

    def journal(self, play_id: str) -> Path:
        return self.play(play_id) / "journal.jsonl"


def saved(play_folder: Path, name: str) -> Path:
    """A file that a plugin has saved."""
    return inside(play_folder / "saved", name)


def inside(folder: Path, name: str) -> Path:
    """Join a name to a folder. Raises `ValueError` if it could lead out of that."""
    if (path := PurePosixPath(name)).is_absolute() or ".." in path.parts:
        raise ValueError(f"{name!r} is not a name inside the play's folder")
    return folder / path


def transcript(play_folder: Path, spawn: int) -> Path:
    return play_folder / "transcripts" / f"{spawn:05}.log"


def events(play_folder: Path, spawn: int) -> Path:
    """What the spawn's agent did, a line of JSON for each event, for `watch`."""
    return transcript(play_folder, spawn).with_suffix(".events")


def found_tests(play_folder: Path) -> Path:
    """What `find_tests()` gives in a play."""
    return play_folder / "test-command"


def ignored_notes(play_folder: Path, entry: int) -> Path:
    """The names and stamps of the ignored files at the start of a play, or of a `playbook` role."""
    return play_folder / f"snapshots/ignored-{entry}.msgpack"


def kept(play_folder: Path) -> Path:
    """The folders of files that a play's worktrees held, and its commit could not."""
    return play_folder / "kept"


def kept_files(play_folder: Path) -> dict[Path, list[str]]:
    return _files_by_folder(kept(play_folder))


def set_aside(play_folder: Path) -> dict[Path, list[str]]:
    """List the files that guards moved out of a play's workspace, by the folder that has them."""
    return _files_by_folder(play_folder / "refused")


def _files_by_folder(parent: Path) -> dict[Path, list[str]]:
    found = {}
    for folder in sorted(parent.glob("*")):
        files = [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]
        if files:
            found[folder] = sorted(str(file.relative_to(folder)) for file in files)
    return found
