"""Taking a play's work out of the user's own files, around the edits that are theirs."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from looppool.errors import UsageError, storing
from looppool.morning.work import Work
from looppool.system.files import make_private_folder, remove
from looppool.types.text import listed
from looppool.workspace.changes import KEY_FILE
from looppool.workspace.edits import Edit, Edits, Entangled, without
from looppool.workspace.file_contents import File, clear
from looppool.workspace.ignore import HOME

CutOff = Literal["undo", "spare"]
"""What is done with the changes since a spawn was cut off, which may be its own or the user's."""
_SPARE = "give `--spare FILE` for each"


class Removal:
    """The changes of files that take one play's work out.

    Making one changes nothing, and raises `UsageError` if the work cannot be taken out.
    """

    def __init__(self, work: Work, cut_off: CutOff | None, spare: Sequence[str]) -> None:
        self._work, self._top = work, work.checkout.top
        own = work.edits(spares_cuts=cut_off == "spare")
        since_cut = {} if cut_off == "spare" else work.since_the_cut()
        spared = self._spared(spare, {*own, *since_cut, *work.unknown, *work.entangled})
        unsure = [] if cut_off else sorted({*since_cut, *work.changed_in_cuts()} - spared)
        self._require_known(spared, unsure)
        self.has_work = bool(own or since_cut)
        self.removed: Edits = {}
        """The edits that are taken out. Each leads from a file as it is to be, to it as it is."""
        self._missing: list[str] = []
        """The files that the play left, and that are no longer there."""
        stuck = [path for path in work.entangled if path not in spared]
        for path in sorted({*own, *since_cut} - spared):
            try:
                self._plan(path, [edits[path] for edits in (since_cut, own) if path in edits])
            except Entangled:
                stuck.append(path)
        stuck += (p for p, edit in self.removed.items() if edit.before and self._is_blocked(p))
        if stuck:
            raise UsageError(
                f"nothing was changed, since the play's work cannot be parted from later edits in "
                f"{listed(self._names(stuck))} (`looppool diff {work.run.id}` shows the work: take "
                f"it out of those files by hand, and {_SPARE})"
            )

    def _plan(self, path: str, latest_first: list[Edit]) -> None:
        """Work out what a file is without the play's edits of it. Raises `Entangled`."""
        file = now = self._read(path)
        if not now and latest_first[0].after:
            self._missing.append(path)
        for edit in latest_first:
            file = without(edit, file)
        if file != now:
            self.removed[path] = Edit(file, now)

    def _spared(self, names: Sequence[str], changed: set[str]) -> set[str]:
        project = self._work.run.layout.project
        paths = {name: os.path.relpath(project / name, self._top) for name in names}
        if strays := listed(name for name, path in paths.items() if path not in changed):
            way_out = f"`looppool diff {self._work.run.id} --stat` lists those that it did"
            raise UsageError(f"--spare names {strays}, which the play did not change ({way_out})")
        return {*paths.values()}

    def _require_known(self, spared: set[str], unsure: list[str]) -> None:
        work, by_hand = self._work, "take its work out by hand"
        if work.gap:
            problem = f"not every change of the play was noted: {work.gap} ({by_hand})"
        elif unknown := work.unknown_files(spared):
            problem = f"an earlier version is not stored of {unknown} ({by_hand}, and {_SPARE})"
        elif unsure:
            problem = (
                "a spawn was cut off, and its edits cannot be told from yours "
                f"in {listed(self._names(unsure))} (`--cut-off undo` takes those out too, after "
                "saving them, and `--cut-off spare` leaves them)"
            )
        else:
            return
        raise UsageError("; ".join([f"nothing was changed, since {problem}", *work.notes[:1]]))

    def _read(self, path: str) -> File | None:
        """Read a file. No link on the way is followed, since it may lead out of the project."""
        file = self._top / path
        if self._obstacle(path) or not (file.is_symlink() or file.is_file()):
            return None
        with storing(file):
            return File.at(file)

    def _obstacle(self, path: str) -> str | None:
        """The link or the file that is where one of a path's folders should be."""
        for folder in reversed(Path(path).parents[:-1]):
            place = self._top / folder
            if place.is_symlink() or place.is_file():
                return str(folder)
        return None

    def _is_blocked(self, path: str) -> bool:
        """True if a file that stays is in the way of one that is to come back."""
        place = self._top / path
        in_the_way = []
        if obstacle := self._obstacle(path):
            in_the_way = [obstacle]
        elif place.is_dir() and not place.is_symlink():
            files = (file for file in place.rglob("*") if file.is_symlink() or not file.is_dir())
            in_the_way = [str(file.relative_to(self._top)) for file in files]
        return any(p not in self.removed or self.removed[p].before for p in in_the_way)

    def carry_out(self) -> None:
        """Every file is written aside first, so a full disk changes none, and a kill tears none."""
        project = self._work.run.layout.project
        folder = project / HOME / "undo"
        with storing(folder):
            drafts = self._write_drafts(folder)
        for name, edit in zip(self.names, self.removed.values(), strict=True):
            if not edit.before:
                with storing(project / name):
                    clear(project, name)
        for target, draft in drafts.items():
            with storing(target):
                if target.is_dir() and not target.is_symlink():  # it holds only empty folders
                    remove(target)
                target.parent.mkdir(parents=True, exist_ok=True)
                os.replace(draft, target)
        remove(folder)

    def _write_drafts(self, folder: Path) -> dict[Path, Path]:
        """Write each file as it is to be. Returns the drafts, by the files that they replace."""
        remove(folder)  # an undo that was killed has left its own
        make_private_folder(folder)
        drafts = {}
        for number, (path, (file, now)) in enumerate(self.removed.items()):
            if not file:
                continue
            draft = drafts[self._top / path] = folder / str(number)
            file.write(draft)
            if file.is_link:
                continue
            # A snapshot knows only whether a file was a program, and not who could read it.
            if now and now.mode == file.mode:
                shutil.copymode(self._top / path, draft)
            elif KEY_FILE.search(path):
                draft.chmod(draft.stat().st_mode & stat.S_IRWXU)
        return drafts

    @property
    def names(self) -> list[str]:
        """The files that are changed, from the project's folder."""
        return self._names(self.removed)

    def _names(self, paths: Iterable[str]) -> list[str]:
        return [path.removeprefix(self._work.checkout.prefix) for path in dict.fromkeys(paths)]

    def notes(self) -> Iterator[str]:
        """Say where else the work may be. The user's index and commits are never touched."""
        if missing := listed(self._names(self._missing)):
            yield f"these are not there, and if they were moved they still have its work: {missing}"
        git, began = self._work.git, self._work.run.manifest.base_commit
        if began and git.has_commit(began):
            differing = git.paths("diff-index", "-z", "--cached", "--name-only", began)
            if held := [path for path in differing if path in self.removed]:
                names = listed(self._names(held))
                yield f"git's index or a commit may still have its work: {names} (see `git status`)"
