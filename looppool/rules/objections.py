"""From what plugins found to a proof role's result: a pass, an objection, or a question."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import takewhile
from typing import get_args

from msgspec.structs import replace

from looppool.rules.evidence import Evidence
from looppool.rules.state import State
from looppool.types.playbook import ProofKeys
from looppool.types.proof import Findings, Grade, Objection
from looppool.types.spawns import Answer, SpawnResult
from looppool.types.text import listed, shorten

_SUBJECTS_SHOWN = 20
_DETAIL_CHARS = 200
_REPLIES_SHOWN = 3
_SAID_CHARS = 600
_NOT_PROVED = Objection(
    "the grade",
    "This playbook needs the grade `proved`, and the work does not reach it.",
    "Add a test that fails without your change, and leave the existing tests as they are.",
)
_HOW_TO_DISPUTE = (
    "If your work is right as it stands, as when the task is to remove that feature or a test "
    "was wrong, change nothing: say why, and say again that you are done. A person then decides."
)


def combined(found: Sequence[Findings], command: str) -> Findings:
    """Join the findings of several plugins. The grade is the lowest that any of them gave."""
    grades = {findings.grade for findings in found}
    return Findings(
        grade=next((grade for grade in get_args(Grade) if grade in grades), "checked"),
        command=command,
        kept=sum(findings.kept for findings in found),
        fixed=sum(findings.fixed for findings in found),
        added=sum(findings.added for findings in found),
        changed=tuple(dict.fromkeys(name for findings in found for name in findings.changed)),
        notes=tuple(note for findings in found for note in findings.notes),
        objections=tuple(objection for findings in found for objection in findings.objections),
    )


def ruling(
    result: SpawnResult,
    findings: Findings,
    keys: ProofKeys,
    state: State,
    answer: Answer | None,
    diff: Callable[[Collection[str]], str],
) -> SpawnResult:
    """Turn the result of a proof role's command into the role's own.

    `answer` is what a person said to the objections of the lane's last proof. A person is asked
    when every objection has been raised before, since the agent then disputes them.
    """
    evidence = state.evidence
    rejection = answer if answer and not answer.approved else None
    if answer and answer.approved and evidence.findings:
        evidence = evidence.approving(evidence.findings.objections)
    findings = _without_approved(findings, evidence)
    lacks_grade = keys.grade and findings.grade != keys.grade
    if lacks_grade and not (findings.objections or findings.approved):
        lack = replace(_NOT_PROVED, detail=" ".join(findings.notes))
        findings = _without_approved(replace(findings, objections=(lack,)), evidence)
    if not findings.objections:
        return replace(result, exit_code=0, error=None, timed_out=False, proof=findings)
    findings = replace(findings, grade="unproved")
    is_disputed = all(evidence.was_raised(o) and not o.is_final for o in findings.objections)
    if is_disputed and not rejection:
        files = {file for objection in findings.objections for file in objection.files}
        question = _question(findings, state, diff(files))
        return SpawnResult(question, -1, "a person is to decide", interrupted=True, proof=findings)
    reply = "\n\n".join(_reply(result, findings, rejection))
    return SpawnResult(reply, 1, "the proof objects", proof=findings)


def _without_approved(findings: Findings, evidence: Evidence) -> Findings:
    if not (approved := tuple(filter(evidence.is_approved, findings.objections))):
        return findings
    subjects = dict.fromkeys(objection.subject for objection in approved)
    tests = (objection.subject for objection in approved if objection.files)
    return replace(
        findings,
        grade="checked" if findings.grade == "proved" else findings.grade,
        changed=tuple(dict.fromkeys((*tests, *findings.changed))),
        notes=(*findings.notes, f"A person set aside the objection to {listed(subjects)}."),
        objections=tuple(o for o in findings.objections if not evidence.is_approved(o)),
        approved=approved,
    )


def _reply(result: SpawnResult, findings: Findings, rejection: Answer | None) -> Iterator[str]:
    verb = "passes, but the proof objects" if result.ok else "fails, and the proof objects"
    yield f"`{findings.command}` {verb}."
    yield from _paragraphs(findings.objections, with_advice=True)
    if rejection:
        yield f"A person has looked at this, and it must be mended. {rejection.text}".strip()
    elif any(objection.is_final for objection in findings.objections):
        yield result.output
    else:
        yield _HOW_TO_DISPUTE


def _question(findings: Findings, state: State, diff: str) -> str:
    opening = "The proof objects again, and the agent holds to its work. Do you accept it?"
    prover = state.evidence.latest and state.evidence.latest.role
    since = list(takewhile(lambda past: past.role != prover, reversed(state.history)))
    since.reverse()
    said = [
        f"{past.role} said: {shorten(past.content, _SAID_CHARS)}" for past in since if past.content
    ]
    objections = _paragraphs(findings.objections, with_advice=False)
    paragraphs = [opening, *objections, *said[:_REPLIES_SHOWN], diff]
    return "\n\n".join(paragraphs).strip()


def _paragraphs(objections: Sequence[Objection], *, with_advice: bool) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Objection]] = {}
    for objection in objections:
        groups.setdefault((objection.problem, objection.advice), []).append(objection)
    for (problem, advice), group in groups.items():
        lines = [problem, *map(_line, group[:_SUBJECTS_SHOWN])]
        if len(group) > _SUBJECTS_SHOWN:
            lines.append(f"- and {len(group) - _SUBJECTS_SHOWN:,} more")
        if with_advice:
            lines.append(advice)
        yield "\n".join(lines).strip()


def _line(objection: Objection) -> str:
    detail = " ".join(shorten(objection.detail, _DETAIL_CHARS).split())
    subject = listed([objection.subject])
    return f"- {subject} ({detail})" if detail else f"- {subject}"
