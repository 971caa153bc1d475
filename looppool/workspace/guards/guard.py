"""The guard of one folder, for one play.

Invariants:
- While a spawn is open, the ledger's versions of the files that it is watched for do not change.
  So a spawn that is made again after a crash, and the members of a `parallel` role, are all judged
  against the files as they first were.
- A breach is in the ledger before any file is moved, so judging twice gives the same answer.
"""

import functools
import hashlib
import os
import shlex
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from looppool.errors import Pause, WorkspaceError
from looppool.types.runs import RunInfo
from looppool.types.spawns import Host, SpawnRequest
from looppool.types.text import listed
from looppool.workspace.git import Checkout, Git, in_repository
from looppool.workspace.guards import breaches, git_state
from looppool.workspace.guards.breaches import FileChange
from looppool.workspace.guards.case import ignores_case
from looppool.workspace.guards.ledger import Delta, FileState, LanePath, Ledger, Watch
from looppool.workspace.guards.originals import Originals
from looppool.workspace.guards.restore import put_back, unused
from looppool.workspace.guards.scope import Rules, Scope
from looppool.workspace.guards.survey import Surveyor
from looppool.workspace.ignore import FrozenRules, IgnoreRules, freeze
from looppool.workspace.stamps import identify

_SWITCHED = (
    "the checkout went to another branch during that turn, and is now back. Stay on this branch, "
    "and do again whatever of your work is not here"
)


class Guard:
    """Holds the spawns of one play in one folder to their `writes`, `protect` and `append_only`.

    Call `watch` before a spawn and `judge` after it. What it knows is saved through the spawn's
    host, so that it outlives the runner.
    """

    _ignored: IgnoreRules
    """It is set by `prepare`."""

    def __init__(self, root: Path, run: RunInfo) -> None:
        # The ledger's name is stored, so it depends on neither the project's place nor the run's.
        way = os.fsencode(os.path.relpath(root, run.project / f".looppool/runs/{run.id}/plays/_"))
        self._ledger = Ledger(f"guards/{hashlib.sha256(way).hexdigest()[:8]}")
        self._root = root
        self._git = Git(root) if in_repository(root) else None
        self._known_links: set[str] = set()
        self._lock = threading.RLock()
        any_case = ignores_case(root)
        self._scope = functools.lru_cache(8)(
            lambda rules: Scope(rules, root, self._ignored, any_case)
        )
        self._surveyor = functools.lru_cache(8)(lambda scope: Surveyor(root, scope))

    def prepare(self, host: Host) -> None:
        """Fix the ignore rules as they are now, unless an earlier runner has fixed them."""
        with self._lock:
            if hasattr(self, "_ignored"):
                return
            self._ledger.catch_up(host)
            rules = IgnoreRules(self._ledger.frozen or self._freeze(host))
            has_new_output = rules.note_own_output(self._root)
            if has_new_output or not self._ledger.frozen:
                self._ledger.add(host, Delta(frozen=rules.frozen))
            self._ignored = rules

    def _freeze(self, host: Host) -> FrozenRules:
        with self._asking_git(host) as git:
            if git:
                frozen = freeze(self._root, Checkout.of(self._root))
                return replace(frozen, tracked=git.raw("ls-files", "-z"))
        return freeze(self._root, None)

    @contextmanager
    def _asking_git(self, host: Host) -> Iterator[Git | None]:
        """Guards hold without git. So if it fails, the user is told, and it is not asked again."""
        try:
            yield self._git
        except WorkspaceError as error:
            self._git = None
            host.warn(f"guards go on without git: {error}")

    def watch(self, request: SpawnRequest) -> None:
        """Note the files as they are before a spawn."""
        with self._lock:
            self.prepare(request.host)
            rules = Rules.of(request.config)
            scope = self._scope(rules)
            self._warn_of_links(scope, request.host)
            held = self._beside(request.lane)
            cut_off = self._ledger.watches.get(request.lane) if request.repeats else None
            if cut_off and cut_off.is_open:
                held.append(cut_off)
            delta = self._look(scope, [self._scope(watch.rules) for watch in held], request.host)
            head, branch = (held[-1].head, held[-1].branch) if held else self._head(request.host)
            delta.watches = [Watch(request.lane, request.number, rules, head, branch=branch)]
            self._ledger.add(request.host, delta)

    def judge(self, request: SpawnRequest) -> str | None:
        """Undo what a spawn was not to do, and say what that was."""
        with self._lock:
            self.prepare(request.host)
            watch = self._ledger.watches.get(request.lane)
            if watch is None or watch.spawn != request.number:
                return None  # its role got its guards only after it had run
            originals = Originals(self._root, self._git, self._ledger, request.host)
            changes = self._changes(self._scope(watch.rules))
            found = self._find(watch, changes, originals)
            undone = {path: changes[path] for path in map(os.fsdecode, found)}
            self._pause_if_switched(watch, undone, request)
            others = list(self._charged_beside(watch.lane, undone, originals)) if found else []
            judged = replace(
                watch,
                is_open=False,
                breaches=watch.breaches | found,
                is_shared=watch.is_shared or bool(others),
            )
            self._ledger.add(request.host, Delta(watches=[judged, *others]))
            if judged.breaches:
                return self._undo(judged, undone, originals, request)
            return _SWITCHED if watch.was_switched else None

    def _head(self, host: Host) -> tuple[str | None, str | None]:
        with self._asking_git(host) as git:
            if git:
                return git.commit_of("HEAD"), git.branch()
        return None, None

    def _pause_if_switched(
        self, watch: Watch, paths: Collection[str], request: SpawnRequest
    ) -> None:
        """Files that came with another branch are not put back, which would spoil that branch."""
        if not (paths and watch.head) or watch.branch is None:
            return
        switched: set[str] = set()
        with self._asking_git(request.host) as git:
            if git and (branch := git.branch()) != watch.branch:
                switched = git_state.switched_paths(git, watch.head).intersection(paths)
        if switched:
            self._ledger.add(request.host, Delta(watches=[replace(watch, was_switched=True)]))
            back = (
                f"git switch {shlex.quote(watch.branch)}"
                if watch.branch
                else f"git checkout {watch.head}"
            )
            raise Pause(
                f"the checkout went to {branch or 'another commit'} while {request.role} was at "
                f"work, which changed guarded files: {listed(sorted(switched))}. Nothing was put "
                f"back (run `{back}` and resume; or accept it: resume -p no:guards)"
            )

    def _beside(self, lane: LanePath) -> list[Watch]:
        """The open spawns of the other members of a `parallel` role."""
        return [
            watch
            for other, watch in self._ledger.watches.items()
            if watch.is_open and other != lane and other and lane and other[:-1] == lane[:-1]
        ]

    def _charged_beside(
        self, lane: LanePath, changes: dict[str, FileChange], originals: Originals
    ) -> Iterator[Watch]:
        """Charge the open spawns beside a lane, since any of them may have made the changes."""
        for other in self._beside(lane):
            if found := self._find(other, changes, originals):
                yield replace(other, breaches=other.breaches | found, is_shared=True)

    def _warn_of_links(self, scope: Scope, host: Host) -> None:
        if links := set(scope.links()) - self._known_links:
            self._known_links |= links
            host.warn(
                f"guards do not look behind the symbolic link {listed(sorted(links))} "
                "(name the real path too)"
            )

    def _look(self, scope: Scope, held: list[Scope], host: Host) -> Delta:
        """Find the files' new versions, except in the `held` scopes of spawns that are open."""
        looked_ns = time.time_ns()
        originals = Originals(self._root, self._git, self._ledger, host)
        needs_all = scope.is_wide and not self._ledger.files
        with originals.asking_ahead(self._ignored.tracked if needs_all else ()):
            doubtful, gone = self._surveyor(scope).survey(self._ledger.stamps)
        for other in held:
            doubtful = {path: status for path, status in doubtful.items() if not other.covers(path)}
            gone = [path for path in gone if not other.covers(path)]
        versions = originals.keep(doubtful, looked_ns)
        return Delta(
            paths=os.fsencode("\0".join([*versions, *gone])),
            versions=[*versions.values(), *[None] * len(gone)],
            copies=originals.copies,
        )

    def _changes(self, scope: Scope) -> dict[str, FileChange]:
        doubtful, gone = self._surveyor(scope).survey(self._ledger.stamps)
        files, algorithm = self._ledger.files, self._ignored.frozen.algorithm
        changes = {path: FileChange(files[path], None) for path in gone}
        for path, status in doubtful.items():
            blob, _ = identify(self._root / path, status, algorithm, max_bytes=0)
            now = FileState(status.mode, blob, None)
            if not now.is_like(files.get(path)):
                changes[path] = FileChange(files.get(path), now)
        return changes

    def _find(
        self, watch: Watch, changes: dict[str, FileChange], originals: Originals
    ) -> dict[bytes, str]:
        return breaches.find(self._root, self._scope(watch.rules), changes, originals)

    def _undo(
        self,
        watch: Watch,
        changes: dict[str, FileChange],
        originals: Originals,
        request: SpawnRequest,
    ) -> str:
        refused = request.host.folder / "refused"
        earlier = {path: change.before for path, change in changes.items()}
        lost = put_back(self._root, earlier, originals, unused(refused / f"{watch.spawn:05}"))
        who = "it, or a role beside it," if watch.is_shared else "it"
        what = breaches.explain(watch.breaches, watch.rules)
        if lost:
            raise WorkspaceError(
                f"{request.role} {what}, and {listed(lost)} could not be put back "
                "(restore that yourself and resume, or accept it: resume -p no:guards)"
            )
        told = f"{who} {what}. That has been undone; any other changes were kept"
        with self._asking_git(request.host) as git:
            if git and watch.head:
                told += _undo_in_git(git, watch, watch.head, changes, request)
        if refused.exists():
            told += f". The refused versions are in {os.path.relpath(refused, self._root)}"
        return told


def _undo_in_git(
    git: Git, watch: Watch, head: str, changes: dict[str, FileChange], request: SpawnRequest
) -> str:
    """Mend the index, so that the next commit is right. History is never rewritten.

    Returns what the agent is further to be told.
    """
    committed = git_state.committed_since(git, head) & set(map(os.fsdecode, watch.breaches))
    if committed:
        request.host.warn(
            f"{request.role} committed a change to {listed(sorted(committed))}, which it may not "
            "change. The files were put back, but the commit still holds it (see `git log`)"
        )
    git_state.unstage(
        git, head, {path: after.blob if after else None for path, (_, after) in changes.items()}
    )
    if not committed:
        return ""
    return f". A commit still holds the change to {listed(sorted(committed))}: commit its undoing"
