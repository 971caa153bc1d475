"""A worker's hold on a play: the right to add to its journal's ref.

Invariants:
- The journal is never forced. A worker takes a play by adding a checkpoint, so whoever held it
  before is behind from then on, and git refuses their next push.
- A worker that finds another's checkpoint on top gives up, and pushes nothing more.
- Only the push of the journal counts. With two remotes, work that no checkpoint names is ignored.
"""

import time
from dataclasses import replace

import looppool
from looppool_temporal.checkpoints import JOINED, Checkpoint, only_carries
from looppool_temporal.git import Files, Git, GitError
from looppool_temporal.workflow import Errand

_PAUSES_SECONDS = (0, 1, 5, 15, 40)
"""The pauses between attempts at a push that failed although the play is still ours."""


class Superseded(looppool.LooppoolError):
    """Another worker has the play."""


class Claim:
    def __init__(self, git: Git, errand: Errand, attempt: int) -> None:
        self._git, self._errand = git, errand
        self._holder = (errand.ticket, attempt)
        self._tip: str | None = None
        self._branch_tip: str | None = None
        self.checkpoint = Checkpoint()
        """The last checkpoint that was pushed."""

    def take(self) -> Files | None:
        """Claim the play and return its files, or None if it has been played to its end."""
        git, errand = self._git, self._errand
        while True:
            self._tip = git.tip(errand.journal_remote, errand.journal_ref)
            last = Checkpoint.at(git, self._tip)
            if last.is_over(errand.ticket):
                return None
            if last.holder > self._holder:
                raise self._superseded()
            files = git.files(self._tip) if self._tip else {}
            try:
                self._push_journal(self._continuing(last), files)
            except GitError:
                if git.tip(errand.journal_remote, errand.journal_ref) == self._tip:
                    raise
            else:
                return files

    def _continuing(self, last: Checkpoint) -> Checkpoint:
        self._look_at_branch(last)
        if last.outcome and self._branch_tip not in (None, last.work):  # by the user, or `tidy`
            last = replace(last, head=self._branch_tip, work=self._branch_tip)
        ticket, attempt = self._holder
        begun = last.begun and last.ticket == ticket
        return replace(last, ticket=ticket, attempt=attempt, begun=begun, outcome=None)

    def save(self, checkpoint: Checkpoint, files: Files) -> None:
        """Push the play's work and journal. With no `work`, its branch is removed."""
        for pause in _PAUSES_SECONDS:
            try:
                return self._save(checkpoint, files)
            except GitError:
                time.sleep(pause)
                self._regain_footing(checkpoint)
        return self._save(checkpoint, files)

    def _save(self, checkpoint: Checkpoint, files: Files) -> None:
        git, errand, work, tip = self._git, self._errand, checkpoint.work, self._branch_tip
        if work and tip and not git.holds(work, tip):  # keep the remote branch's history
            work = git.commit_tree(f"{work}^{{tree}}", JOINED.format(errand.play), [work, tip])
        moves = [f"{work or ''}:refs/heads/{checkpoint.branch}"] if work != tip else []
        if moves and errand.remote != errand.journal_remote:
            git.push(errand.remote, moves.pop())
            self._branch_tip = work
        self._push_journal(replace(checkpoint, work=work), files, *moves)
        self._branch_tip = work

    def tidy(self) -> None:
        """Move an ended play's branch back to its own last commit, if that drops only carriers."""
        git, errand, head, tip = self._git, self._errand, self.checkpoint.head, self._branch_tip
        dropped = git("log", "--format=%s", f"{head}..{tip}", "--").splitlines() if tip else []
        if dropped and all(only_carries(subject, errand.play) for subject in dropped):
            ref = f"refs/heads/{self.checkpoint.branch}"
            lease = f"--force-with-lease={ref}:{tip}"
            git("push", "--quiet", "--no-verify", lease, "--", errand.remote, f"{head}:{ref}")

    def merge(self, commit: str, files: Files) -> None:
        """Move the run's branch to a commit, if the play is still ours."""
        errand, move = self._errand, f"{commit}:refs/heads/{self._errand.merges_into}"
        try:
            if errand.remote == errand.journal_remote:
                self._push_journal(self.checkpoint, files, move)
            else:
                self._push_journal(self.checkpoint, files)
                self._git.push(errand.remote, move)
        except GitError:
            self._regain_footing(self.checkpoint)
            raise

    def _push_journal(self, checkpoint: Checkpoint, files: Files, *moves: str) -> None:
        errand = self._errand
        commit = self._git.commit_files(files, checkpoint.to_message(), self._tip)
        self._git.push(errand.journal_remote, f"{commit}:{errand.journal_ref}", *moves)
        self._tip, self.checkpoint = commit, checkpoint

    def _regain_footing(self, checkpoint: Checkpoint) -> None:
        """Reread the remote after a failed push, which may have arrived or lost us the play."""
        try:
            tip = self._git.tip(self._errand.journal_remote, self._errand.journal_ref)
            if Checkpoint.at(self._git, tip).holder != self._holder:
                raise self._superseded()
            self._tip = tip
            self._look_at_branch(checkpoint)
        except GitError:  # the remote is out of reach, which the next push will report
            pass

    def _look_at_branch(self, checkpoint: Checkpoint) -> None:
        if checkpoint.branch:
            self._branch_tip = self._git.tip(self._errand.remote, f"refs/heads/{checkpoint.branch}")

    def _superseded(self) -> Superseded:
        return Superseded(f"another worker has taken {self._errand.play}, so this one gives up")
