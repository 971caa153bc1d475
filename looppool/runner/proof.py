"""A proof role's spawn: its own run of the command, and then what plugins find of the claim.

Every run of the tests that has ended is remembered. So after a kill, or a person's answer, the
spawn is simply made again, and only what is missing is worked out.
"""

import os
import re
import time
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from looppool.errors import LooppoolError, TemplateError
from looppool.playbook.values import settle_proof
from looppool.rules.objections import combined, ruling
from looppool.runner.claim import Interrupted, PlayClaim
from looppool.runner.host import SpawnHost
from looppool.runner.lane import Lane
from looppool.runner.observed_run import observe
from looppool.runner.play_files import Changes
from looppool.runner.snapshot_copy import ignored_files, note_ignored_files
from looppool.types.playbook import ProofKeys, Role
from looppool.types.proof import Findings, TestRun
from looppool.types.spawns import SpawnRequest, SpawnResult
from looppool.types.text import Diff, listed

_DIFF_CHARS = 6000
_AT_ITS_WORD = "A plugin or a script answered for the command, and is taken at its word."
_FAILS_INSIDE = (
    "The command fails in the sandbox. If it passes outside, the tests need something that is "
    "closed to them: open it with `readable`, `writable` or `network` under defaults.sandbox."
)
_KEPT_CHANGING = "These files kept changing while the tests ran, so an earlier form was tested: {}."
_NO_TEXT = "Under -p no:changes, a proof is `checked` at most."


def note_start(lane: Lane, role: Role) -> None:
    """Fix what a proof needs to know of the start, before any agent can change it."""
    try:
        has_command = bool(lane.command(role))  # this also settles what `find_tests()` gives
        keys_of(lane, role)
    except TemplateError:  # it may use a name that a route has yet to set
        has_command = True
    note_ignored_files(lane, saves=has_command)


def keys_of(lane: Lane, role: Role) -> ProofKeys:
    source, names = lane.playbook.source, lane.names(role)
    keys = settle_proof(role, source, lambda value: lane.value(value, names))
    if not keys.hidden:
        return keys
    project = lane.play.run.info.project
    place = source.place(("roles", role.name, "proof", "hidden"))
    folder = (project / os.path.expanduser(keys.hidden)).resolve()
    if not folder.is_dir():
        raise LooppoolError(f"{place}: there is no folder {folder} (mend the path)")
    if folder.is_relative_to(project) or project.is_relative_to(folder):
        raise LooppoolError(f"{place}: agents can read {folder} (move it out of the project)")
    return replace(keys, hidden=str(folder))


def run_command(lane: Lane, role: Role, request: SpawnRequest, host: SpawnHost) -> SpawnResult:
    """Make the spawn of any `run` role in a playbook that has a proof."""
    if lane.prover and lane.play.files.reader() and not ignored_files(lane).has_start:
        note_start(lane, lane.prover)  # the proof was added by a resume
    if not role.proof:
        with _noting_outputs(lane):
            return _spawn(lane, request)
    began, keys = time.monotonic(), keys_of(lane, role)
    try:
        result, findings, changed = _prove(lane, role, keys, request, host)
        if changed:
            request.timeout += time.monotonic() - began
            result, findings, changed = _prove(lane, role, keys, request, host)
    except Interrupted:
        return SpawnResult("", -1, "interrupted", interrupted=True)
    if not findings:
        return result
    if changed:
        doubt = Findings(grade="checked", notes=(_KEPT_CHANGING.format(listed(changed)),))
        findings = combined([findings, doubt], findings.command or "")
    if request.access.sandbox and not result.ok and findings.grade:
        # A test that the sandbox keeps from running would pass for a known failure.
        some_pass = findings.kept or findings.fixed or findings.added
        doubt = Findings(grade=None if some_pass else "unproved", notes=(_FAILS_INSIDE,))
        findings = combined([findings, doubt], findings.command or "")
    return ruling(result, findings, keys, lane.state, request.answer, partial(_diff, lane))


def _prove(
    lane: Lane, role: Role, keys: ProofKeys, request: SpawnRequest, host: SpawnHost
) -> tuple[SpawnResult, Findings | None, list[str]]:
    """The command's result, any findings, and the files that somebody has changed meanwhile."""
    claim = PlayClaim(lane, role, request, keys)
    with _noting_outputs(lane):
        result = _own_run(lane, claim, request, host)
    if result.interrupted:
        return result, None, []
    if not (result.ok or (claim.keys.known_failures and claim.was_run)):
        return replace(result, proof=Findings(grade="unproved", command=claim.command)), None, []
    with claim:
        findings = _findings(lane, claim)
    return result, findings, claim.changed_meanwhile() if claim.was_run else []


def _noting_outputs(lane: Lane) -> AbstractContextManager[None]:
    return ignored_files(lane).noting_outputs() if lane.play.files.reader() else nullcontext()


def _spawn(lane: Lane, request: SpawnRequest) -> SpawnResult:
    result: SpawnResult = lane.play.run.hook.looppool_spawn(request=request)
    return result


def _own_run(lane: Lane, claim: PlayClaim, request: SpawnRequest, host: SpawnHost) -> SpawnResult:
    """Run the command in the play's folder, and tell the claim what came of it.

    It runs each time that the role is entered, but not again after a pause or a kill.
    """
    play, cache, state = lane.play, lane.play.run.results, lane.state
    own = (play.id, lane.path, state.evidence.entry, claim.command)
    now = play.files.latest  # it has just been taken, for the spawn or for the last attempt
    known = cache.load((own, request.iteration, now), tuple[SpawnResult, TestRun]) if now else None
    result, run = known or observe(
        play, request, partial(_spawn, lane, request), claim.command, claim.keys
    )
    claim.was_run = bool(known) or host.has_started_a_program
    if not known and claim.was_run and not result.interrupted:
        now = play.files.snapshot()
        if result.ok or claim.keys.known_failures:
            cache.save((own, request.iteration, now), play.run.masker.within((result, run)))
        if state.entries == {request.role: 1} and not state.is_member:
            cache.save((own, "first"), run)
    claim.open(run, cache.load((own, "first"), TestRun), now)
    return result


def _findings(lane: Lane, claim: PlayClaim) -> Findings:
    if not claim.was_run:
        return Findings(grade="checked", command=claim.command, notes=(_AT_ITS_WORD,))
    found = lane.play.run.hook.looppool_prove(claim=claim)[::-1]
    if not lane.play.files.keeps_text:
        found.append(Findings(grade="checked", notes=(_NO_TEXT,)))
    return lane.play.run.masker.within(combined(found, claim.command))


def _diff(lane: Lane, paths: Collection[str]) -> str:
    """The part of the play's diff that is about some files."""
    parts = re.split(r"^(?=diff --git )", Changes(lane.play.files).diff, flags=re.M)
    names = [Path(path).name for path in paths]
    wanted = (part for part in parts if any(f"/{n}" in part.partition("\n")[0] for n in names))
    return Diff("".join(wanted)).shortened(_DIFF_CHARS)
