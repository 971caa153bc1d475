"""The files of a play that is being played: its snapshots, and `changes` for its templates."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from looppool.errors import WorkspaceError
from looppool.types.outcomes import ChangeSize, Spent
from looppool.types.records import Warned
from looppool.types.text import Diff, crowds_last, well_formed
from looppool.workspace.git import Checkout, in_repository
from looppool.workspace.stamps import CLOCK_LAG_NS

if TYPE_CHECKING:
    from looppool.runner.play import Play
    from looppool.workspace.changes import Change, SnapshotReader
    from looppool.workspace.snapshot import Snapshots
    from looppool.workspace.versions import Versions

_REPORT_FLAGS = ("html", "junitxml")
_FIELDS = ("known", "files", "diff")


class ChangesSoFar(NamedTuple):
    reader: "SnapshotReader"
    snapshot: str
    files: "dict[str, Change]"


class PlayFiles:
    """Trouble with git fails no play. It is journaled as a warning, and tried again each time."""

    def __init__(self, play: "Play", cwd: Path | None) -> None:
        """`cwd` is None while the play has no folder to work in."""
        self._play = play
        self._cwd = cwd if cwd and in_repository(cwd) else None
        self._snapshots: Snapshots | None = None
        self._has_warned = False
        self.keeps_text = "changes" in play.run.config.plugins.loaded

    def snapshot(self) -> str | None:
        """The id of the files as they are now. It is None outside git, and if git fails."""
        if not self._cwd:
            return None
        with self._play.lock:
            try:
                if self._snapshots:
                    return self._snapshots.take()
                self._snapshots = self._open(self._cwd)
                return self._snapshots.latest
            except (WorkspaceError, OSError) as error:
                self._snapshots = None  # it may have noted files that it did not get to store
                self._warn(error)
                return None

    @property
    def latest(self) -> str | None:
        """The id of the last snapshot that was taken, unless that failed."""
        snapshots = self._snapshots
        return snapshots.latest if snapshots else None

    def changes(self) -> ChangesSoFar | None:
        """What the play had changed by its latest snapshot, if that is known."""
        with self._play.lock:
            if not self._snapshots:
                self.snapshot()
            if (snapshots := self._snapshots) and not snapshots.baseline.is_late:
                reader = snapshots.reader()
                try:
                    (files,) = reader.steps([snapshots.latest])
                    return ChangesSoFar(reader, snapshots.latest, files)
                except WorkspaceError as error:
                    self._warn(error)
        return None

    def reader(self) -> "SnapshotReader | None":
        """A reader of the play's snapshots, if they go back to its start."""
        snapshots = self._snapshots
        return snapshots.reader() if snapshots and not snapshots.baseline.is_late else None

    def versions(self, start: str | None = None, now: str | None = None) -> "Versions":
        """The files at two moments: by default, the play's start and the present."""
        from looppool.workspace.versions import Versions

        play, now = self._play, now or self.snapshot()
        if not (now and play.git and (reader := self.reader())):
            raise WorkspaceError(f"the files of {play.id} have no snapshots (see its warnings)")
        return Versions(
            reader, start or reader.start, now, play.git, "" if play.copy else play.prefix
        )

    def size(self) -> ChangeSize | None:
        """The size of the play's change, if it is known."""
        now = self.snapshot() or self.latest
        if not (now and (reader := self.reader())):
            return None
        try:
            return reader.store.git.size(reader.start, now) if now != reader.start else ChangeSize()
        except WorkspaceError as error:
            self._warn(error)
            return None

    def changed_files(self) -> list[str]:
        changes = self.changes() if self.snapshot() else None
        if not changes:
            raise WorkspaceError(f"the changes of {self._play.id} are not known (see its warnings)")
        return list(changes.files)

    def have_changed(
        self, before: str | None, after: str | None, cwd: Path, began_ns: int, for_stall: bool
    ) -> bool:
        """Whether a spawn changed a file. Where snapshots cannot tell, the files' times decide.

        That is outside git, and in a folder that a plugin chose. For `budget.stall` it is also in
        the rest of the repository, since work outside of a subfolder is progress too.
        """
        if before and after:
            is_covered = cwd == self._cwd and (not for_stall or (cwd / ".git").exists())
            if before != after or is_covered:
                return before != after
        from looppool.workspace.file_watch import touched_since

        checkout = None
        try:
            checkout = Checkout.of(cwd) if in_repository(cwd) else None
        except WorkspaceError as error:
            self._warn(error)
        if checkout and for_stall:  # files are dated by a clock that lags by a tick
            return touched_since(checkout.top, checkout, began_ns - CLOCK_LAG_NS)
        return touched_since(cwd, checkout, began_ns)

    def move_start(self) -> None:
        """Count the play's changes from now on, since the folder holds only others' work."""
        if self.snapshot() and self._snapshots:
            self._snapshots.move_start()

    def freeze(self) -> None:
        """Take no more snapshots, since the folder is about to be removed."""
        if not self._snapshots:
            self.snapshot()
        self._cwd = None

    def close(self) -> None:
        if self._snapshots:
            self._snapshots.close()
        self._cwd = self._snapshots = None

    def _open(self, cwd: Path) -> "Snapshots":
        from looppool.workspace.snapshot import Snapshots

        play, run = self._play, self._play.run
        reports = filter(None, map(run.info.options.flags.get, _REPORT_FLAGS))
        return Snapshots(
            cwd,
            play.info.folder,
            run.store.layout.scratch(play.id),
            whole_checkout=cwd != run.info.project,
            keeps_text=self.keeps_text,
            is_late=play.state.spent != Spent(),
            reports=[run.info.project / Path(file).expanduser() for file in reports],
            mask=run.masker.text,
            held_fds=run.store.held_fds,
        )

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            blind = "prompts, reports and budget.stall may not see what changes"
            self._play.write(Warned(text=f"no snapshot could be taken, so {blind}: {error}"))


class Changes(Mapping[str, Any]):
    """`changes` in templates. Nothing is worked out until it is used."""

    def __init__(self, files: PlayFiles) -> None:
        self._files = files

    @cached_property
    def _seen(self) -> ChangesSoFar | None:
        return self._files.changes()

    @property
    def known(self) -> bool:
        return self._seen is not None

    @cached_property
    def files(self) -> list[str]:
        return crowds_last([well_formed(path) for path in self._seen.files]) if self._seen else []

    @cached_property
    def diff(self) -> Diff:
        if not (self._seen and self._seen.files and self._files.keeps_text):
            return Diff()
        reader, now, changes = self._seen
        return Diff(reader.patch(now, changes))

    def __getitem__(self, key: str) -> Any:
        if key not in _FIELDS:
            raise KeyError(key)
        return getattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(_FIELDS)

    def __len__(self) -> int:
        return len(_FIELDS)

    def __bool__(self) -> bool:
        return bool(self.files)

    def __str__(self) -> str:
        return self.diff
