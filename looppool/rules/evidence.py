"""What a lane's journal says of its proof."""

from msgspec import Struct
from msgspec.structs import replace

from looppool.types.proof import Findings, Objection
from looppool.types.records import Graded, SpawnFinished

_CHANGED_SINCE = "The files were changed after the proof."


class Evidence(Struct, frozen=True, kw_only=True):
    start: str | None = None
    """The snapshot that the lane proves against. None is the play's start."""
    entry: int = 0
    """The number of the `playbook` role's spawn that the lane belongs to, or 0 for the play."""
    latest: SpawnFinished | None = None
    """The last spawn of a proof role, in this lane or in one inside it."""
    source: "Evidence | None" = None
    """The evidence of the inner playbook that `latest` comes from, if it does."""
    objected: frozenset[tuple[str, str]] = frozenset()
    """The subject and the problem of each objection that has been raised."""
    approved: frozenset[tuple[str, str, str]] = frozenset()
    """The subject, the problem and the version of each objection that a person has set aside."""
    graded: Graded | None = None
    commit: str | None = None
    """The commit that holds the files that were graded."""

    @property
    def findings(self) -> Findings | None:
        return self.latest.result.proof if self.latest else None

    def was_raised(self, objection: Objection) -> bool:
        return (objection.subject, objection.problem) in self.objected

    def is_approved(self, objection: Objection) -> bool:
        return _approval(objection) in self.approved

    def after_spawn(self, finished: SpawnFinished) -> "Evidence":
        if not (findings := finished.result.proof):
            return self
        return replace(
            self.approving(findings.approved),
            latest=finished,
            source=None,
            objected=self.objected.union((o.subject, o.problem) for o in findings.objections),
        )

    def approving(self, objections: tuple[Objection, ...]) -> "Evidence":
        return replace(self, approved=self.approved.union(map(_approval, objections)))

    def after_lane(self, inner: "Evidence", *, is_member: bool) -> "Evidence":
        """Take over the latest proof of a lane that has ended."""
        if is_member:  # it began with this lane's evidence, and only the proof role adds to that
            return max(self, inner, key=lambda each: each.latest.spawn if each.latest else 0)
        if not inner.latest:
            return self
        return replace(self, latest=inner.latest, source=inner.source or inner)

    def after_revert(self, kept: "Evidence") -> "Evidence":
        """Go back to what was proved of the kept files. Only a person's approvals outlast that."""
        return replace(kept, objected=frozenset(), approved=self.approved, graded=None, commit=None)

    def after_commit(self, commit: str) -> "Evidence":
        """A later commit of a play that is graded holds somebody's edits, which no proof saw."""
        if self.graded and self.commit not in (None, commit):
            return self.outdated()
        return replace(self, commit=commit) if self.graded else self

    def outdated(self) -> "Evidence":
        """Take the grade away, since the files have changed after it was given."""
        if not self.graded or self.graded.proof.grade == "unproved":
            return self
        findings = Findings(grade="unproved", notes=(_CHANGED_SINCE,))
        return replace(self, graded=replace(self.graded, proof=findings))


def _approval(objection: Objection) -> tuple[str, str, str]:
    return objection.subject, objection.problem, objection.version
