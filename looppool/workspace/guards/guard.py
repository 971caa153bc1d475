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
import threading
import time
from pathlib import Path

from msgspec.structs import replace

from looppool import Host, RunInfo, SpawnRequest
from looppool.errors import WorkspaceError
from looppool.workspace.guards import breaches
from looppool.workspace.guards.breaches import Change, names
from looppool.workspace.guards.git_state import Checkout
from looppool.workspace.guards.ledger import Delta, Lane, Ledger, Watch
from looppool.workspace.guards.originals import Originals, put_back, unused
from looppool.workspace.guards.scope import Rules, Scope
from looppool.workspace.guards.survey import Surveyor
from looppool.workspace.ignore import Ignored, freeze
from looppool.workspace.stamps import Version, identify


class Guard:
    _ignored: Ignored

    def __init__(self, root: Path, run: RunInfo) -> None:
        # The ledger's name is stored, so it depends on neither the project's place nor the run's.
        way = os.fsencode(os.path.relpath(root, run.project / f".looppool/runs/{run.id}/plays/_"))
        self._ledger = Ledger(f"guards/{hashlib.sha256(way).hexdigest()[:8]}")
        self._root = root
        self._checkout = Checkout(root)
        self._known_links: set[str] = set()
        self._lock = threading.RLock()
        self._scope = functools.lru_cache(8)(lambda rules: Scope(rules, root, self._ignored))
        self._surveyor = functools.lru_cache(8)(lambda scope: Surveyor(root, scope))

    def prepare(self, host: Host) -> None:
        """Take up what an earlier runner left, or else fix the ignore rules."""
        with self._lock:
            self._ledger.catch_up(host)
            if self._ledger.frozen is None:
                self._ignored = freeze(self._root, self._checkout)
                self._ledger.add(host, Delta(frozen=self._ignored.frozen))
            elif not hasattr(self, "_ignored"):
                self._ignored = Ignored(self._ledger.frozen)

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
            head = held[-1].head if held else self._checkout.head()
            delta.watches = [Watch(request.lane, request.number, rules, head)]
            self._ledger.add(request.host, delta)

    def judge(self, request: SpawnRequest) -> str | None:
        """Undo what a spawn was not to do, and say what that was."""
        with self._lock:
            self.prepare(request.host)
            watch = self._ledger.watches.get(request.lane)
            if watch is None or watch.spawn != request.number:
                return None  # its role got its guards only after it had run
            originals = Originals(self._root, self._ledger, request.host)
            changes = self._changes(self._scope(watch.rules))
            found = self._find(watch, changes, originals)
            undone = {path: changes[path] for path in map(os.fsdecode, found)}
            watches = [replace(watch, is_open=False, breaches=watch.breaches | found)]
            for other in self._beside(watch.lane) if found else ():  # it may have been any of them
                shared = self._find(other, undone, originals)
                watches.append(replace(other, breaches=other.breaches | shared))
            self._ledger.add(request.host, Delta(watches=watches))
            return (
                self._undo(watches[0], undone, originals, request) if watches[0].breaches else None
            )

    def _beside(self, lane: Lane) -> list[Watch]:
        """The open spawns of the other members of a `parallel` role."""
        return [
            watch
            for other, watch in self._ledger.watches.items()
            if watch.is_open and other != lane and other and lane and other[:-1] == lane[:-1]
        ]

    def _warn_of_links(self, scope: Scope, host: Host) -> None:
        if links := set(scope.links()) - self._known_links:
            self._known_links |= links
            host.warn(
                f"guards do not look behind the symbolic link {names(sorted(links))} "
                "(name the real path too)"
            )

    def _look(self, scope: Scope, held: list[Scope], host: Host) -> Delta:
        looked_ns = time.time_ns()
        doubtful, gone = self._surveyor(scope).survey(self._ledger.stamps)
        for other in held:
            doubtful = {path: status for path, status in doubtful.items() if not other.covers(path)}
            gone = [path for path in gone if not other.covers(path)]
        originals = Originals(self._root, self._ledger, host)
        versions = originals.keep(doubtful, looked_ns)
        return Delta(
            paths=os.fsencode("\0".join([*versions, *gone])),
            versions=[*versions.values(), *[None] * len(gone)],
            copies=originals.copies,
        )

    def _changes(self, scope: Scope) -> dict[str, Change]:
        doubtful, gone = self._surveyor(scope).survey(self._ledger.stamps)
        files, algorithm = self._ledger.files, self._ignored.frozen.algorithm
        changes = {path: Change(files[path], None) for path in gone}
        for path, status in doubtful.items():
            now = Version(
                status.st_mode, identify(self._root / path, status, algorithm, 0)[0], None
            )
            if not now.is_like(files.get(path)):
                changes[path] = Change(files.get(path), now)
        return changes

    def _find(
        self, watch: Watch, changes: dict[str, Change], originals: Originals
    ) -> dict[bytes, str]:
        return breaches.find(self._root, self._scope(watch.rules), changes, originals)

    def _undo(
        self, watch: Watch, changes: dict[str, Change], originals: Originals, request: SpawnRequest
    ) -> str:
        refused = request.host.folder / "refused"
        earlier = {path: change.before for path, change in changes.items()}
        lost = put_back(self._root, earlier, originals, unused(refused / f"{watch.spawn:05}"))
        who = "it, or a role beside it," if self._had_company(watch) else "it"
        what = breaches.explain(watch.breaches, watch.rules)
        if lost:
            raise WorkspaceError(
                f"{request.role} {what}, and {names(lost)} could not be put back "
                "(restore that yourself and resume, or accept it: resume -p no:guards)"
            )
        told = f"{who} {what}. That has been undone; any other changes were kept"
        if watch.head:
            told += self._undo_in_git(watch, watch.head, changes)
        if refused.exists():
            told += f". The refused versions are in {os.path.relpath(refused, self._root)}"
        return told

    def _had_company(self, watch: Watch) -> bool:
        others = (other for other in self._ledger.watches.values() if other.lane != watch.lane)
        return bool(watch.lane) and any(
            other.lane and other.breaches.keys() & watch.breaches.keys() for other in others
        )

    def _undo_in_git(self, watch: Watch, head: str, changes: dict[str, Change]) -> str:
        """History is never rewritten. The index is mended, so that the next commit is right."""
        blobs = {path: after.blob if after else None for path, (_, after) in changes.items()}
        self._checkout.unstage(head, blobs)
        committed = self._checkout.committed_since(head) & set(map(os.fsdecode, watch.breaches))
        if not committed:
            return ""
        return (
            f". A commit still holds the change to {names(sorted(committed))}: commit its undoing"
        )
