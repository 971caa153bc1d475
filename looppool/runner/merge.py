"""Verifying a play's commit, and merging it.

Both are done in a clean copy, so `verify` judges what will be merged. The user's branch then only
ever moves by a fast-forward, which git refuses where it would overwrite their uncommitted work.
"""

from typing import NamedTuple

from looppool.errors import WorkspaceError
from looppool.runner.commands import CommandFailed, Commands
from looppool.runner.lane import Lane
from looppool.store import layout
from looppool.types.outcomes import Ending, Outcome
from looppool.types.records import Merged, Verified, Warned
from looppool.types.text import listed
from looppool.workspace.clean_copy import DEPENDENCY_FILE, CleanCopies, CleanCopy
from looppool.workspace.working_copy import Conflict, copy_files
from looppool.workspace.worktree import Worktree

_MERGE_ATTEMPTS = 100
"""The user, or a play on another machine, may move the branch while a merge is being verified."""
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


class Merger:
    """Its methods raise `CommandFailed` or `WorkspaceError` for what no role can mend."""

    def __init__(self, lane: Lane, worktree: Worktree, copies: CleanCopies) -> None:
        self._lane, self._worktree, self._copies = lane, worktree, copies
        self._commands = Commands(lane)
        self._kept = layout.kept(lane.play.info.folder)
        self._into = worktree.repository.manifest.base_branch or ""

    def verify(self, start: str, commit: str) -> Hindrance | None:
        """Verify a play that is not to be merged."""
        if self._commands.text("verify"):
            with self._copies.borrow(self._kept) as copy:
                copy.check_out(commit)
                if hindrance := self._verify_in(copy, start):
                    return hindrance
        self._lane.write(Verified(commit=commit, size=self._worktree.git.size(start, commit)))
        return None

    def merge(self, start: str, commit: str, message: str, *, squash: bool) -> Hindrance | None:
        lane, git, control = self._lane, self._worktree.git, self._lane.play.run.control
        message = message if squash else f"Merge: {message.splitlines()[0]}"
        turn = self._worktree.repository.merging.take(lambda: control.interrupted.raised)
        with turn, self._copies.borrow(self._kept) as copy:
            for _ in range(_MERGE_ATTEMPTS):
                if control.interrupted.raised and control.halt_ending:
                    raise CommandFailed(control.halt_ending)
                base = self._worktree.trunk.latest()
                self._require_same_history(start, commit, base)
                copy.check_out(base)
                try:
                    merged = copy.merge(commit, message, squash=squash)
                except Conflict as conflict:
                    return self._hindrance(conflict, base)
                if lane.play.task_to_finish and git.changed(base, merged):
                    from looppool.runner.task_status import finish_task  # most runs have none

                    merged = finish_task(lane, copy, base)
                if hindrance := self._verify_in(copy, start):
                    return hindrance
                is_in = merged == base and git.holds(base, commit)
                if is_in and (own := git.size(start, commit)).files:
                    # The user has merged the branch by hand, or an earlier release had.
                    lane.write(Verified(commit=commit, size=own, base=base))
                    lane.write(Merged(commit=commit, into=self._into))
                    return None
                if not (change := git.size(base, merged)).files:
                    lane.write(Verified(commit=base, size=change))
                    return None
                if self._advance(Verified(commit=merged, size=change, base=base)):
                    return None
        raise WorkspaceError(f"{self._into} kept moving while the merge was verified")

    def finish_cut_off_merge(self) -> None:
        """If the last runner was moving the branch, journal that it did, or undo what it began."""
        state, worktree = self._lane.state, self._worktree
        if not (verified := state.verified) or not verified.base or state.merge_commit:
            return
        repository = worktree.repository
        with repository.merging.take():
            latest = worktree.trunk.latest()
            if not repository.git.has_commit(verified.commit):
                return
            if repository.git.holds(latest, verified.commit):
                self._lane.write(Merged(commit=verified.commit, into=self._into))
            elif worktree.trunk is repository:
                repository.undo_advance(verified.base, verified.commit, verified.at)

    def _advance(self, verified: Verified) -> bool:
        lane, trunk, repository = self._lane, self._worktree.trunk, self._worktree.repository
        lane.write(verified)
        lane.play.journal.sync()
        base, began, has_moved = verified.base or "", lane.state.last_at, False
        try:
            has_moved = trunk.advance(base, verified.commit)
        finally:
            try:
                if not has_moved and trunk is repository:
                    repository.undo_advance(base, verified.commit, began)
            except (WorkspaceError, OSError) as error:
                half = "the checkout may hold a part of the merge, which `looppool resume` mends"
                lane.write(Warned(text=f"{half}: {error}"))
        if has_moved:
            lane.write(Merged(commit=verified.commit, into=self._into))
        return has_moved

    def _require_same_history(self, start: str, commit: str, base: str) -> None:
        git, into = self._worktree.git, self._into
        if start != base and not git.holds(base, start) and git.holds(commit, start):
            rebase = f"git rebase --onto {into} {start[:12]} {self._worktree.branch}"
            raise WorkspaceError(
                f"{into} was rewritten during the play, and a merge would bring back what was "
                f"dropped (run `{rebase}`, then go back)"
            )

    def _hindrance(self, conflict: Conflict, base: str) -> Hindrance:
        reason = f"conflict with {self._into} in {listed(conflict.paths)}"
        if conflict.is_binary:  # a role would find nothing to resolve, and one side would be lost
            raise WorkspaceError(reason)
        return Hindrance(reason, tuple(conflict.paths), base)

    def _verify_in(self, copy: CleanCopy, start: str) -> Hindrance | None:
        if not self._commands.text("verify"):
            return None
        self._commands.furnish_clean(copy)
        try:
            self._commands.run("verify", copy)
        except CommandFailed as failure:
            if failure.ending.outcome is not Outcome.FAILED:
                raise
            if (ignored := self._worktree.leftovers()) and self._passes_with(ignored, copy):
                needed = f"workspace.verify passes only with {listed(ignored)}"
                output = failure.ending.reason.partition("\n")[2]
                return Hindrance(
                    f"{needed}, which git ignores, or `setup` or `copy` made\n{output}"
                )
            raise CommandFailed(self._with_hint(failure.ending, start)) from None
        if changed := copy.changed_tracked_files():
            self._lane.write(Warned(text=_VERIFY_EDITS.format(listed(changed))))
        return None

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

    def _with_hint(self, ending: Ending, start: str) -> Ending:
        changed = list(filter(DEPENDENCY_FILE.search, self._worktree.git.changed(start, "HEAD")))
        if not changed or self._commands.text("setup"):
            return ending
        reason = f"{ending.reason}\n{_STALE_SUPPLIES.format(listed(changed))}"
        return Ending(ending.outcome, reason, cause=ending.cause)
