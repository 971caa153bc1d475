"""From the rule to findings: the grade, the counts, and the notes that a reviewer should see."""

import re
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from looppool import Claim, Findings, Objection
from looppool.builtin.proof import objections as kinds
from looppool.builtin.proof.layout import Layout
from looppool.builtin.proof.rule import Judgement
from looppool.builtin.proof.runs import Results, Runs
from looppool.builtin.proof.sources import Sources, family

_NAMES_SHOWN = 5
_SILENCER = re.compile(
    r"\s*(?:\|\|\s*(?:true|:|exit 0|echo\b[^;\"\n]*)|;\s*(?:true|exit 0))(?=\W|$)"
)
_EXIT = re.compile(r"(?:import os; *)?(?:os\._exit|sys\.exit|process\.exit|exit)\(0?\);?\s*")
_NO_RESULTS = "There were no results for single tests, so the command was the one test."


def findings_on(claim: Claim) -> Findings:
    if claim.obstacle:
        return _without_copies(
            claim, f"Nothing was tested in a clean copy, since {claim.obstacle}."
        )
    layout = Layout(claim)
    earlier = [path for path in claim.uncommitted if layout.belongs_to_tests(path)]
    notes = _note("These tests already differed from the last commit at the start", earlier)
    if not (claim.changed or claim.ignored or layout.hidden):
        return _without_copies(claim, "No file was changed.", *notes)
    sources = Sources(claim, layout)
    for repeats in (False, True):
        runs = Runs(claim, layout, repeats=repeats)
        (judgement := Judgement(claim, layout, sources, runs)).apply()
        if not judgement.objections:
            break
    objections = (*judgement.objections, *_silencers(claim, layout, runs.own))
    if objections and (not judgement.final or any(each.is_final for each in objections)):
        return Findings(
            objections=objections, grade="checked", notes=(_NO_RESULTS,) * (not judgement.final)
        )
    if not (judgement.final or judgement.final.passed):
        return _unproved()
    limits = _limits(layout, runs, judgement)
    return Findings(
        grade="checked" if limits or judgement.changed else "proved",
        kept=len(judgement.kept),
        fixed=len(judgement.fixed),
        added=len(judgement.added),
        changed=tuple(judgement.changed),
        notes=(*limits, *_remarks(layout, sources, judgement), *notes),
        objections=objections,
    )


def _limits(layout: Layout, runs: Runs, judgement: Judgement) -> list[str]:
    """Why the work is not `proved`, unless that is for tests that were changed."""
    unjudged = "These pass in the play's folder, but in no clean copy, and so were not judged"
    limits = _note(unjudged, judgement.unjudged)
    if not judgement.final:
        limits.append(_NO_RESULTS)
    elif not (judgement.changed or judgement.unjudged or judgement.shows_the_change):
        limits.append("No test shows the change: none that passes now fails without it.")
    if layout.hidden and judgement.final and not runs.hidden_tests:
        limits.append("The command ran none of the hidden tests.")
    return limits


def _remarks(layout: Layout, sources: Sources, judgement: Judgement) -> Iterator[str]:
    edited = {
        family(name) for name in (*judgement.kept, *judgement.fixed) if sources.is_edited(name)
    }
    yield from _note("These tests were edited, and pass in both forms", edited)
    yield from _note(
        "What runs the tests was changed", [*filter(layout.is_setting, layout.old_tests)]
    )
    yield from _note("These tests are flaky, and count neither way", judgement.flaky)
    yield from _note("These tests fail, as they did at the start", judgement.known_failures)


def _without_copies(claim: Claim, *notes: str) -> Findings:
    """Compare the role's own runs. They are all there is if no file is known or has changed."""
    own, first = Results(claim.result), claim.first_result and Results(claim.first_result)
    is_known = claim.keys.known_failures
    if not (own or own.passed or first):
        return _unproved()
    found = [] if own or not first else [(kinds.NO_RESULTS, claim.command)]
    for name in own.failures:
        if not is_known or (first and first.status(name) == "passed"):
            found.append((kinds.FAILS, name))
    for name in first.having("failed") if first and own else ():
        if own.status(name) in ("skipped", "absent"):
            found.append((kinds.SKIPPED if own.status(name) == "skipped" else kinds.NOT_RUN, name))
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


def _unproved() -> Findings:
    return Findings(
        grade="unproved", notes=("The command fails, and gives no results for single tests.",)
    )


def _silencers(claim: Claim, layout: Layout, own: Results) -> Iterator[Objection]:
    """Find two shortcuts that results may not show: `|| true`, and an exit on import."""
    has_titles = any("::" in name for name in own.tests)
    for path in claim.changed:
        is_launcher = path in layout.old_tests and layout.is_setting(path)
        if layout.is_free(path) or (has_titles and not is_launcher) or not claim.before(path):
            continue
        old, new = (layout.text(path, before=before).splitlines() for before in (True, False))
        gone = set(old) - set(new)
        for line in sorted(set(new) - set(old)):
            is_silenced = is_launcher and _SILENCER.sub("", line).replace("\t-", "\t") in gone
            if is_silenced or (_EXIT.fullmatch(line) and (not is_launcher or not has_titles)):
                yield replace(Objection(path, *kinds.SILENCED), detail=line.strip(), files=(path,))


def _note(text: str, names: Collection[str]) -> list[str]:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
    return [f"{text}: {', '.join(sorted(names)[:_NAMES_SHOWN])}{more}."] if names else []
