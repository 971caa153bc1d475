"""A stored play's changes, spawn by spawn, for the page and for recordings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from looppool.errors import WorkspaceError
from looppool.workspace import format_1
from looppool.workspace.changes import Baseline, Change, SnapshotReader, Version, combine
from looppool.workspace.format_1 import Began, Moment
from looppool.workspace.format_1 import Changed as Changed


@dataclass
class ChangeLog:
    began: Began | Baseline | None = None
    """None if the play had no spawn in a git repository."""
    changes: list[Changed] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    incoming: dict[str, Change] = field(default_factory=dict)
    """From the play's moved start back to its first one, which takes others' work out again."""
    lost: str | None = None
    """Why some changes are missing."""

    @classmethod
    def of_play(cls, folder: Path, snapshots: Sequence[tuple[int, str, str]]) -> "ChangeLog":
        """`snapshots` are those in the play's journal, each after its spawn and its moment."""
        log = cls()
        for line in format_1.read_lines(folder):
            match line:
                case Began():
                    log.began = line
                case Changed():
                    log.changes.append(line)
                case format_1.Text(id, text):
                    log.texts[id] = text
                case format_1.Lost(reason):
                    log.lost = reason
        try:
            if snapshots and (baseline := Baseline.read(folder)):
                log._add(folder, baseline, snapshots)
        except WorkspaceError as error:
            log.lost = str(error)
        return log

    def _add(
        self, folder: Path, baseline: Baseline, snapshots: Sequence[tuple[int, str, str]]
    ) -> None:
        with SnapshotReader.of_play(folder, baseline) as reader:
            trees = [baseline.start, *(snapshot for _, _, snapshot in snapshots)]
            self.incoming, *steps = reader.steps(trees)
        self.began, self.texts = self.began or baseline, reader.texts | self.texts
        if baseline.is_late:
            self.lost = "the play's first spawns had no snapshots"
        # The first step is from the play's start, and so repeats what format 1 has noted.
        undone = {
            path: Change(after, before) for path, (before, after) in net(self.changes).items()
        }
        steps[0] = combine([undone, steps[0]])
        for (spawn, moment, _), files in zip(snapshots, steps, strict=True):
            if files:
                self.changes.append(Changed(spawn, cast(Moment, moment), files))

    def whole(self) -> dict[str, Change]:
        """All that the play itself has changed."""
        return combine([self.incoming, net(self.changes)])

    def text(self, version: Version | None) -> str | None:
        """Empty for a file that is not there, and None where the text is not given."""
        if version is None:
            return ""
        return None if version.withheld else self.texts.get(version.id)


def net(changes: Iterable[Changed]) -> dict[str, Change]:
    """What the changes of several spawns come to."""
    return combine(changed.files for changed in changes)
