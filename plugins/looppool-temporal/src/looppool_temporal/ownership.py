"""A worker's ownership of a play: the right to add to its journal's ref.

Invariants:
- The journal is never forced. A worker takes a play by adding a checkpoint, so whoever held it
  before is behind from then on, and git refuses their next push.
- A worker that finds another's checkpoint on top gives up, and pushes nothing more.
- Only the push of the journal counts. With two remotes, work that no checkpoint names is ignored.
"""

import time
from dataclasses import replace

import looppool
from looppool_temporal.checkpoints import JOINED, Checkpoint, is_carrier
from looppool_temporal.git import Files, Git, GitError
from looppool_temporal.job import Job

_PAUSES_SECONDS = (0, 1, 5, 15, 40)
"""The pauses between attempts at a push that failed although the play is still ours."""


class Superseded(looppool.LooppoolError):
    """Another worker has the play."""


class Ownership:
    def __init__(self, git: Git, job: Job, attempt: int) -> None:
        self._git, self._job = git, job
        self._holder = (job.ticket, attempt)
        self._journal_tip: str | None = None
        self._branch_tip: str | None = None
        """The two tips are where the remotes were last known to have the journal and the branch."""
        self.checkpoint = Checkpoint()
        """The last checkpoint that was pushed."""

    def take(self) -> Files | None:
        """Take the play and return its files, or None if it has been played to its end."""
        git, job = self._git, self._job
        while True:
            self._journal_tip = git.tip(job.journal_remote, job.journal_ref)
            last = Checkpoint.at(git, self._journal_tip)
            if last.is_over(job.ticket):
                return None
            if last.holder > self._holder:
                raise self._superseded()
            files = git.files(self._journal_tip) if self._journal_tip else {}
            try:
                self._push_journal(self._continuing(last), files)
            except GitError:  # if another worker pushed first, look again at who has the play
                if git.tip(job.journal_remote, job.journal_ref) == self._journal_tip:
                    raise
            else:
                return files

    def _continuing(self, last: Checkpoint) -> Checkpoint:
        """Return the checkpoint with which this worker goes on from another's last."""
        self._look_at_branch(last)
        # Once a play has ended, the user or `tidy` may move its branch. It goes on from there.
        if last.outcome and self._branch_tip not in (None, last.work):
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
                self._reread_remote(checkpoint)
        return self._save(checkpoint, files)

    def _save(self, checkpoint: Checkpoint, files: Files) -> None:
        git, job = self._git, self._job
        work, tip = checkpoint.work, self._branch_tip
        if work and tip and not git.contains(work, tip):  # keep the remote branch's history
            work = git.commit_tree(f"{work}^{{tree}}", JOINED.format(job.play), [work, tip])
        checkpoint = replace(checkpoint, work=work)
        move = f"{work or ''}:refs/heads/{checkpoint.branch}"
        if work == tip:
            self._push_journal(checkpoint, files)
        elif job.remote == job.journal_remote:
            self._push_journal(checkpoint, files, move)
            self._branch_tip = work
        else:  # the work goes first, so that no checkpoint names a commit that is missing
            git.push(job.remote, move)
            self._branch_tip = work
            self._push_journal(checkpoint, files)

    def tidy(self) -> None:
        """Move an ended play's branch back to its own last commit, if that drops only carriers."""
        git, job = self._git, self._job
        head, tip = self.checkpoint.head, self._branch_tip
        dropped = git("log", "--format=%s", f"{head}..{tip}", "--").splitlines() if tip else []
        if dropped and all(is_carrier(subject, job.play) for subject in dropped):
            ref = f"refs/heads/{self.checkpoint.branch}"
            lease = f"--force-with-lease={ref}:{tip}"
            git("push", "--quiet", "--no-verify", lease, "--", job.remote, f"{head}:{ref}")

    def merge(self, commit: str, files: Files) -> None:
        """Move the run's branch to a commit, if the play is still ours."""
        job = self._job
        move = f"{commit}:refs/heads/{job.merges_into}"
        try:
            if job.remote == job.journal_remote:
                self._push_journal(self.checkpoint, files, move)
            else:  # the journal goes first, since only its push shows that the play is ours
                self._push_journal(self.checkpoint, files)
                self._git.push(job.remote, move)
        except GitError:
            self._reread_remote(self.checkpoint)
            raise

    def _push_journal(self, checkpoint: Checkpoint, files: Files, *moves: str) -> None:
        job = self._job
        commit = self._git.commit_files(files, checkpoint.to_message(), self._journal_tip)
        self._git.push(job.journal_remote, f"{commit}:{job.journal_ref}", *moves)
        self._journal_tip, self.checkpoint = commit, checkpoint

    def _reread_remote(self, checkpoint: Checkpoint) -> None:
        """Reread the remote after a failed push, which may have arrived or lost us the play."""
        try:
            tip = self._git.tip(self._job.journal_remote, self._job.journal_ref)
            if Checkpoint.at(self._git, tip).holder != self._holder:
                raise self._superseded()
            self._journal_tip = tip
            self._look_at_branch(checkpoint)
        except GitError:  # the remote is out of reach, which the next push will report
            pass

    def _look_at_branch(self, checkpoint: Checkpoint) -> None:
        if checkpoint.branch:
            self._branch_tip = self._git.tip(self._job.remote, f"refs/heads/{checkpoint.branch}")

    def _superseded(self) -> Superseded:
        return Superseded(f"another worker has taken {self._job.play}, so this one gives up")
