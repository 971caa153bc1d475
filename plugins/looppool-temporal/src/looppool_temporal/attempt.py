"""One worker's attempt at one play: clone, take the play, and call the ordinary runner."""

import hashlib
import shutil
import tempfile
import threading
from pathlib import Path

import looppool
from looppool_temporal.git import Git, GitError
from looppool_temporal.job import PARCEL_FILE, Job
from looppool_temporal.link import Link
from looppool_temporal.ownership import Ownership, Superseded

_mirroring = threading.Lock()


class Attempt:
    def __init__(self, job: Job, number: int, folder: Path, slot: int) -> None:
        self._job, self._folder, self._slot = job, folder, slot
        self._git = Git(Path(tempfile.mkdtemp(prefix=f"{job.run}-", dir=folder)))
        self._ownership = Ownership(self._git, job, number)
        self.link = Link(self._git, job, self._ownership)

    def play(self) -> looppool.RunResult | None:
        """Play the play and return its result, or None if an earlier attempt had finished it."""
        try:
            result = self._play()
        finally:
            broken = self.link.broken
            has_unpushed_work = broken or self.link.has_work_left_here
            if isinstance(broken, Superseded) or not has_unpushed_work:
                shutil.rmtree(self._git.cwd, ignore_errors=True)
        if isinstance(broken, Superseded):
            raise broken
        if broken:
            raise GitError(f"{broken} (what could not be pushed is kept in {self._git.cwd})")
        return result

    def _play(self) -> looppool.RunResult | None:
        git, job = self._git, self._job
        self._clone()
        if not (parcel := git.tip(job.journal_remote, job.parcel_ref)):
            raise GitError(f"the remote no longer has {job.parcel_ref} (resume the run)")
        if (files := self._ownership.take()) is None:
            return None
        checkpoint = self._ownership.checkpoint
        if checkpoint.head:
            git("update-ref", f"refs/heads/{checkpoint.branch}", checkpoint.head)
        return looppool.take_over(
            git.files(parcel)[PARCEL_FILE],
            job.play,
            files,
            cwd=git.cwd / job.prefix,
            uplink=self.link,
            plugins=[self.link],
            again=checkpoint.begun,
            worker=self._slot,
        )

    def _clone(self) -> None:
        git, job = self._git, self._job
        borrowed = ("--no-local", "--reference-if-able", str(self._mirror()))
        git("clone", "--quiet", "--no-checkout", *borrowed, "--", job.remote, ".")
        git("checkout", "--quiet", "--detach", job.commit, "--")
        for path in job.submodules:
            try:
                git("submodule", "update", "--quiet", "--init", "--recursive", "--", path)
            except GitError as error:  # the play may well do without it
                self.link.warnings.append(f"the worker lacks the submodule {path}: {error}")

    def _mirror(self) -> Path:
        """Update the mirror that clones borrow objects from. It is a cache, so it may be stale."""
        name = hashlib.sha256(self._job.remote.encode()).hexdigest()[:16]
        mirror = self._folder / f"{name}.git"
        with _mirroring:
            Git(self._folder).ask("init", "--quiet", "--bare", str(mirror))
            heads = ("+refs/heads/*:refs/heads/*", "^refs/heads/looppool/*")
            Git(mirror).ask("fetch", "--quiet", "--no-tags", "--", self._job.remote, *heads)
        return mirror
