"""What ties a worker's play to its run: the `Uplink`, and the plugin that pushes checkpoints."""

from dataclasses import replace
from pathlib import Path

import looppool
from looppool import Elsewhere, records
from looppool_temporal import checkpoints
from looppool_temporal.checkpoints import Checkpoint
from looppool_temporal.git import Git, GitError
from looppool_temporal.job import Job
from looppool_temporal.log import log
from looppool_temporal.ownership import Ownership

_PUSHED = (records.SpawnStarted, records.Waiting, records.Committed, records.Ended)
"""A spawn's start is pushed so that a worker which has lost the play finds out before paying."""


class Link:
    """`looppool.Uplink` documents `halt`, `elsewhere`, `latest` and `advance`."""

    def __init__(self, git: Git, job: Job, ownership: Ownership) -> None:
        self._git, self._job, self._ownership = git, job, ownership
        self._folder = Path()
        self._worktree: Git | None = None
        self._cost_usd = 0.0
        self._has_spawned = False
        self._is_committed = False
        self.warnings: list[str] = []
        """Warnings from before the play began, which go into its journal at the next spawn."""
        self.halt: looppool.Ending | None = None
        self.broken: looppool.LooppoolError | None = None
        """Why the play's journal could not be pushed."""

    @property
    def has_work_left_here(self) -> bool:
        """True if the play failed before it could commit, as it does for work in a submodule."""
        has_failed = self._ownership.checkpoint.outcome == "failed"
        return has_failed and self._has_spawned and not self._is_committed

    def elsewhere(self) -> Elsewhere:
        job = self._job
        latest = checkpoints.fetch_all(self._git, job.journal_remote, job.run)
        others = [other for ref, (_, other) in latest.items() if ref != job.journal_ref]
        ended = [other for other in others if other.is_over(job.ticket)]
        outcomes = [looppool.Outcome(str(other.outcome)) for other in ended]
        unsuccessful = sum(outcome.unsuccessful for outcome in outcomes)
        return Elsewhere(sum(other.cost_usd for other in others), unsuccessful)

    def latest(self) -> str:
        branch = self._job.merges_into
        if not (commit := self._git.tip(self._job.remote, f"refs/heads/{branch}")):
            raise GitError(f"the remote no longer has the branch {branch} (push it, and resume)")
        return commit

    def advance(self, base: str, merged: str) -> bool:
        try:
            self._ownership.merge(merged, checkpoints.travelling_files(self._folder))
        except GitError:
            if self.latest() == base:
                raise
            return False
        return True

    @looppool.hookimpl
    def looppool_play_start(self, play: looppool.PlayInfo) -> None:
        self._folder = play.folder
        self._cost_usd = self._ownership.checkpoint.cost_usd

    @looppool.hookimpl
    def looppool_before_spawn(self, request: looppool.SpawnRequest) -> None:
        while self.warnings:
            request.host.warn(self.warnings.pop())

    @looppool.hookimpl
    def looppool_record(self, play: looppool.PlayInfo, record: records.Record) -> None:
        match record:
            case records.Branched():
                self._unpack(record)
            case records.SpawnStarted() | records.HandedBack():
                self._has_spawned = True
                self._is_committed = False
            case records.SpawnFinished():
                self._cost_usd += record.spent.cost
        if isinstance(record, _PUSHED) or (isinstance(record, records.Decided) and record.spawn):
            if self.broken:
                raise self.broken
            try:
                self._push(play, record)
            except looppool.LooppoolError as error:
                self.broken = error
                raise

    def _unpack(self, branched: records.Branched) -> None:
        """Put back, uncommitted, what the last worker's spawns had left uncommitted."""
        worktree = Git(Path(branched.folder))
        if work := self._ownership.checkpoint.work:
            worktree("read-tree", "--reset", "-u", work)
            worktree("reset", "--quiet")
        self._worktree = worktree
        self._ownership.checkpoint = replace(self._ownership.checkpoint, branch=branched.branch)

    def _push(self, play: looppool.PlayInfo, record: records.Record) -> None:
        if isinstance(record, records.Committed):
            self._is_committed = True
        checkpoint = self._checkpoint_at(play, record)
        self._ownership.save(checkpoint, checkpoints.travelling_files(self._folder))
        if isinstance(record, records.Ended) and self._is_committed:
            try:
                self._ownership.tidy()
            except GitError as error:  # a remote may forbid that, and the work is whole without it
                log.warning("%r keeps the commits that carried it: %s", play.id, error)

    def _checkpoint_at(self, play: looppool.PlayInfo, record: records.Record) -> Checkpoint:
        checkpoint = replace(self._ownership.checkpoint, begun=True, cost_usd=self._cost_usd)
        if isinstance(record, records.Committed):
            checkpoint = replace(checkpoint, head=record.commit, work=record.commit)
        elif self._worktree and not self._is_committed:
            head = self._worktree("rev-parse", "HEAD")
            if self._has_spawned:
                work = self._commit_work(self._worktree, head, play.changed_files())
            else:
                work = checkpoint.work or head
            checkpoint = replace(checkpoint, head=head, work=work)
        if isinstance(record, records.Ended):
            checkpoint = replace(checkpoint, outcome=record.ending.outcome)
            if self._job.merges_into and record.ending.outcome == "completed":
                checkpoint = replace(checkpoint, work=None)  # it has landed, so its branch can go
        return checkpoint

    def _commit_work(self, worktree: Git, head: str, changed: list[str]) -> str:
        """Commit what the play has changed on top of `head`, and leave the agent's index alone.

        A tracked file that differs from `head` goes in too, since the play may have committed a
        change to it and then put it back.
        """
        index = Path(worktree("rev-parse", "--absolute-git-dir"), "checkpoint-index")
        aside = replace(worktree, env={"GIT_INDEX_FILE": str(index)})
        aside("read-tree", "--reset", "-i", head)
        aside("add", "--update", ":/")
        aside.add_regardless(changed)
        tree = aside("write-tree")
        last = self._ownership.checkpoint
        parent = last.work if last.work and last.head == head else head
        if worktree("rev-parse", f"{parent}^{{tree}}") == tree:
            return parent
        message = checkpoints.IN_PROGRESS.format(self._job.play)
        return worktree.commit_tree(tree, message, [parent])
