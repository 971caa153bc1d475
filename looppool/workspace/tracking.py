"""One play's changes, from look to look.

Invariant: the workspace, as last seen, is the commit that the play began on, under `_known`. That
holds whatever an agent commits or checks out, and a resume builds it again from the log.
"""

import threading
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import PurePosixPath

from msgspec.structs import replace

from looppool import SpawnRequest
from looppool.errors import WorkspaceError
from looppool.types.limits import MIB
from looppool.workspace import changes as log
from looppool.workspace import versions
from looppool.workspace.changes import Began, Change, Changed, Entry, Log, Moment, Version
from looppool.workspace.git import Git
from looppool.workspace.looking import Lookout, locate
from looppool.workspace.versions import Found

_TEXTS_A_LOOK = 1000
_CHARS_A_PLAY = 64 * MIB
_TOO_MUCH = "one of too many changes"


class Tracker:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._lock = threading.Lock()  # the members of a `parallel` role
        self._workspace: _Workspace | None = None
        self._is_off = False

    def note(self, request: SpawnRequest, moment: Moment) -> None:
        """Note what has changed since the last look. Trouble with git fails no play."""
        with self._lock:
            if self._is_off or (self._workspace and moment == "before"):
                return
            try:
                entries = list(self._look(request, moment))
            except WorkspaceError as error:
                self._is_off = True
                entries = [log.Lost(self._mask(str(error)))]
                if self._workspace:
                    request.host.warn(f"changes are no longer noted for reports: {error}")
            if entries:
                request.host.save(log.NAME, log.encode(entries), append=True)

    def _look(self, request: SpawnRequest, moment: Moment) -> Iterator[Entry]:
        if self._workspace is None:
            if not (place := locate(request.cwd)):
                raise WorkspaceError("git ignores the project's folder")
            root, prefix, algorithm = place
            earlier = Log.parse(request.host.load(log.NAME) or b"")
            prefix = earlier.began.prefix if earlier.began else prefix
            self._workspace = _Workspace(Git(root / prefix), prefix, algorithm, earlier, self._mask)
            if earlier.changes and earlier.changes[-1].spawn == request.number:
                moment = "after"  # the runner died when this spawn was noted, and not yet judged
        yield from self._workspace.look(request.number, moment)


class _Workspace:
    def __init__(
        self, git: Git, prefix: str, algorithm: str, earlier: Log, mask: Callable[[str], str]
    ) -> None:
        self._git, self._prefix, self._algorithm, self._mask = git, prefix, algorithm, mask
        self._began = began = earlier.began
        self._known = dict(began.files) if began else {}
        for changed in earlier.changes:
            self._known |= {path: change.after for path, change in changed.files.items()}
        self._lookout = Lookout(git, prefix, began.commit if began else None, set(self._known))
        self._kept = set(earlier.texts)
        self._chars_left = _CHARS_A_PLAY - sum(map(len, earlier.texts.values()))
        self._texts: list[Entry] = []

    def look(self, spawn: int, moment: Moment) -> list[Entry]:
        entry = self._compare(self._began, spawn, moment) if self._began else self._begin()
        texts, self._texts = self._texts, []
        return [*texts, entry] if entry else []

    def _begin(self) -> Began:
        self._known = self._on_disk(self._lookout.look(is_first=True))
        ignored = sorted(self._lookout.ignored)
        self._began = Began(self._lookout.commit, self._prefix, dict(self._known), ignored)
        return self._began

    def _compare(self, began: Began, spawn: int, moment: Moment) -> Changed | None:
        if not (paths := self._lookout.look()):
            return None
        hidden = set(began.ignored)
        now = self._on_disk({path for path in paths if not _is_under(path, hidden)})
        self._learn(began.commit, now.keys() - self._known.keys())
        changes = {path: Change(self._known[path], version) for path, version in now.items()}
        changes = {path: change for path, change in changes.items() if change.is_real}
        self._known |= {path: change.after for path, change in changes.items()}
        return Changed(spawn, moment, changes) if changes else None

    def _on_disk(self, paths: set[str]) -> dict[str, Version | None]:
        files: dict[str, Version | None] = {}
        for count, path in enumerate(sorted(path for path in paths if "__pycache__/" not in path)):
            found = versions.on_disk(self._git.cwd, path, self._algorithm)
            files[path] = found and self._keep(found, has_room=count < _TEXTS_A_LOOK)
        return files

    def _learn(self, commit: str | None, paths: set[str]) -> None:
        """Look up, in the first commit, files that change for the first time."""
        listed = versions.listing(self._git, commit, paths) if commit and paths else {}
        for path, version in islice(listed.items(), _TEXTS_A_LOOK, None):
            listed[path] = replace(version, withheld=_TOO_MUCH)
        self._known |= dict.fromkeys(paths)
        for path, found in versions.from_git(self._git, listed):
            self._known[path] = self._keep(found, has_room=True)

    def _keep(self, found: Found, *, has_room: bool) -> Version:
        version, text = found
        if text is None or version.id in self._kept:
            return version
        if not has_room or len(text) > self._chars_left:
            return replace(version, withheld=_TOO_MUCH)
        self._kept.add(version.id)
        self._chars_left -= len(text)
        self._texts.append(log.Text(version.id, self._mask(text)))
        return version


def _is_under(path: str, ignored: set[str]) -> bool:
    """What git ignored at first stays out of reports, whatever becomes of `.gitignore`."""
    return path in ignored or any(f"{parent}/" in ignored for parent in PurePosixPath(path).parents)
