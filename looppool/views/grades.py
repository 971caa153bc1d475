"""What was proved, in plain words, for every view."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from looppool.types.outcomes import PlayResult
from looppool.types.proof import Findings, Grade
from looppool.types.records import Tried
from looppool.views.format import count, dotted, gist

_NAMES_SHOWN = 10
_TRIAL_STAGES = {
    "begun": "`{}` is tried in a fresh worktree, before any agent is paid",
    "passed": "`{}` is fit to judge the work",
    "failed": "`{}` is not fit to judge the work",
    "waived": "`{}` is used regardless",
}


def meaning(proof: Findings) -> str:
    """Say what a grade means. The notes say why it is no higher."""
    command = f"`{gist(proof.command or '')}`"
    if proof.grade == "proved":
        return f"The tests of the start hold, and {command} has a test that shows the change."
    if proof.grade == "checked":
        return f"{command} holds on the final files, but the change is not proved."
    lack = "No proof holds for the final files" if proof.notes else "No proof ran"
    return f"{lack}, so this is only an agent's word."


def counts(proof: Findings) -> str:
    """Count a proof's tests. The text is empty if there were no results for single tests."""
    numbers = {"fixed": proof.fixed, "added": proof.added, "changed": len(proof.changed)}
    if not (proof.kept or any(numbers.values())):
        return ""
    others = (f"{number:,} {word}" for word, number in numbers.items())
    return dotted(f"{count(proof.kept, 'test')} kept", *others)


def changed_tests(proof: Findings) -> str:
    """Name the tests that were changed, in a sentence."""
    names = ", ".join(proof.changed[:_NAMES_SHOWN])
    more = len(proof.changed) - _NAMES_SHOWN
    return f"Changed: {names} and {more:,} more." if more > 0 else f"Changed: {names}."


def remarks(proof: Findings) -> list[str]:
    """List the notes, after the tests that were changed, which matter most."""
    return [changed_tests(proof), *proof.notes] if proof.changed else list(proof.notes)


def by_grade(plays: Iterable[PlayResult]) -> dict[str, int]:
    """Count the completed plays, from the highest grade to the lowest."""
    found = Counter(play.proof.grade for play in plays if play.proof)
    return {grade: found[grade] for grade in reversed(get_args(Grade)) if found[grade]}


def trial(record: Tried) -> str:
    return _TRIAL_STAGES[record.stage].format(gist(record.command))
