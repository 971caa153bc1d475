"""One spawn of an agent, a command or a question, from its request to the decision on it."""

import random
import time
from pathlib import Path

from msgspec.structs import replace

from looppool.errors import LooppoolError
from looppool.rules.decide import Patience, decide
from looppool.runner.host import SpawnHost
from looppool.runner.lane import Lane
from looppool.runner.request import announcement, bare_request, fill_prompt
from looppool.runner.waits import share_waits
from looppool.types.playbook import Role
from looppool.types.records import SpawnFinished
from looppool.types.spawns import SpawnRequest, SpawnResult


def spawn(lane: Lane, role: Role) -> SpawnRequest:
    """Make a spawn, with a record before it and a record after it."""
    play = lane.play
    request, host, before = _announce(lane, role)
    began_ns = time.time_ns()
    host.begin()
    try:
        result = _run(lane, role, request, host)
    finally:
        seconds = host.end()
    with play.lock:
        after = None if play.run.control.project_is_gone() else play.files.snapshot()
        counts_stall = lane.watches_stall and role.may_write and bool(before and after)
        if counts_stall or (result.denials and result.changed is None):
            changed = play.files.have_changed(before, after, request.cwd, began_ns, counts_stall)
            result = replace(result, changed=changed)
        lane.write(
            SpawnFinished(
                spawn=request.number,
                role=role.name,
                kind=role.kind,
                result=result,
                seconds=seconds,
                stalled=not result.changed if counts_stall else None,
                snapshot=after,
            )
        )
    if notice := _notice(role, result):
        lane.warn(notice)
    play.run.control.require_project()
    if host.deferred:
        raise host.deferred
    return request


def _announce(lane: Lane, role: Role) -> tuple[SpawnRequest, SpawnHost, str | None]:
    """Make the request, let plugins change it, and journal it. The text is the files' snapshot."""
    play = lane.play
    names, number = lane.names(role), play.next_number()
    notes, notes_read = play.state.notes, play.state.notes_read
    if role.kind != "agent":  # the user's notes wait for an agent
        notes = notes[:notes_read]
    request, host = bare_request(lane, role, number, names)
    command = fill_prompt(request, lane, role, names, notes[notes_read:])
    script = request.prompt
    if role.run is not None and not script.strip():
        place = lane.templates.place(role.run)
        raise LooppoolError(
            f"{place}: {role.name} has an empty command (give its variable a value)"
        )
    play.run.hook.looppool_before_spawn(request=request)
    if request.cwd is not play.cwd:  # a plugin may have given a relative one
        request.cwd = play.cwd / request.cwd
    shown = command if command is not None and request.prompt == script else request.prompt
    cwd = None if request.cwd == play.run.info.project else str(request.cwd)
    with play.lock:  # so that the snapshots of a `parallel` role are journaled in their order
        before = play.files.snapshot()
        facts = {"prompt": shown, "cwd": cwd, "notes": len(notes), "snapshot": before}
        lane.write(announcement(lane, role, number, names, **facts))
        play.admitted.discard(lane.path)
    return request, host, before


def _run(lane: Lane, role: Role, request: SpawnRequest, host: SpawnHost) -> SpawnResult:
    if role.metric:
        from looppool.runner import metric  # these two are slow to load

        return metric.run_command(lane, role, request, host)
    if role.kind == "run" and lane.prover:
        from looppool.runner import proof

        return proof.run_command(lane, role, request, host)
    result: SpawnResult = lane.play.run.hook.looppool_spawn(request=request)
    return result


def _notice(role: Role, result: SpawnResult) -> str | None:
    whose = f"the conversation of {role.name}"
    if result.broken and role.session != "fresh":
        return f"{whose} cannot go on: any next turn is in a new one, with the task and the changes"
    if result.compacted:
        return f"{whose} was compacted, so details of its earlier work may be lost"
    return None


def judge(lane: Lane, role: Role, request: SpawnRequest | None = None) -> None:
    """Decide on a finished spawn. After a resume there is no request, so it is made again."""
    state, run = lane.state, lane.play.run
    assert state.started and state.finished, "there is a result to judge"
    refusals: list[str] = []
    if role.kind in ("agent", "run", "ask"):
        if request is None:
            request, _ = bare_request(lane, role, state.started.spawn, lane.names(role))
            request.prompt = state.started.prompt
            request.cwd = Path(state.started.cwd or request.cwd)
        answers = run.hook.looppool_after_spawn(request=request, result=state.finished.result)
        refusals = [answer for answer in answers if isinstance(answer, str) and answer]
    refusal = "\n".join(refusals) or None
    decided = decide(
        lane.playbook,
        role,
        lane.state,
        lane,
        refusal=refusal,
        chance=random.random(),
        is_inner=lane.is_inner,
        patience=Patience(lane.wait_seconds, run.control.outages.seconds(role.agent_name)),
    )
    with lane.play.lock:
        lane.write(replace(decided, snapshot=lane.play.files.snapshot()) if refusal else decided)
    share_waits(lane, role, decided, state.finished.result)
