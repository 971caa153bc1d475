"""Running `workspace.verify` in a clean copy, and finding out why it failed."""

from typing import NamedTuple

from msgspec.structs import replace

from looppool.runner.commands import CommandFailed, Commands
from looppool.runner.lane import Lane
from looppool.store import layout
from looppool.types.outcomes import Outcome
from looppool.types.records import Verified
from looppool.types.text import listed
from looppool.workspace.clean_copy import DEPENDENCY_FILE, CleanCopies, CleanCopy
from looppool.workspace.file_contents import copy_files
from looppool.workspace.worktree import Worktree

_STALE_SUPPLIES = (
    "The play changed {}, and verify has the checkout's packages "
    "(to install them afresh, give workspace.setup)."
)
_VERIFY_EDITS = (
    "workspace.verify changed {}, and no commit has that change, so it may have passed on other "
    "code than the play's (have it only check, and let a role do the fixing)"
)


class Hindrance(NamedTuple):
    """Why a play's work cannot land as it is. A role may be able to mend it."""

    reason: str
    conflicts: tuple[str, ...] = ()
    base: str | None = None
    """The commit that the work conflicts with, if that conflict is not yet in the play's files."""


class Verifier:
    def __init__(self, lane: Lane, worktree: Worktree, copies: CleanCopies) -> None:
        self._lane, self._worktree, self._copies = lane, worktree, copies
        self._commands = Commands(lane)

    @property
    def has_command(self) -> bool:
        return bool(self._commands.text("verify"))

    def verify_unmerged(self, commit: str) -> Hindrance | None:
        """Verify a play that stays on its branch. Raises `CommandFailed` if no role can mend it."""
        play = self._lane.play
        if self.has_command:
            with self._copies.borrow(layout.kept(play.info.folder)) as copy:
                copy.check_out(commit)
                try:
                    self.run(copy)
                except CommandFailed as failure:
                    return self.diagnose(failure, copy)
        play.write(Verified(commit=commit, size=self._worktree.git.size(play.branch_start, commit)))
        return None

    def run(self, copy: CleanCopy) -> None:
        """Furnish the copy, and verify what it holds. Raises `CommandFailed`."""
        if not self.has_command:
            return
        self._commands.furnish_clean(copy)
        self._commands.run("verify", copy)
        if changed := copy.changed_tracked_files():
            self._lane.warn(_VERIFY_EDITS.format(listed(changed)), once=True)

    def diagnose(self, failure: CommandFailed, copy: CleanCopy) -> Hindrance:
        """Say what a role could do about a failure of `run`. If nothing, raises `CommandFailed`."""
        ending = failure.ending
        if ending.cause != "workspace.verify":
            raise failure
        if (ignored := self._worktree.leftovers()) and self._passes_with(ignored, copy):
            needed = f"workspace.verify passes only with {listed(ignored)}"
            output = ending.reason.partition("\n")[2]
            return Hindrance(f"{needed}, which git ignores, or `setup` or `copy` made\n{output}")
        changed = self._worktree.git.changed(self._lane.play.branch_start, "HEAD")
        manifests = [path for path in changed if DEPENDENCY_FILE.search(path)]
        if manifests and not self._commands.text("setup"):
            hint = _STALE_SUPPLIES.format(listed(manifests))
            ending = replace(ending, reason=f"{ending.reason}\n{hint}")
        raise CommandFailed(ending)

    def _passes_with(self, paths: list[str], copy: CleanCopy) -> bool:
        copy.recipe = None
        copy_files(paths, self._worktree.root, copy.root)
        try:
            self._commands.run("verify", copy)
        except CommandFailed as failure:
            if failure.ending.outcome is Outcome.FAILED:
                return False
            raise
        return True
