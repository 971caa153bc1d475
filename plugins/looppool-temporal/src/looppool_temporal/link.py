"""What ties a worker's play to its run: the `Uplink`, and the plugin that pushes checkpoints."""

import logging
from dataclasses import replace
from pathlib import Path

import looppool
from looppool import Elsewhere, records
from looppool_temporal import checkpoints
from looppool_temporal.claim import Claim
from looppool_temporal.git import Git, GitError
from looppool_temporal.workflow import Errand

log = logging.getLogger("looppool.worker")
_PUSHED = (records.SpawnStarted, records.Waiting, records.Committed, records.Ended)
"""A spawn's start is pushed so that a worker which has lost the play finds out before paying."""


class Link:
    def __init__(self, git: Git, errand: Errand, claim: Claim) -> None:
        self._git, self._errand, self._claim = git, errand, claim
        self._folder = Path()
        self._worktree: Git | None = None
        self._cost_usd = 0.0
        self._has_spawned = self._is_committed = False
        self.warnings: list[str] = []
        """What the play's journal is still to be told."""
        self.halt: looppool.Ending | None = None
        self.broken: looppool.LooppoolError | None = None
        """Why the play's journal could not be pushed."""

    @property
    def has_work_left_here(self) -> bool:
        """True if the play failed before it could commit, as it does for work in a submodule."""
        has_failed = self._claim.checkpoint.outcome == "failed"
        return has_failed and self._has_spawned and not self._is_committed

    def elsewhere(self) -> Elsewhere:
        errand = self._errand
        latest = checkpoints.fetch_all(self._git, errand.journal_remote, errand.run)
        others = [other for ref, (_, other) in latest.items() if ref != errand.journal_ref]
        outcomes = [looppool.Outcome(str(c.outcome)) for c in others if c.is_over(errand.ticket)]
        return Elsewhere(sum(c.cost_usd for c in others), sum(o.unsuccessful for o in outcomes))

    def latest(self) -> str:
        branch = self._errand.merges_into
        if not (commit := self._git.tip(self._errand.remote, f"refs/heads/{branch}")):
            raise GitError(f"the remote no longer has the branch {branch} (push it, and resume)")
        return commit

    def advance(self, base: str, merged: str) -> bool:
        try:
            self._claim.merge(merged, checkpoints.travelling_files(self._folder))
        except GitError:
            if self.latest() == base:
                raise
            return False
        return True

    @looppool.hookimpl
    def looppool_play_start(self, play: looppool.PlayInfo) -> None:
        self._folder, self._cost_usd = play.folder, self._claim.checkpoint.cost_usd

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
                self._has_spawned, self._is_committed = True, False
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
        if work := self._claim.checkpoint.work:
            worktree("read-tree", "--reset", "-u", work)
            worktree("reset", "--quiet")
        self._worktree = worktree
        self._claim.checkpoint = replace(self._claim.checkpoint, branch=branched.branch)

    def _push(self, play: looppool.PlayInfo, record: records.Record) -> None:
        checkpoint = replace(self._claim.checkpoint, begun=True, cost_usd=self._cost_usd)
        if isinstance(record, records.Committed):
            self._is_committed = True
            checkpoint = replace(checkpoint, head=record.commit, work=record.commit)
        elif self._worktree and not self._is_committed:
            head = self._worktree("rev-parse", "HEAD")
            if self._has_spawned:
                work = self._commit_work(self._worktree, head, play.changed_files())
            else:
                work = checkpoint.work or head
            checkpoint = replace(checkpoint, head=head, work=work)
        if isinstance(record, records.Ended):
            has_landed = self._errand.merges_into and record.ending.outcome == "completed"
            kept = None if has_landed else checkpoint.work
            checkpoint = replace(checkpoint, outcome=record.ending.outcome, work=kept)
        self._claim.save(checkpoint, checkpoints.travelling_files(self._folder))
        if isinstance(record, records.Ended) and self._is_committed:
            try:
                self._claim.tidy()
            except GitError as error:  # a remote may forbid that, and the work is whole without it
                log.warning("%r keeps the commits that carried it: %s", play.id, error)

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
        tree, last = aside("write-tree"), self._claim.checkpoint
        parent = last.work if last.work and last.head == head else head
        if worktree("rev-parse", f"{parent}^{{tree}}") == tree:
            return parent
        message = checkpoints.IN_PROGRESS.format(self._errand.play)
        return worktree.commit_tree(tree, message, [parent])
