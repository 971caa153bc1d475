"""From the rule to findings: the grade, the counts, and the notes that a reviewer should see."""

from collections.abc import Collection, Iterator

from looppool import Claim, Findings, Objection
from looppool.builtin.proof import objections as kinds
from looppool.builtin.proof.layout import SuiteLayout
from looppool.builtin.proof.rule import Judgement
from looppool.builtin.proof.runs import Results, Runs
from looppool.builtin.proof.silencers import silencers
from looppool.builtin.proof.sources import Sources, family

_NAMES_SHOWN = 5
_NOT_SHOWN = "No test shows the change: none that passes now fails without it."
_NO_RESULTS = "There were no results for single tests, so the command was the one test."


def findings_on(claim: Claim) -> Findings:
    if claim.obstacle:
        what = "Nothing, not even a hidden test," if claim.keys.hidden else "Nothing"
        return _without_copies(claim, f"{what} was tested in a clean copy, since {claim.obstacle}.")
    layout = SuiteLayout(claim)
    earlier = [path for path in claim.uncommitted if layout.belongs_to_tests(path)]
    notes = _note("These tests already differed from the last commit at the start", earlier)
    if not (claim.changed or claim.ignored or layout.hidden):
        return _without_copies(claim, "No file was changed.", *notes)
    sources = Sources(claim, layout)
    for repeats in (False, True):
        runs = Runs(claim, layout, repeats=repeats)
        judgement = Judgement(claim, layout, sources, runs)
        judgement.apply()
        if not judgement.objections:
            break
    silenced = silencers(claim, layout, runs.own, has_doubtful_skips=bool(judgement.doubtful_skips))
    objections = (*judgement.objections, *silenced)
    if objections and (not judgement.final or any(each.is_final for each in objections)):
        why = () if judgement.final else (_NO_RESULTS,)
        return Findings(objections=objections, grade="checked", notes=why)
    if not (judgement.final or judgement.final.passed):
        return _unproved()
    limits = _limits(layout, runs, judgement)
    return Findings(
        grade="checked" if limits or judgement.changed else "proved",
        kept=len(judgement.kept),
        fixed=len(judgement.fixed),
        added=len(judgement.added),
        changed=tuple(sorted(judgement.changed, key=lambda name: name in judgement.moved)),
        notes=(*limits, *_remarks(layout, sources, judgement), *notes),
        objections=objections,
    )


def _limits(layout: SuiteLayout, runs: Runs, judgement: Judgement) -> list[str]:
    """Why the work is not `proved`, unless that is for tests that were changed."""
    unjudged = "These pass in the play's folder, but in no clean copy, and so were not judged"
    limits = _note(unjudged, judgement.unjudged)
    limits += _note(
        "These are skipped, and could not be run at the start", judgement.doubtful_skips
    )
    lost = "The old code's tests are taken to have passed, as it needs what is not installed now"
    limits += _note(lost, judgement.lost_packages.names)
    if not judgement.final:
        limits.append(_NO_RESULTS)
    elif not (limits or judgement.changed or judgement.shows_the_change):
        on_old_code = runs.reverted if layout.new_tests else runs.start
        why = on_old_code.last_line.partition(" (")[0]  # the advice after it is for a role's run
        stopped = f"A run on the old code did not end by itself: {why}."
        limits.append(stopped if on_old_code.was_stopped else _NOT_SHOWN)
    if layout.hidden and judgement.final and not runs.hidden_tests:
        limits.append("The command ran none of the hidden tests.")
    return limits


def _remarks(layout: SuiteLayout, sources: Sources, judgement: Judgement) -> Iterator[str]:
    edited = {
        family(name) for name in (*judgement.kept, *judgement.fixed) if sources.is_edited(name)
    }
    if moved := len(judgement.moved):
        share = "All" if moved == len(judgement.changed) else f"The last {moved:,}"
        yield f"{share} of the changed tests pass in their old form, and were renamed or moved."
    yield from _note("These tests pass in their old form, and in an edited one", edited)
    yield from _note(
        "What runs the tests was changed", [*filter(layout.is_setting, layout.old_tests)]
    )
    yield from _note("These tests are flaky, and count neither way", judgement.flaky)
    yield from _note("These tests fail, as they did at the start", judgement.known_failures)


def _without_copies(claim: Claim, *notes: str) -> Findings:
    """Compare the role's own runs. They are all there is if no file is known or has changed."""
    own = Results(claim.result)
    first = Results(claim.first_result) if claim.first_result else None
    is_known = claim.keys.known_failures
    if not (own or own.passed or first):
        return _unproved()
    found = [] if own or not first else [(kinds.NO_RESULTS, claim.command)]
    for name in own.failures:
        if not is_known or (first and first.status(name) == "passed"):
            found.append((kinds.FAILS, name))
    if first and own:
        found += _evaded(first, own)
    objections = (
        Objection(name, *kind, own.message(name), is_final=not own.passed) for kind, name in found
    )
    failing = _note(
        "These tests fail, which known_failures allows", own.failures if is_known else ()
    )
    kept = 0 if claim.obstacle else len(own.having("passed"))
    return Findings(
        grade="checked", kept=kept, notes=(*notes, *failing), objections=tuple(objections)
    )


def _evaded(first: Results, own: Results) -> Iterator[tuple[kinds.Kind, str]]:
    """Yield the tests of the first run that are skipped now, or that failed and are gone.

    With no text to go by, a passing test that is gone may just have been renamed.
    """
    loaded = {name for name in first.broken if own.has_tests_in(name)}
    for name in (*first.having("passed"), *first.failures):
        if own.status(name) == "skipped":
            yield kinds.SKIPPED, name
        elif own.status(name) == "absent" and first.status(name) != "passed" and name not in loaded:
            yield kinds.NOT_RUN, name


def _unproved() -> Findings:
    return Findings(
        grade="unproved", notes=("The command fails, and gives no results for single tests.",)
    )


def _note(text: str, names: Collection[str]) -> list[str]:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return [f"{text}: {', '.join(sorted(names)[:_NAMES_SHOWN])}{more}."] if names else []
