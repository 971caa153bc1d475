"""The gate before `complete`: a lane that has a proof role passes only on files that it proved."""

from msgspec.structs import replace

from looppool.rules.routes import to_proof
from looppool.runner.lane import Lane
from looppool.types.outcomes import Ending, Outcome
from looppool.types.proof import UNPROVED, Findings
from looppool.types.records import Graded

_INNER = "This proof is an inner playbook's, and judges only what was changed since that began."


def note_start(lane: Lane) -> None:
    """Note what a proof or a metric will need to know of the files before the first spawn."""
    if role := lane.prover:
        from looppool.runner import proof  # it is slow to load

        proof.note_start(lane, role)
    if lane.playbook.metric_role:
        from looppool.runner.snapshot_copy import note_ignored_files

        note_ignored_files(lane, saves=True)


def needs_proof(lane: Lane) -> bool:
    """Send a lane that has concluded to its proof role if need be, and else grade the play."""
    state, play = lane.state, lane.play
    assert state.conclusion, "the lane has concluded"
    is_completed = state.conclusion.outcome is Outcome.COMPLETED
    if not is_completed or state.is_member or state.evidence.graded:
        return False
    role, is_proved = lane.prover, _is_proved(lane)
    has_own_proof = is_proved and not state.evidence.source  # an inner playbook's does not count
    if role and not has_own_proof and lane.command(role):
        lane.write(to_proof(role, state.conclusion))
        return True
    if not lane.outer:
        size = None if play.copy else play.files.size()
        lane.write(Graded(proof=_findings(lane) if is_proved else UNPROVED, size=size))
    return False


def measure_outcome(lane: Lane, ending: Ending) -> Ending:
    """A play that has a metric is measured once more when it completes, unless interrupted."""
    tries, role = lane.state.tries, lane.playbook.metric_role
    if not (role and tries.was_measured and ending.outcome is Outcome.COMPLETED) or tries.final:
        return ending
    from looppool.runner.metric import measure_against_start  # it is slow to load

    return measure_against_start(lane, role) or ending


def _is_proved(lane: Lane) -> bool:
    """True if the last proof passed, and the files and the command are as it left them."""
    evidence, play = lane.state.evidence, lane.play
    latest, findings = evidence.latest, evidence.findings
    if not (latest and latest.result.ok and findings):
        return False
    may_have_new_command = latest.at < play.began and not evidence.source  # by `resume --set`
    if may_have_new_command and lane.prover and lane.command(lane.prover) != findings.command:
        return False
    if latest.snapshot and (now := play.files.snapshot()):
        return now == latest.snapshot
    if latest.spawn == play.state.spawns and latest.at >= play.began:
        return True  # there are no snapshots, but nothing has been spawned since
    from looppool.workspace.file_watch import touched_since
    from looppool.workspace.stamps import CLOCK_LAG_NS

    return not touched_since(play.cwd, None, int(latest.at * 1e9) - CLOCK_LAG_NS)


def _findings(lane: Lane) -> Findings:
    evidence, reader = lane.state.evidence, lane.play.files.reader()
    findings = evidence.findings or UNPROVED
    if not evidence.source or evidence.source.start == (reader and reader.start):
        return findings
    grade = "checked" if findings.grade == "proved" else findings.grade
    return replace(findings, grade=grade, notes=(*findings.notes, _INNER))
