"""One worker's attempt at one play: clone, claim, and call the ordinary runner."""

import hashlib
import shutil
import tempfile
import threading
from pathlib import Path

import looppool
from looppool_temporal.claim import Claim, Superseded
from looppool_temporal.git import Git, GitError
from looppool_temporal.link import Link
from looppool_temporal.workflow import Errand

PARCEL = "parcel.json"
_mirroring = threading.Lock()


class Attempt:
    def __init__(self, errand: Errand, number: int, folder: Path, slot: int) -> None:
        self._errand, self._folder, self._slot = errand, folder, slot
        self._git = Git(Path(tempfile.mkdtemp(prefix=f"{errand.run}-", dir=folder)))
        self._claim = Claim(self._git, errand, number)
        self.link = Link(self._git, errand, self._claim)

    def play(self) -> looppool.RunResult | None:
        """Play the play and return its result, or None if an earlier attempt had finished it."""
        try:
            result = self._play()
        finally:
            broken = self.link.broken
            if isinstance(broken, Superseded) or not (broken or self.link.has_work_left_here):
                shutil.rmtree(self._git.cwd, ignore_errors=True)
        if isinstance(broken, Superseded):
            raise broken
        if broken:
            raise GitError(f"{broken} (what could not be pushed is kept in {self._git.cwd})")
        return result

    def _play(self) -> looppool.RunResult | None:
        git, errand = self._git, self._errand
        borrowed = ("--no-local", "--reference-if-able", str(self._mirror()))
        git("clone", "--quiet", "--no-checkout", *borrowed, "--", errand.remote, ".")
        git("checkout", "--quiet", "--detach", errand.commit, "--")
        for path in errand.submodules:
            try:
                git("submodule", "update", "--quiet", "--init", "--recursive", "--", path)
            except GitError as error:  # the play may well do without it
                self.link.warnings.append(f"the worker lacks the submodule {path}: {error}")
        if not (parcel := git.tip(errand.journal_remote, errand.parcel_ref)):
            raise GitError(f"the remote no longer has {errand.parcel_ref} (resume the run)")
        if (files := self._claim.take()) is None:
            return None
        checkpoint = self._claim.checkpoint
        if checkpoint.head:
            git("update-ref", f"refs/heads/{checkpoint.branch}", checkpoint.head)
        return looppool.take_over(
            git.files(parcel)[PARCEL],
            errand.play,
            files,
            cwd=git.cwd / errand.prefix,
            uplink=self.link,
            plugins=[self.link],
            again=checkpoint.begun,
            worker=self._slot,
        )

    def _mirror(self) -> Path:
        """Update the mirror that clones borrow objects from. It is a cache, so it may be stale."""
        name = hashlib.sha256(self._errand.remote.encode()).hexdigest()[:16]
        mirror = self._folder / f"{name}.git"
        with _mirroring:
            Git(self._folder).ask("init", "--quiet", "--bare", str(mirror))
            heads = ("+refs/heads/*:refs/heads/*", "^refs/heads/looppool/*")
            Git(mirror).ask("fetch", "--quiet", "--no-tags", "--", self._errand.remote, *heads)
        return mirror
