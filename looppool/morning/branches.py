"""Taking the work of plays that had worktrees out of git's branches.

A branch that is the user's, or that they have built on, gets a commit that reverts the work. It is
made in a clean copy, and the branch then moves by a fast-forward, as for a merge. A branch that is
only the play's is deleted.
"""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from looppool.errors import UsageError, WorkspaceError
from looppool.morning.work import Work
from looppool.store import layout
from looppool.system.terminal import one_line
from looppool.tasks import words
from looppool.tasks.files import entries_in
from looppool.tasks.trailers import Trailers
from looppool.types.text import listed
from looppool.workspace.clean_copy import CleanCopies, CleanCopy
from looppool.workspace.edits import Edit, Edits, Entangled, between, without
from looppool.workspace.file_contents import File
from looppool.workspace.git import GitFailed
from looppool.workspace.repository import Repository
from looppool.workspace.worktree import Worktree

_REFUSED = "nothing was changed, since"


class _Move(NamedTuple):
    """A branch, the commit that it is at, and the one that it is to go to."""

    branch: str
    tip: str
    reverted: str


class Branches:
    """The branches that hold some plays' work. Call `revert`, and then `clear` for each play.

    `works` are in the order in which they are to be taken out, the last to be merged first.
    """

    def __init__(self, works: Sequence[Work], held_fds: tuple[int, ...]) -> None:
        self._works, self._run, self._held_fds = works, works[0].run, held_fds
        self._manifest = manifest = self._run.manifest
        self._repository = Repository(manifest, self._run.layout.project, held_fds)
        self._git = self._repository.git
        self._targets = {work.id: self._holders(work) for work in works}
        """For each play, the branches on which it is to be reverted."""
        self._doomed: dict[str, str] = {}
        """For each play whose branch is to be deleted, the commit that this is at."""
        self.reverts: dict[str, str] = {}
        """For each play, the commit that has reverted it."""
        self.lost: dict[str, Edits] = {}
        """For each play, what deleting its branch would lose."""

    def _tip(self, branch: str | None) -> str | None:
        return self._git.commit_of(f"refs/heads/{branch}") if branch else None

    def _worktree(self, work: Work) -> Worktree:
        kept = layout.kept(work.folder)
        worktree = Worktree(self._repository, layout.slug(work.id), None, kept)
        worktree.branch = work.state.branch or worktree.branch
        return worktree

    def _holders(self, work: Work) -> list[str]:
        """The branches that have a play's commits, and are not the play's alone."""
        state, base, current = work.state, self._manifest.base_branch, self._git.branch()
        if state.merge_commit and not work.commits:
            raise UsageError(f"{_REFUSED} the commits that merged {work.id} are gone (fetch them)")
        if not (work.commits and self._git.changed(*work.commits)):
            return []
        if state.merge_commit:
            # The branch that it was merged into may have been merged and deleted in its turn.
            holders = [name for name in (base, current) if name and self._commits_on(name, work)]
            if not holders and self._manifest.away is not None:
                raise UsageError(f"{_REFUSED} {base} does not have {work.id} yet (pull it)")
            return holders[:1]
        names = {base, current} - {state.branch}
        if self._tip(state.branch) not in (None, state.commit) or self._is_in_use(work):
            names.add(state.branch)  # the user has built on it
        return sorted(name for name in names if name and self._commits_on(name, work))

    def _is_in_use(self, work: Work) -> bool:
        """True if the play's branch is checked out anywhere but in its own worktree."""
        ref = f"refs/heads/{work.state.branch}"
        folder = self._git("for-each-ref", "--format=%(worktreepath)", ref)
        return folder not in ("", str(self._worktree(work).root))

    def _commits_on(self, branch: str, work: Work) -> list[str]:
        """The play's commits on a branch. One that was rebased or squashed has its trailers."""
        if not (work.commits and (tip := self._tip(branch))):
            return []
        start, end = work.commits
        own = self._git("rev-list", f"{start}..{end}", "--") if self._git.holds(tip, end) else ""
        log = ("log", "-z", "--no-show-signature", "--format=%H%n%B", "--fixed-strings")
        found = self._git.paths(*log, f"--grep=Looppool-Run: {self._run.id}", tip, "--")
        trailer = f"Looppool-Play: {one_line(work.id)}"
        named = (text.split()[0] for text in found if trailer in map(str.strip, text.split("\n")))
        return list(dict.fromkeys([*own.split(), *named]))

    def revert(self) -> None:
        """Make every commit that is needed, and only then move the branches."""
        copies = CleanCopies(self._repository)
        current = self._git.branch()
        names = {name for names in self._targets.values() for name in names}
        with self._repository.merging.take():
            try:
                moves = [self._prepare(name, copies) for name in sorted(names)]
            finally:
                copies.close(is_over=False)
            for move in moves:
                if move.branch == current:
                    self._require_no_edits(self._git.changed(move.tip, move.reverted))
            self.lost = {work.id: self._gather(work) for work in self._works}
            # The branch that is checked out goes first, since git is likeliest to refuse that one.
            for move in sorted(moves, key=lambda move: move.branch != current):
                if move.reverted != move.tip:
                    self._advance(*move)

    def _require_no_edits(self, paths: list[str]) -> None:
        if names := listed(sorted({*paths} & {*self._git.uncommitted()})):
            way_out = "commit or stash those, and try again"
            raise UsageError(f"{_REFUSED} you have uncommitted edits in {names} ({way_out})")

    def _prepare(self, branch: str, copies: CleanCopies) -> _Move:
        """Make the commits that revert the plays on a branch, which does not move yet."""
        tip = self._git("rev-parse", f"refs/heads/{branch}")
        with copies.borrow(layout.kept(self._works[0].folder)) as copy:
            copy.check_out(tip)
            for work in self._works:
                if branch in self._targets[work.id] and not self._is_reverted(work, branch):
                    self._revert_in(copy, work, branch)
            return _Move(branch, tip, copy.git("rev-parse", "HEAD"))

    def _is_reverted(self, work: Work, branch: str) -> bool:
        """True if commits have reverted it already. Any like change there is then another's."""
        own = self._git("rev-list", "--no-walk", "--no-merges", *self._commits_on(branch, work))
        trailers = Trailers(self._git.cwd, f"refs/heads/{branch}")
        return bool(own) and all(map(trailers.is_reverted, own.split()))

    def _revert_in(self, copy: CleanCopy, work: Work, branch: str) -> None:
        assert work.commits, "only committed work is on a branch"
        git = copy.git
        start, end = work.commits
        # The work may be several commits or a merge, so it is made into one that git can revert.
        whole = git("commit-tree", "--no-gpg-sign", "-m", "Work", "-p", start, f"{end}^{{tree}}")
        try:
            git("revert", "--no-commit", whole)
        except GitFailed:
            if not (conflicts := copy.conflicts()):
                raise
            if conflicts := [path for path in conflicts if not self._reopens(copy, work, path)]:
                raise UsageError(
                    f"{_REFUSED} later commits on {branch} change the same lines as {work.id}, in "
                    f"{listed(conflicts)} (undo those first, or revert {end[:10]} by hand)"
                ) from None
        if git.has_staged_changes() or self._is_finished_by_trailer(copy, work):
            own = self._commits_on(branch, work)
            subject = git("log", "-1", "--no-show-signature", "--format=%s", end, "--")
            subject = subject.removeprefix("Merge: ")
            reverts = "".join(f"This reverts commit {commit}.\n" for commit in own)
            undone = f"Looppool-Undone: {self._run.id} {one_line(work.id)}"
            git.commit(f'Revert "{subject}"\n\n{reverts}\n{undone}\n')
            self.reverts[work.id] = git("rev-parse", "HEAD")

    def _is_finished_by_trailer(self, copy: CleanCopy, work: Work) -> bool:
        """True if the play's task needs a revert to reopen it, even one that changes no file."""
        backlog, task = self._manifest.backlog, self._manifest.task_of(work.id)
        if not (backlog and task):
            return False
        name = self._manifest.plays[work.id][backlog.variable]
        return Trailers(copy.cwd).have_finished(name, task)

    def _reopens(self, copy: CleanCopy, work: Work, path: str) -> bool:
        """Resolve a conflict in the task's own file, which a neighbour's box can cause.

        Returns True if the conflict is resolved, and the task is open again.
        """
        backlog, task = self._manifest.backlog, self._manifest.task_of(work.id)
        if not (backlog and task and task.path and path == self._repository.prefix + task.path):
            return False
        names = [f":{stage}:{path}" for stage in (1, 2, 3)]
        stages = copy.git.blobs(names)
        if len(stages) < len(names):  # one side has deleted the file
            return False
        after, now, before = (File("100644", stages[name]) for name in names)
        try:
            merged = without(Edit(before, after), now, by_words=True)
        except Entangled:
            return False
        (copy.root / path).write_bytes(merged.content if merged else b"")
        copy.git.on_paths([path], "add", "--force")
        entries = entries_in([task.path], copy.cwd, is_checklist=backlog.form == "checklist")
        return any(e.task.id == task.id and not words.is_finished(e.task.status) for e in entries)

    def _advance(self, branch: str, tip: str, reverted: str) -> None:
        manifest = replace(self._manifest, base_branch=branch)
        repository = Repository(manifest, self._run.layout.project, self._held_fds)
        began = time.time()
        try:
            has_moved = repository.advance(tip, reverted)
        except WorkspaceError as error:
            repository.undo_advance(tip, reverted, began)
            raise UsageError(f"{branch} was left as it is, since {error}") from None
        if not has_moved:
            raise UsageError(f"{branch} was left as it is, since it moved meanwhile (try again)")

    def _gather(self, work: Work) -> Edits:
        """Commit what a play's worktree holds, and note whether its branch is to be deleted.

        Returns what that would lose.
        """
        state, worktree = work.state, self._worktree(work)
        if not state.branch or state.branch in self._targets[work.id] or self._is_in_use(work):
            return {}
        has_worktree = worktree.attach()
        if has_worktree:
            self._commit(work, worktree)
        if not (tip := self._tip(state.branch)):
            return {}
        has_landed = bool(self._targets[work.id]) and tip in (state.commit, state.merge_commit)
        is_own = has_worktree or has_landed or tip == state.commit or not state.merge_commit
        if not is_own:  # a later play may have a branch of the same name
            return {}
        lost = {} if has_landed else between(self._git, work.start, tip)
        if lost or self._targets[work.id]:
            self._doomed[work.id] = tip
        return lost

    def _commit(self, work: Work, worktree: Worktree) -> None:
        """If the undo is then refused, `resume` knows this commit by its trailers as its own."""
        play = one_line(work.id)
        message = f"Unfinished: {play}\n\nLooppool-Run: {self._run.id}\nLooppool-Play: {play}\n"
        try:
            worktree.commit(lambda: message, work.start)
        except GitFailed:
            raise
        except WorkspaceError as error:
            way_out = "see to that, or leave the play out with -k"
            raise UsageError(f"{_REFUSED} in {play}, {error}: {way_out}") from None

    def clear(self, work: Work) -> str:
        """Delete the play's worktree and branch. Says what became of its work, if it had any."""
        said = []
        names = listed(self._targets[work.id])
        if commit := self.reverts.get(work.id):
            said.append(f"Its work was reverted on {names}, by {commit[:10]}.")
        elif names:
            said.append(f"Its work was no longer on {names}.")
        if tip := self._doomed.get(work.id):
            self._worktree(work).remove([tip])
            said.append(f"Its branch {work.state.branch} was deleted, at {tip[:10]}.")
        elif not said and work.commits and self._git.changed(*work.commits):
            branch = self._manifest.base_branch if work.state.merge_commit else work.state.branch
            said.append(f"Its commits were no longer on {branch}.")
        return " ".join(said)

    def notes(self, work: Work) -> Iterator[str]:
        """Say what the user may still have to see to."""
        manifest = self._manifest
        for branch in dict.fromkeys([manifest.base_branch, self._git.branch()]):
            if same := listed(self._left_on(branch, work)):
                yield f"{branch} still has the same change to {same} (take that out yourself)"
        if work.state.published is not None or manifest.away is not None:
            yield "what was pushed or published is as it was (change that yourself)"
        if needing := listed(self._tasks_that_need(work)):
            yield f"these tasks need it, and are still merged: {needing}"

    def _tasks_that_need(self, work: Work) -> list[str]:
        """The tasks that were merged on top of a play's, and are not being undone with it."""
        backlog, plays = self._manifest.backlog, self._manifest.plays
        if not (backlog and work.state.merge_commit):
            return []
        staying = (p.id for p in self._run.result().plays if p.merged and p.id not in self._targets)
        tasks = (plays[play_id][backlog.variable] for play_id in staying)
        needed = plays[work.id][backlog.variable]
        return [task for task in tasks if needed in backlog.needs.get(task, ())]

    def _left_on(self, branch: str | None, work: Work) -> list[str]:
        """The files that a branch has just as the play left them, as after a merge by hand."""
        if not (work.commits and (tip := self._tip(branch))):
            return []
        differing = set(self._git.changed(work.commits[1], tip))
        return [path for path in self._git.changed(*work.commits) if path not in differing]
