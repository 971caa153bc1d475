"""The user's checkout, from which a run is sent and to which its work comes back."""

import re
import sys

import looppool
from looppool_temporal import checkpoints
from looppool_temporal.attempt import PARCEL
from looppool_temporal.checkpoints import Checkpoint
from looppool_temporal.git import Git, GitError
from looppool_temporal.workflow import Errand

_SUBMODULE_MODE = "160000"


def warn(text: str) -> None:
    print(f"warning: {' '.join(text.split())}", file=sys.stderr)


class Checkout:
    def __init__(self, run: looppool.RunInfo) -> None:
        """Raises `UsageError` unless workers will find the run's commit."""
        self._run, self._git, flags = run, Git(run.project), run.options.flags
        self._remote: str = flags["temporal_remote"]
        self._journal_remote: str = flags["temporal_journal_remote"] or self._remote
        self._seen: dict[str, str] = {}
        if not run.base_commit:
            raise looppool.UsageError(
                f"workers get the project by git, and {run.project} has no commit (commit and push)"
            )
        self._prefix = self._git("rev-parse", "--show-prefix")
        self._top = Git(run.project / self._git("rev-parse", "--show-cdup"))
        self._urls = self._url(self._remote), self._url(self._journal_remote)
        entries = (entry.partition("\t") for entry in self._top("ls-files", "-zs").split("\0"))
        self._submodules = tuple(
            path
            for facts, _, path in entries
            if facts.startswith(_SUBMODULE_MODE) and (self._top.cwd / path / ".git").exists()
        )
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
        if ":" not in url.partition("/")[0]:
            return str((self._top.cwd / url).resolve())
        return re.sub(r"^(https?://)[^/]*@", r"\1", url)

    def _require_pushed(self, commit: str) -> None:
        git, into = self._git, self._run.merges_into
        git("fetch", "--quiet", "--", self._remote)
        listed = git("ls-remote", "--heads", "--", self._remote).splitlines()
        tips = {ref.removeprefix("refs/heads/"): tip for tip, ref in map(str.split, listed)}
        holders = (
            tip
            for branch, tip in tips.items()
            if (branch == into if into else not branch.startswith("looppool/"))
        )
        if not any(git.holds(tip, commit) for tip in holders):
            where = f"{self._remote}/{into}" if into else self._remote
            raise looppool.UsageError(
                f"commit {commit[:10]} is not on {where}, where workers would look (push it first)"
            )
        for branch, is_carrier in self._branches().items():
            if branch in tips and not (is_carrier or git.holds(tips[branch], f"heads/{branch}")):
                raise looppool.UsageError(
                    f"{branch} has commits that workers cannot see "
                    f"(run `git push {self._remote} {branch}`)"
                )
        if not self._run.earlier and git("status", "--porcelain"):
            warn("workers start from the last commit, and will not see your uncommitted changes")

    def _branches(self) -> dict[str, bool]:
        """The run's local branches, each with True if it is at a commit that only carried work."""
        run, fields = self._run, "--format=%(refname:lstrip=2) %(subject)"
        rows = self._git("for-each-ref", fields, f"refs/heads/looppool/{run.id}").splitlines()
        return {
            branch: any(checkpoints.only_carries(subject, play_id) for play_id in run.plays)
            for branch, _, subject in (row.partition(" ") for row in rows)
        }

    def errand(self, play_id: str, ticket: int) -> Errand:
        run = self._run
        remote, journal_remote = self._urls
        return Errand(
            run=run.id,
            play=play_id,
            ticket=ticket,
            remote=remote,
            journal_remote=journal_remote,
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
            commit = git.commit_files({PARCEL: parcel}, f"The playbook of run {self._run.id}")
            git.push(remote, *(f"{commit}:{ref}" for ref in missing))

    def collect(self, errands: list[Errand], handover: looppool.Handover) -> dict[str, Checkpoint]:
        """Store the journals that have grown, and return each play's latest checkpoint."""
        latest = checkpoints.fetch_all(self._git, self._journal_remote, self._run.id)
        found = {}
        for errand in errands:
            commit, found[errand.play] = latest.get(errand.journal_ref, ("", Checkpoint()))
            if commit != self._seen.get(errand.play, ""):
                if files := self._git.files(commit):
                    handover.receive(errand.play, files)
                self._seen[errand.play] = commit
        return found

    def bring_home(self) -> None:
        """Fetch the plays' branches, and fast-forward the run's branch if no work would be lost."""
        git, run = self._git, self._run
        git.forget(f"refs/looppool/{run.id}/")
        branches = f"refs/heads/looppool/{run.id}/*"
        try:
            if carriers := [branch for branch, is_one in self._branches().items() if is_one]:
                git("branch", "--quiet", "-D", *carriers)  # the play has since replaced or kept it
            git.fetch(self._remote, f"{branches}:{branches}")
            if run.merges_into:
                self._follow(run.merges_into)
        except GitError as error:
            warn(f"the work is on {self._remote}, and not all of it could be brought here: {error}")

    def _follow(self, branch: str) -> None:
        git, ref = self._git, f"refs/heads/{branch}"
        if git.ask("symbolic-ref", "-q", "HEAD") != ref:
            return git.fetch(self._remote, f"{ref}:{ref}")
        git("fetch", "--quiet", "--", self._remote, ref)
        safely = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
        git("merge", "--quiet", *safely, "FETCH_HEAD")
        return None
