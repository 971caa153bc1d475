"""What a play's journal says of its tries: the files that were kept, and their number."""

from msgspec import Struct
from msgspec.structs import replace

from looppool.rules.evidence import Evidence
from looppool.rules.metric import beats
from looppool.types.playbook import FilesAction, MetricKeys
from looppool.types.records import Settled, SpawnFinished
from looppool.types.tries import Measurement, Try


class Tries(Struct, frozen=True, kw_only=True):
    due: FilesAction | None = None
    """What a route has asked for, until that is done."""
    tree: str | None = None
    """The kept files, in the play's object store. None means those of the start."""
    evidence: Evidence = Evidence()
    """What was proved when they were kept."""
    past: tuple[Try, ...] = ()
    misses: int = 0
    """The tries in a row that were reverted."""
    last_spawn: int = 0
    """The number of the last spawn before the present try."""
    last_reply: object = None
    """The last entry of the history before the present try."""
    measured: SpawnFinished | None = None
    """The `metric` role's spawn, if no agent has changed the files since."""
    standing: Measurement | None = None
    """Its `best` and `start` are the numbers of the kept files, and of the start."""
    was_measured: bool = False
    """True once the command itself has been run, and no plugin has answered for it."""
    final: Measurement | None = None
    """The measurement of the completed play's files against those of its start."""
    has_moved: bool = False
    """True while the kept files are a merge that was handed back, and may hold conflicts."""

    @property
    def is_keeping_a_merge(self) -> bool:
        """True from a hand-back until its files are kept, which is no try of the play's."""
        return self.has_moved and not self.tree

    @property
    def rival(self) -> str | None:
        """The files that a try must beat. None means those of the start."""
        return None if self.has_moved else self.tree

    @property
    def is_refuted(self) -> bool:
        """True if tries were kept for their numbers, and the last measurement shows no gain."""
        final = self.final
        if not final or all(gain.value is None for gain in self.gains):
            return False
        if final.value is None or final.start is None:
            return True
        return not beats(MetricKeys(better=final.better), final.value, final.start)

    @property
    def gains(self) -> list[Try]:
        return [each for each in self.past if each.kept and each.files]

    @property
    def value(self) -> float | None:
        """The number of the files as they are now, if they have been measured."""
        measurement = self.measured and self.measured.result.metric
        return measurement.value if measurement else None

    def after_spawn(self, finished: SpawnFinished) -> "Tries":
        if measurement := finished.result.metric:
            was_measured = self.was_measured or bool(measurement.runs)
            return replace(self, measured=finished, standing=measurement, was_measured=was_measured)
        may_write = finished.kind in ("agent", "playbook")
        if self.measured and may_write and finished.snapshot != self.measured.snapshot:
            return replace(self, measured=None)
        return self

    def settled(self, record: Settled, evidence: Evidence, last_reply: object) -> "Tries":
        """End the present try, whose files have been kept or reverted."""
        tries = replace(
            self,
            due=None,
            measured=None,
            standing=record.standing,
            last_spawn=record.spawn,
            last_reply=last_reply,
        )
        if attempt := record.attempt:
            misses = 0 if attempt.kept else self.misses + 1
            tries = replace(tries, past=(*self.past, attempt), misses=misses)
        if record.action == "keep":
            has_moved = self.is_keeping_a_merge
            return replace(tries, tree=record.tree, evidence=evidence, has_moved=has_moved)
        return tries

    def after_move(self) -> "Tries":
        """Others' work has been merged in, which no revert may take out and no number has seen."""
        tries = replace(self, tree=None, measured=None, standing=None, misses=0)
        return replace(tries, due="keep", has_moved=True) if self.tree else tries
