"""A claim that work is done, as plugins get it: `types.proof.Claim` documents its members."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from looppool.errors import UsageError, WorkspaceError
from looppool.runner.commands import CommandFailed, Commands
from looppool.runner.lane import Lane
from looppool.runner.observed_run import observe
from looppool.runner.request import repeated_request
from looppool.runner.snapshot_copy import SnapshotCopy
from looppool.types.events import Status
from looppool.types.outcomes import Outcome
from looppool.types.playbook import SHELL, ProofKeys, Role
from looppool.types.proof import TestRun
from looppool.types.spawns import SpawnRequest
from looppool.types.text import listed
from looppool.workspace.clean_copy import DEPENDENCY_FILE, CleanCopy
from looppool.workspace.file_contents import File, Files, copy_files
from looppool.workspace.versions import Versions

_LOGS = (".log", ".out")


class Interrupted(Exception):
    """The run was interrupted during a run of the tests."""


class _NoCopy(Exception):
    """`setup` failed in a clean copy. That is no result of the tests, and is not remembered."""


class BaseClaim(ExitStack):
    """What a play's claim and a trial share. Leaving the block gives the clean copy back."""

    first_result: TestRun | None = None

    def __init__(self, lane: Lane, role: Role, request: SpawnRequest, keys: ProofKeys) -> None:
        super().__init__()
        self._lane, self._role, self._request, self.keys = lane, role, request, keys
        self._script = lane.templates.command(role.run or "", lane.names(role))
        self.command = self._script.display.strip()

    def _key(self, tree: str, files: Files, *more: object) -> object:
        """All that a result depends on. Those of `more` that are false are left out."""
        commands, role = Commands(self._lane), self._role
        laid = [
            (os.fsencode(path), file and (file.mode, hashlib.sha256(file.content).digest()))
            for path, file in sorted(files.items())
        ]
        settings = (role.env, role.timeout, self.keys.report, commands.patterns())
        # A `pass_env` is put in a list, so that an empty one is not left out as if it were unset.
        pass_env = None if role.pass_env is None else [role.pass_env]
        optional = [part for part in (*more, self._lane.sandbox(role), pass_env) if part]
        return tree, laid, self.command, settings, commands.text("setup"), optional

    def _run_in(
        self,
        copy: CleanCopy | None,
        timeout_seconds: float | None = None,
        *,
        is_mixed: bool = False,
        is_secret: bool = False,
    ) -> TestRun:
        """Run the command in a copy, or else in the play's folder, as plugins have changed it."""
        lane, play, given = self._lane, self._lane.play, self._request
        request, host = repeated_request(lane, self._role, given, copy, self._moved)
        host.purpose, host.keeps_transcript = "proof", not is_secret
        request.timeout = min(given.timeout, timeout_seconds or given.timeout)
        self._adapt(request)
        make = partial(host.run, [*SHELL, request.prompt], merge_stderr=True)
        try:
            result, run = observe(
                play, request, make, self.command, self.keys, is_clean=bool(copy), is_mixed=is_mixed
            )
        finally:
            host.end()
        if result.interrupted:
            raise Interrupted
        if is_secret:
            names = {name: replace(test, message="") for name, test in run.tests.items()}
            return replace(run, tests=names, output="")
        return replace(run, edits=tuple(copy.changed_tracked_files())) if copy else run

    def _moved(self, text: str) -> str:
        """Reword the command, or a variable's value, for a run in a clean copy."""
        return text

    def _adapt(self, request: SpawnRequest) -> None:
        """Make any last changes to the request for a run in a clean copy."""


class PlayClaim(BaseClaim):
    result: TestRun
    was_run = False
    """False if a plugin gave the role's result without starting a program."""

    def open(self, result: TestRun, first_result: TestRun | None, now: str | None) -> None:
        """`now` is the snapshot of the files as the role's own run left them."""
        self.result, self.first_result, self._now = result, first_result, now

    @cached_property
    def _known(self) -> Versions | None:
        play = self._lane.play
        if not (self._now and play.files.reader() and play.git):
            return None
        return play.files.versions(self._lane.state.evidence.start, self._now)

    @cached_property
    def obstacle(self) -> str | None:
        play = self._lane.play
        if not play.git:
            return "this is not a git repository"
        if not self._known:
            return "the play has no snapshot of its start"
        if not play.git.commit_of("HEAD"):
            return "the repository has no commit"
        if play.prefix and play.git.ask("check-ignore", "--", play.prefix):
            return "git ignores this folder"
        if lost := self._known.lost():
            return f"no copy was kept of {listed(lost)} from the start"
        try:
            play.run.clean_copies()
        except UsageError as error:
            return str(error)
        return None

    @cached_property
    def _versions(self) -> Versions:
        if self.obstacle or not self._known:
            raise WorkspaceError(f"the proof has no files, since {self.obstacle}")
        return self._known

    @cached_property
    def files(self) -> Sequence[str]:
        return [] if self.obstacle else self._relative(self._versions.at_start)

    @cached_property
    def changed(self) -> Sequence[str]:
        return [] if self.obstacle else self._relative(self._versions.changed)

    @cached_property
    def uncommitted(self) -> Sequence[str]:
        play = self._lane.play
        commit = None if play.copy or self.obstacle else play.run.manifest.base_commit
        return self._relative(self._versions.uncommitted(commit)) if commit else []

    @cached_property
    def ignored(self) -> Sequence[str]:
        return [] if self.obstacle else self._relative(self._ignored_work)

    @cached_property
    def _ignored_work(self) -> list[str]:
        """The files that agents wrote, and that no commit would hold."""
        written = {*self._copy.ignored.written(), *self._copy.edited_packages}
        return sorted(written.difference(self._versions.changed).union(self._versions.now_ignored))

    @cached_property
    def _copy(self) -> SnapshotCopy:
        has_new_dependencies = any(map(DEPENDENCY_FILE.search, self._versions.changed))
        return self.enter_context(SnapshotCopy(self._lane, has_new_dependencies))

    def before(self, path: str) -> bytes | None:
        file = None if self.obstacle else self._versions.before(self._from_top(path))
        return file.content if file else None

    def after(self, path: str) -> bytes | None:
        file = None if self.obstacle else self._versions.after(self._from_top(path))
        return file.content if file else None

    def run(
        self,
        files: Mapping[str, bytes | None] | None = None,
        *,
        at_start: bool = False,
        with_ignored: bool = False,
        again: bool = False,
        is_secret: bool = False,
        timeout_seconds: float | None = None,
    ) -> TestRun:
        versions, play = self._versions, self._lane.play
        wanted = {self._from_top(path): content for path, content in (files or {}).items()}
        at_start, mixed = self._simplest(at_start, wanted)
        tree = versions.start if at_start else versions.now
        laid = versions.corrections(tree) | mixed
        ignored = self._ignored_work if with_ignored else []
        stamps = [(os.fsencode(p), (self._copy.top / p).lstat().st_ctime_ns) for p in ignored]

        def work_out() -> TestRun:
            self._request.host.emit(Status(_doing(at_start, bool(mixed), with_ignored, again)))
            try:
                copy = self._copy.holding(versions, tree, laid)
            except CommandFailed as failure:
                if failure.ending.outcome is not Outcome.FAILED:
                    raise Interrupted from None
                if at_start and not mixed:
                    raise WorkspaceError(failure.ending.reason) from None
                raise _NoCopy(failure.ending.reason) from None
            if ignored:
                self._copy.spoil()
                copy_files(ignored, self._copy.top, copy.root)
            return self._run_in(copy, timeout_seconds, is_mixed=bool(mixed), is_secret=is_secret)

        # A copy of the checkout has the ignored files of one entry, so its results are that one's.
        entry = None if play.copy else self._lane.state.evidence.entry
        key = self._key(tree, laid, entry, stamps, again and "again", is_secret and "secret")
        try:
            return play.run.results.get(key, work_out)
        except _NoCopy as error:
            return TestRun(-1, output=str(error))

    def changed_meanwhile(self) -> list[str]:
        """The files that were changed after the role's own run, except for logs."""
        play = self._lane.play
        if self.obstacle or not (now := play.files.snapshot()) or now == self._now:
            return []
        since = self._versions.changed_until(now)
        return self._relative([path for path in since if not path.endswith(_LOGS)])

    def _simplest(self, at_start: bool, wanted: Mapping[str, bytes | None]) -> tuple[bool, Files]:
        """Say the same files in one way, so that their result is found again."""
        versions = self._versions
        old, new = versions.before, versions.after
        own, other = (old, new) if at_start else (new, old)
        files = {path: _file(content, other(path), own(path)) for path, content in wanted.items()}
        files = {path: file for path, file in files.items() if file != own(path)}
        if sorted(files) == versions.changed and all(f == other(p) for p, f in files.items()):
            # They are just the files of the other moment, or else nothing has changed at all.
            return (not at_start if files else True), {}
        return at_start, files

    def _moved(self, text: str) -> str:
        """A command that names the play's folder would test that one, and not the copy."""
        return self._copy.relocated(text)

    def _adapt(self, request: SpawnRequest) -> None:
        self._copy.lend_packages(request.env)

    def _from_top(self, path: str) -> str:
        whole = os.path.normpath(self._lane.play.prefix + path)
        if os.path.isabs(whole) or Path(whole).parts[:1] in ((), ("..",), (".git",)):
            raise ValueError(f"{path!r} is not the path of a file in the repository")
        return whole

    def _relative(self, paths: Sequence[str]) -> list[str]:
        prefix = self._lane.play.prefix
        return [os.path.relpath(path, prefix) for path in paths] if prefix else [*paths]


def _file(content: bytes | None, *versions: File | None) -> File | None:
    """A content gets the mode of the version that it is. Any other is executable if it has `#!`."""
    if content is None:
        return None
    known = [version for version in versions if version]
    mode = "100755" if content.startswith(b"#!") else "100644"
    return next((version for version in known if version.content == content), File(mode, content))


def _doing(at_start: bool, is_mixed: bool, with_ignored: bool, again: bool) -> str:
    if is_mixed:
        what = "the new tests on the old code" if at_start else "the old tests on the new code"
    else:
        what = "the files of the start" if at_start else "the files as a commit would hold them"
    if with_ignored:
        what += ", with the ignored files"
    if again:
        what += ", once more"
    return f"proof: {what}"
