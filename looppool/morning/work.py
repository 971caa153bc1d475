"""What a stored play did to the project's files.

The work of a play that has committed is what its commits hold. Any other's is put together from
its snapshots, or in format 1 from its notes, less what was edited while no spawn was at work.
"""

import math
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from looppool.errors import StorageError, UsageError
from looppool.store.stored_run import StoredRun
from looppool.types.playbook import CONTAINER_KINDS
from looppool.types.records import Merged, Resumed, Waiting
from looppool.types.text import listed
from looppool.views.history import FullHistory, Spawn, trimmed
from looppool.workspace import edits
from looppool.workspace.change_log import ChangeLog, net
from looppool.workspace.changes import MODES, Baseline, Change, SnapshotReader, Version, combine
from looppool.workspace.edits import Edit, Edits, Entangled
from looppool.workspace.file_contents import File
from looppool.workspace.format_1 import Began
from looppool.workspace.git import Checkout, Git, in_repository
from looppool.workspace.snapshot import Snapshots
from looppool.workspace.stamps import blob_id, unread_id

_GIT_MODES = {name: mode for mode, name in MODES.items()}
_FORMAT_1 = (
    "the run is of format 1, which stored only masked texts, so a file counts only if its exact "
    "content is there, in git or in the folder"
)
_Moment = tuple[int, str]
"""A spawn's number, with `before` or `during`."""


class _NotStored(Exception):
    """A version of a file is nowhere to be found. The argument says why."""


def checkout_of(run: StoredRun) -> Checkout:
    if not in_repository(project := run.layout.project):
        raise UsageError(
            f"{project} is not in a git repository, and only there is a play's work known "
            "(run `git init` before the next play)"
        )
    return Checkout.of(project)


class Work:
    """One play's work. Asking for its edits also fills `unknown` and `entangled`."""

    def __init__(self, run: StoredRun, play_id: str, checkout: Checkout) -> None:
        self.run, self.id, self.checkout = run, play_id, checkout
        self.git = Git(checkout.top)
        self.history = FullHistory.read_through(trimmed, run, play_id)
        if self.history.damage:
            raise StorageError(self.history.damage)
        self.state, self.folder = self.history.state, self.history.folder
        self.is_going = run.is_going
        """This is asked at once, since a run also seems to be going while `undo` has its lock."""
        self.unknown: dict[str, str] = {}
        """The files that were left out of the edits that have been asked for, with the reason."""
        self.entangled: list[str] = []
        """The files in which the play's edits could not be told from the user's."""

    def merged_at(self) -> float:
        """When the play was merged, in epoch seconds. One that was not sorts after all others."""
        return next((merged.at for merged in self.history.asides(Merged)), math.inf)

    @cached_property
    def log(self) -> ChangeLog:
        return self.history.changes()

    @property
    def notes(self) -> list[str]:
        notes = [_FORMAT_1] if isinstance(self.log.began, Began) else []
        if self.gap:
            notes.append(f"not every change was noted: {self.gap}")
        if outside := listed(self._changed_outside()):
            folder = self.checkout.prefix
            notes.append(f"only {folder} was followed, so it may also have changed {outside}")
        return notes

    @property
    def gap(self) -> str | None:
        """Why some of its work may be unknown."""
        if self.commits or not self.history.spawns:
            return None
        return self.log.lost or (None if self.log.began else "it has no snapshots")

    @property
    def start(self) -> str:
        """The commit that its branch began at."""
        if self.state.branch_start:
            return self.state.branch_start
        began = self.log.began
        if isinstance(began, Began) and began.commit:
            return began.commit
        return self.run.manifest.base_commit or "HEAD"

    @cached_property
    def commits(self) -> tuple[str, str] | None:
        """The commit before its work and the one that holds it, if git has those."""
        state, git = self.state, self.git
        merged, verified = state.merge_commit, state.verified
        if not merged and verified and verified.base and git.has_commit(verified.commit):
            tip = git.commit_of(f"refs/heads/{self.run.manifest.base_branch}")
            # The runner may have died between moving the branch and journaling that.
            merged = verified.commit if tip and git.holds(tip, verified.commit) else None
        if merged and git.has_commit(merged):
            if verified and verified.base and git.holds(merged, verified.base):
                return verified.base, merged
            others = set(git("rev-parse", f"{merged}^@").split()) - {state.commit}
            if not verified and merged != state.commit and len(others) == 1:  # format 1 or 2
                return others.pop(), merged
        end = state.commit
        return (self.start, end) if end and git.has_commit(end) else None

    def edits(self, *, spares_cuts: bool = False) -> Edits:
        """With `spares_cuts`, what changed between a kill and its resume counts as the user's."""
        if self.commits:
            return edits.between(self.git, *self.commits)
        spared = {moment for moment, is_sure in self._idle_moments() if is_sure or spares_cuts}
        whole = self.log.whole()
        own, users = self._by_author(spared)
        found = self._loaded({path: whole[path] for path in whole.keys() - users})
        for path in users & own.keys():
            found |= self._less_the_users(path, own[path], net(self.log.changes).get(path))
        return {path: edit for path, edit in sorted(found.items()) if edit.before != edit.after}

    def edits_of(self, spawn: int) -> Edits:
        numbers = [each.number for each in self.history.spawns]
        if spawn not in numbers:
            known = f"choose from 1 to {max(numbers)}" if numbers else "it has none"
            raise UsageError(f"{self.id} has no spawn {spawn} ({known})")
        during = (c for c in self.log.changes if (c.spawn, c.moment) == (spawn, "during"))
        return self._loaded(net(during))

    def changed_in_cuts(self) -> list[str]:
        """The files that changed between a spawn's being cut off and the resume, by either hand."""
        unsure = {moment for moment, is_sure in self._idle_moments() if not is_sure}
        changes = (each for each in self.log.changes if (each.spawn, each.moment) in unsure)
        return sorted({self._from_top(path) for each in changes for path in each.files})

    def _changed_outside(self) -> list[str]:
        """The uncommitted files beside a subfolder that it played in, which it may have changed."""
        if self.state.branch or not self.checkout.prefix:
            return []
        return self.git.uncommitted(f":(exclude,literal){self.checkout.prefix}")

    def _by_author(self, idle: set[_Moment]) -> tuple[dict[str, list[Change]], set[str]]:
        """The play's changes of each file, and the files that the user changed in between."""
        own: dict[str, list[Change]] = {}
        users: set[str] = set()
        for changed in self.log.changes:
            if (changed.spawn, changed.moment) in idle:
                users.update(changed.files)
                continue
            for path, change in changed.files.items():
                earlier = own.setdefault(path, [])
                if earlier and earlier[-1].after == change.before:
                    change = Change(earlier.pop().before, change.after)
                earlier.append(change)
        return own, users

    def _idle_moments(self) -> Iterator[tuple[_Moment, bool]]:
        """Yield the times in which a play in the checkout was paused, waiting, asking or dead.

        Each comes with whether it is sure that the play changed nothing then.
        """
        if self.state.branch:
            return
        stood_still = last_was_cut_off = False
        for entry in self.history.entries:
            stood_still |= isinstance(entry, Resumed | Waiting)
            if not isinstance(entry, Spawn) or entry.started.kind in CONTAINER_KINDS:
                continue
            if stood_still:
                yield (entry.number, "before"), not last_was_cut_off
            if is_question := entry.started.kind == "ask":
                yield (entry.number, "during"), True
            stood_still = False
            last_was_cut_off = not (entry.finished or is_question)

    def _less_the_users(self, path: str, own: list[Change], whole: Change | None) -> Edits:
        """Give the play's edit of a file that the user has changed too.

        It leads to the file's last version, from that version with the play's changes taken out.
        """
        last = [each.files[path] for each in self.log.changes if path in each.files][-1].after
        loaded = [self._loaded({path: change}) for change in (Change(last, last), *reversed(own))]
        if not all(loaded):
            return {}
        top_path = self._from_top(path)
        unchanged, *latest_first = (each[top_path] for each in loaded)
        file = unchanged.after
        try:
            for edit in latest_first:
                file = edits.without(edit, file)
        except Entangled:
            self.entangled.append(top_path)
            return self._loaded({path: whole}) if whole else {}
        return {top_path: Edit(file, unchanged.after)}

    @property
    def cut_off_spawn(self) -> int | None:
        """The spawn that the runner died in, if no snapshot has been taken since."""
        spawns = [each for each in self.history.spawns if each.started.kind in ("agent", "run")]
        if not spawns or spawns[-1].finished or self.commits or self.is_going:
            return None
        return spawns[-1].number

    def since_the_cut(self) -> Edits:
        """What differs in the user's checkout from the last snapshot of a play that was cut off."""
        if not self.cut_off_spawn or self.state.branch or not self.log.began:
            return {}
        with tempfile.TemporaryDirectory(prefix="looppool-") as scratch:
            project, place = self.run.layout.project, Path(scratch, "git")
            now = Snapshots(project, self.folder, place, keeps_text=False, is_late=True)
            with closing(now):
                whole = now.reader().steps([now.latest])[0]
        undone = {path: Change(after, before) for path, (before, after) in self.log.whole().items()}
        return self._loaded(combine([undone, whole]))

    def _loaded(self, changes: dict[str, Change]) -> Edits:
        """Give changes their content. A file that lacks a version goes into `unknown` instead."""
        ids = {version.id for change in changes.values() for version in change if version}
        blobs = self.git.blobs(ids)
        if (missing := ids - blobs.keys()) and (baseline := Baseline.read(self.folder)):
            with SnapshotReader.of_play(self.folder, baseline) as reader:
                blobs |= reader.store.git.blobs(missing)
        found = {}
        for own_path, change in changes.items():
            path = self._from_top(own_path)
            try:
                found[path] = Edit(*(self._file(path, v, blobs) if v else None for v in change))
            except _NotStored as error:
                self.unknown[path] = str(error)
        return found

    def _from_top(self, path: str) -> str:
        return os.path.normpath(self.checkout.prefix + path)

    def _file(self, path: str, version: Version, blobs: dict[str, bytes]) -> File:
        """Find a version's content in git, in the play's notes, or in the file as it is now."""
        mode, algorithm = _GIT_MODES[version.mode], self.checkout.algorithm
        if version.id in blobs:
            return File(mode, blobs[version.id])
        text = self.log.texts.get(version.id, "").encode()
        if blob_id(text, algorithm) == version.id:  # or else it was masked
            return File(mode, text)
        place = self.checkout.top / path
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
            file = File.at(place)
            if version.id in (blob_id(file.content, algorithm), unread_id(place.lstat())):
                return File(mode, file.content)
        raise _NotStored(version.withheld or "stored only masked")

    def unknown_files(self, spared: Collection[str] = ()) -> str:
        return listed(f"{p} ({why})" for p, why in self.unknown.items() if p not in spared)
