"""Merging a play's commit into the user's branch.

The merge is made and verified in a clean copy. The branch then only ever moves by a fast-forward,
to the very commit that was verified, and git refuses that where it would overwrite uncommitted
work. `workspace.merge_queue` says in which order, and on top of what.
"""

from typing import NamedTuple

from looppool.errors import WorkspaceError
from looppool.runner.commands import CommandFailed, require_no_interrupt
from looppool.runner.lane import Lane
from looppool.runner.verify import Hindrance, Verifier
from looppool.store import layout
from looppool.types.outcomes import Outcome
from looppool.types.playbook import Workspace
from looppool.types.records import Merged, Verified
from looppool.types.text import listed
from looppool.workspace.clean_copy import CleanCopies, CleanCopy
from looppool.workspace.merge_queue import QueueEntry
from looppool.workspace.working_copy import Conflict
from looppool.workspace.worktree import Worktree

_MERGE_ATTEMPTS = 100
"""The user, or a play on another machine, may move the branch while a merge is being verified."""
_TRIED_ALONE = "{} failed while other plays' ran, so it is run once more, by itself"
_PASSES_ALONE = (
    "{} passed by itself, so it may be flaky, or need a port or a database that no other copy "
    "uses (tell them apart by $LOOPPOOL_WORKER, or set workspace.train to false)"
)


class _Candidate(NamedTuple):
    """A play's work on top of `base`, and what is wrong with it, if anything is."""

    base: str
    verified: Verified | None = None
    problem: Conflict | CommandFailed | WorkspaceError | None = None


class _FailedInCompany(Exception):
    """A command failed while other plays' commands ran, so the fault may not be this play's."""

    def __init__(self, command: str) -> None:
        self.command = command


class Merger:
    """Its methods raise `CommandFailed` or `WorkspaceError` for what no role can mend."""

    def __init__(self, lane: Lane, worktree: Worktree, copies: CleanCopies) -> None:
        self._lane, self._worktree, self._copies = lane, worktree, copies
        self._workspace = lane.playbook.workspace or Workspace()
        self._verifier = Verifier(lane, worktree, copies)
        self._into = worktree.repository.manifest.base_branch or ""

    def merge(self, commit: str, message: str) -> Hindrance | None:
        is_train = self._workspace.train and self._verifier.has_command
        try:
            return self._take_turn(commit, message, is_alone=not is_train)
        except _FailedInCompany as failure:
            suspect = failure.command
        self._lane.warn(_TRIED_ALONE.format(suspect))
        if not (hindrance := self._take_turn(commit, message, is_alone=True)):
            self._lane.warn(_PASSES_ALONE.format(suspect))
        return hindrance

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

    def _take_turn(self, commit: str, message: str, *, is_alone: bool) -> Hindrance | None:
        play, queue = self._lane.play, self._worktree.repository.merging
        with (
            queue.take(lambda: require_no_interrupt(self._lane), is_alone=is_alone) as entry,
            self._copies.borrow(layout.kept(play.info.folder)) as copy,
        ):
            if not (is_alone or copy.attach()):
                copy.check_out(commit)  # a new copy is slow to make, so it is made while waiting
            for _ in range(_MERGE_ATTEMPTS):
                candidate = self._try(commit, message, entry, copy)
                while not entry.reaches_front():
                    candidate = self._try(commit, message, entry, copy)
                if not candidate.verified:
                    return self._hindrance(candidate, entry, copy)
                if self._land(candidate.verified, commit):
                    entry.note_landed()
                    return None
        raise WorkspaceError(f"{self._into} kept moving while the merge was verified")

    def _try(self, commit: str, message: str, entry: QueueEntry, copy: CleanCopy) -> _Candidate:
        """Merge and verify in the copy. A problem may be the fault of a play that is ahead.

        `verify` runs to its end even if the entry goes stale. If it were stopped, it could leave
        a database or half of a build behind, on which the next one would fail.
        """
        base = entry.begin() or self._worktree.trunk.latest()
        require_no_interrupt(self._lane)
        try:
            merged = self._build(commit, message, base, copy)
            size = copy.git.size(base, merged)
            entry.offer(merged if size.files else None)
            self._verifier.run(copy)
        except (Conflict, CommandFailed, WorkspaceError) as problem:
            entry.offer(None)
            return _Candidate(base, problem=problem)
        return _Candidate(base, Verified(commit=merged, size=size, base=base))

    def _build(self, commit: str, message: str, base: str, copy: CleanCopy) -> str:
        """Make the commit that the branch is to move to. Raises `Conflict`."""
        self._require_same_history(commit, base)
        copy.check_out(base)
        if self._workspace.merge == "squash":
            merged = copy.merge(commit, message, squash=True)
        else:
            merged = copy.merge(commit, f"Merge: {message.splitlines()[0]}", squash=False)
        if self._lane.play.task_to_finish and copy.git.changed(base, merged):
            from looppool.runner.task_status import finish_task  # most runs have none

            return finish_task(self._lane, copy, base)
        return merged

    def _hindrance(self, candidate: _Candidate, entry: QueueEntry, copy: CleanCopy) -> Hindrance:
        match candidate.problem:
            case Conflict() as conflict:
                reason = f"conflict with {self._into} in {listed(conflict.paths)}"
                if conflict.is_binary:  # a role would find nothing to resolve, and lose one side
                    raise WorkspaceError(reason)
                return Hindrance(reason, tuple(conflict.paths), candidate.base)
            case CommandFailed() as failure:
                if entry.had_company and failure.ending.outcome is Outcome.FAILED:
                    raise _FailedInCompany(failure.ending.cause)
                return self._verifier.diagnose(failure, copy)
            case error:
                assert error, "a candidate that is not verified has a problem"
                raise error

    def _land(self, verified: Verified, commit: str) -> bool:
        """Journal the merge, and move the branch if it changes. False if the branch has moved."""
        if verified.size.files:
            return self._advance(verified)
        lane, git, base = self._lane, self._worktree.git, verified.base or ""
        own = git.size(lane.play.branch_start, commit)
        if own.files and verified.commit == base and git.holds(base, commit):
            # The user has merged the branch by hand, or an earlier release had.
            lane.write(Verified(commit=commit, size=own, base=base))
            lane.write(Merged(commit=commit, into=self._into))
        else:
            lane.write(Verified(commit=base, size=verified.size))
        return True

    def _advance(self, verified: Verified) -> bool:
        lane, trunk, repository = self._lane, self._worktree.trunk, self._worktree.repository
        lane.write(verified)
        lane.play.journal.sync()
        base, began = verified.base or "", lane.state.last_at
        has_moved = False
        with repository.advancing:
            try:
                has_moved = trunk.advance(base, verified.commit)
            finally:
                if not has_moved and trunk is repository:
                    self._undo_advance(base, verified.commit, began)
        if has_moved:
            lane.write(Merged(commit=verified.commit, into=self._into))
        return has_moved

    def _undo_advance(self, base: str, merged: str, began: float) -> None:
        """A failure here is only warned of, so that it does not hide why the merge failed."""
        try:
            self._worktree.repository.undo_advance(base, merged, began)
        except (WorkspaceError, OSError) as error:
            half = "the checkout may hold a part of the merge, which `looppool resume` mends"
            self._lane.warn(f"{half}: {error}")

    def _require_same_history(self, commit: str, base: str) -> None:
        git, into, start = self._worktree.git, self._into, self._lane.play.branch_start
        if start != base and not git.holds(base, start) and git.holds(commit, start):
            rebase = f"git rebase --onto {into} {start[:12]} {self._worktree.branch}"
            raise WorkspaceError(
                f"{into} was rewritten during the play, and a merge would bring back what was "
                f"dropped (run `{rebase}`, then go back)"
            )
