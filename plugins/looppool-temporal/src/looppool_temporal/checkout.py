"""The user's checkout, from which a run is sent and to which its work comes back."""

import re
from collections.abc import Iterator

import looppool
from looppool_temporal import checkpoints
from looppool_temporal.checkpoints import Checkpoint
from looppool_temporal.git import Git, GitError
from looppool_temporal.job import PARCEL_FILE, Job
from looppool_temporal.log import warn

_SUBMODULE_MODE = "160000"


class Checkout:
    def __init__(self, run: looppool.RunInfo) -> None:
        """Raises `UsageError` unless workers will find the run's commit."""
        flags = run.options.flags
        self._run = run
        self._git = Git(run.project)
        self._remote: str = flags["temporal_remote"]
        self._journal_remote: str = flags["temporal_journal_remote"] or self._remote
        self._received: dict[str, str] = {}
        """The commit of the checkpoint that was last stored, for each play."""
        if not run.base_commit:
            raise looppool.UsageError(
                f"workers get the project by git, and {run.project} has no commit (commit and push)"
            )
        self._prefix = self._git("rev-parse", "--show-prefix")
        self._top = Git(run.project / self._git("rev-parse", "--show-cdup"))
        self._remote_url = self._url(self._remote)
        self._journal_url = self._url(self._journal_remote)
        self._submodules = tuple(self._checked_out_submodules())
        if any((folder / ".worktreeinclude").exists() for folder in (run.project, self._top.cwd)):
            warn("workers have none of your ignored files, so .worktreeinclude brings nothing")
        try:
            self._require_pushed(run.base_commit)
        except GitError as error:
            raise looppool.UsageError(f"{error} (check the remote {self._remote})") from None

    def _url(self, remote: str) -> str:
        """Return a remote's URL for workers, without credentials, since they have their own."""
        if not (url := self._git.ask("remote", "get-url", "--", remote)):
            raise looppool.UsageError(
                f"there is no git remote {remote!r} (add it, or name another with --remote)"
            )
        is_path = ":" not in url.partition("/")[0]
        if is_path:
            return str((self._top.cwd / url).resolve())
        return re.sub(r"^(https?://)[^/]*@", r"\1", url)

    def _checked_out_submodules(self) -> Iterator[str]:
        for entry in self._top("ls-files", "-zs").split("\0"):
            facts, _, path = entry.partition("\t")
            if facts.startswith(_SUBMODULE_MODE) and (self._top.cwd / path / ".git").exists():
                yield path

    def _require_pushed(self, commit: str) -> None:
        """Refuse a run whose first commit, or a mend on one of whose branches, is only here."""
        git, into = self._git, self._run.merges_into
        listed = git("ls-remote", "--heads", "--", self._remote).splitlines()
        # The fetch comes second, so that it brings those commits even if a worker pushes meanwhile.
        git("fetch", "--quiet", "--", self._remote)
        tips = {ref.removeprefix("refs/heads/"): tip for tip, ref in map(str.split, listed)}
        if into:
            candidates = [tip for branch, tip in tips.items() if branch == into]
        else:
            candidates = [tip for branch, tip in tips.items() if not branch.startswith("looppool/")]
        if not any(git.contains(tip, commit) for tip in candidates):
            where = f"{self._remote}/{into}" if into else self._remote
            raise looppool.UsageError(
                f"commit {commit[:10]} is not on {where}, where workers would look (push it first)"
            )
        for branch, is_carrier in self._branches().items():
            if is_carrier or branch not in tips:
                continue
            if not git.contains(tips[branch], f"heads/{branch}"):
                raise looppool.UsageError(
                    f"{branch} has commits that workers cannot see "
                    f"(run `git push {self._remote} {branch}`)"
                )
        if not self._run.earlier and git("status", "--porcelain"):
            warn("workers start from the last commit, and will not see your uncommitted changes")

    def _branches(self) -> dict[str, bool]:
        """Map each of the run's local branches to True if its last commit is a carrier."""
        run = self._run
        fields = "--format=%(refname:lstrip=2) %(subject)"
        rows = self._git("for-each-ref", fields, f"refs/heads/looppool/{run.id}").splitlines()
        return {
            branch: any(checkpoints.is_carrier(subject, play_id) for play_id in run.plays)
            for branch, _, subject in (row.partition(" ") for row in rows)
        }

    def job(self, play_id: str, ticket: int) -> Job:
        run = self._run
        return Job(
            run=run.id,
            play=play_id,
            ticket=ticket,
            remote=self._remote_url,
            journal_remote=self._journal_url,
            commit=run.base_commit or "",
            prefix=self._prefix,
            merges_into=run.merges_into,
            submodules=self._submodules,
            heartbeat_seconds=run.options.flags["temporal_heartbeat"],
        )

    def send(self, parcel: bytes, refs: set[str]) -> None:
        """Push the parcel under those of `refs` that have none yet."""
        git, remote = self._git, self._journal_remote
        sent = git("ls-remote", "--", remote, *refs).split()
        if missing := [ref for ref in refs if ref not in sent]:
            commit = git.commit_files({PARCEL_FILE: parcel}, f"The playbook of run {self._run.id}")
            git.push(remote, *(f"{commit}:{ref}" for ref in missing))

    def collect(self, jobs: list[Job], handover: looppool.Handover) -> dict[str, Checkpoint]:
        """Store the journals that have grown, and return each play's latest checkpoint."""
        latest = checkpoints.fetch_all(self._git, self._journal_remote, self._run.id)
        found = {}
        for job in jobs:
            commit, checkpoint = latest.get(job.journal_ref, ("", Checkpoint()))
            found[job.play] = checkpoint
            if commit != self._received.get(job.play, ""):
                if files := self._git.files(commit):
                    handover.receive(job.play, files)
                self._received[job.play] = commit
        return found

    def bring_home(self) -> None:
        """Fetch the plays' branches, and fast-forward the run's branch if no work would be lost."""
        git, run = self._git, self._run
        git.forget(f"refs/looppool/{run.id}/")
        branches = f"refs/heads/looppool/{run.id}/*"
        try:
            # A play drops its carriers when it ends, so a branch at one may not fast-forward.
            if stale := [branch for branch, is_carrier in self._branches().items() if is_carrier]:
                git("branch", "--quiet", "-D", *stale)
            git.fetch(self._remote, f"{branches}:{branches}")
            if run.merges_into:
                self._fast_forward(run.merges_into)
        except GitError as error:
            warn(f"the work is on {self._remote}, and not all of it could be brought here: {error}")

    def _fast_forward(self, branch: str) -> None:
        git, ref = self._git, f"refs/heads/{branch}"
        is_checked_out = git.ask("symbolic-ref", "-q", "HEAD") == ref
        if is_checked_out:
            git("fetch", "--quiet", "--", self._remote, ref)
            safely = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
            git("merge", "--quiet", *safely, "FETCH_HEAD")
        else:
            git.fetch(self._remote, f"{ref}:{ref}")
