"""The clean copy in which a snapshot of a play is tested or measured.

For a play in a worktree it is furnished as the copy for `verify` is. For a play in the user's
checkout it gets the ignored files that were there at the start, and the packages that are now.
"""

import os
import re
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from looppool.errors import UsageError
from looppool.runner.commands import Commands
from looppool.runner.lane import Lane
from looppool.store import layout
from looppool.system.files import remove
from looppool.workspace.clean_copy import CleanCopy
from looppool.workspace.file_contents import Files, copy_files
from looppool.workspace.ignored_files import IgnoredFiles
from looppool.workspace.supplies import Supplies
from looppool.workspace.versions import Versions


def ignored_files(lane: Lane) -> IgnoredFiles:
    play = lane.play
    assert play.git, "the play is in a repository"
    notes = layout.ignored_notes(play.info.folder, lane.state.evidence.entry)
    return IgnoredFiles(play.git, notes, play.copy.notes.made if play.copy else None)


def saved_files(lane: Lane) -> Path:
    """The folder for ignored files as they were at the start. Secrets stay out of the run's."""
    return lane.play.run.clean_copies().saved / str(lane.state.evidence.entry)


def note_ignored_files(lane: Lane, *, saves: bool) -> None:
    """Note which ignored files the start has, and save those that a copy may need as they are."""
    play = lane.play
    if not (play.git and play.files.snapshot()):
        return
    if (worth_saving := ignored_files(lane).note_start()) and saves:
        try:
            copy_files(worth_saving, play.git.cwd, saved_files(lane))
        except UsageError:  # there is no room for clean copies, which their first use will say
            return


class SnapshotCopy(ExitStack):
    """A clean copy is borrowed when it is first needed, and leaving the block gives it back."""

    def __init__(self, lane: Lane, has_new_dependencies: bool) -> None:
        super().__init__()
        assert lane.play.git, "the play is in a repository"
        self._lane, self._git, self.top = lane, lane.play.git, lane.play.git.cwd
        self._commands, self.ignored = Commands(lane), ignored_files(lane)
        self._has_new_dependencies = has_new_dependencies
        self._held: tuple[str, Files] | None = None

    @cached_property
    def edited_packages(self) -> list[str]:
        return [] if self._has_new_dependencies else self.ignored.edited_packages()

    @cached_property
    def _needs_own_packages(self) -> bool:
        """True if a worktree's new dependencies are installed nowhere but in that worktree."""
        is_worktree = self._lane.play.copy is not None
        return is_worktree and self._has_new_dependencies and not self._commands.text("setup")

    @cached_property
    def _copy(self) -> CleanCopy:
        play = self._lane.play
        copy = self.enter_context(play.run.clean_copies().borrow(layout.kept(play.info.folder)))
        self.callback(copy.take_off)  # hidden tests must not lie about while an agent works
        return copy

    def holding(self, versions: Versions, tree: str, laid: Files) -> CleanCopy:
        """The copy, with a snapshot in it and `laid` over that. Its `HEAD` is the play's."""
        copy = self._copy
        if self._held == (tree, laid):
            return copy
        self._held, commit = None, self._git("rev-parse", "HEAD")
        files = versions.over(commit, tree) | laid
        copy.check_out(commit)
        copy.lay(files)
        if self._lane.play.copy:
            self._furnish_as_a_worktree(copy)
        else:
            self._furnish_as_the_checkout(copy, versions)
        copy.lay_in_submodules(files)
        self._held = tree, laid
        return copy

    def spoil(self) -> None:
        """Note that the copy is given files that must be gone before it is used again."""
        self._held = self._copy.recipe = None

    def _furnish_as_a_worktree(self, copy: CleanCopy) -> None:
        self._commands.furnish_clean(copy)
        if self._needs_own_packages and (folders := self.ignored.package_folders):
            copy.recipe = None
            for folder in folders:
                remove(copy.root / folder)
                (copy.root / folder).parent.mkdir(parents=True, exist_ok=True)
                Supplies(self._git, "").copy(folder, copy.root / folder, copy.root)

    def _furnish_as_the_checkout(self, copy: CleanCopy, versions: Versions) -> None:
        play, ignored = self._lane.play, self.ignored
        packages = (ignored.package_folders, ignored.installed_at(), self.edited_packages)
        manifests = self._has_new_dependencies and versions.now
        recipe = (self._lane.state.evidence.entry, packages, manifests)
        if recipe == copy.recipe:
            copy.reuse()
            return
        copy.unfurnish()
        copy.repository.supplies = Supplies(self._git, play.prefix)  # the last listing is stale
        with copy.furnishing((), ""):
            for path in {*ignored.written(), *self.edited_packages, *versions.now_ignored}:
                if path not in copy.laid:
                    remove(copy.root / path)
            ignored.copy_to(copy.root, saved_files(self._lane))
        copy.remember(recipe)

    def relocated(self, text: str) -> str:
        root = str(self._copy.root)
        return re.sub(rf"{re.escape(str(self.top))}(?![\w.-])", lambda _: root, text)

    def lend_packages(self, env: dict[str, str]) -> None:
        """Let Python find what an agent installed in its worktree, after the copy's own code."""
        if self._needs_own_packages and (worktree := self._lane.play.copy):
            folders = [env.get("PYTHONPATH", ""), *map(str, worktree.package_folders())]
            env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
