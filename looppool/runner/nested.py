"""Roles that are made of other roles: `playbook` and `parallel`.

Each inner line of spawns is a lane of the same journal. If one is paused, interrupted or
cannot log in, the outer role is left unfinished, so that `resume` comes back to where it stood.
"""

from collections.abc import Callable

from looppool.playbook import variables
from looppool.runner.lane import Lane
from looppool.runner.request import announcement
from looppool.types.outcomes import Ending, Outcome
from looppool.types.playbook import Role
from looppool.types.records import Opened, SpawnFinished, Step
from looppool.types.spawns import SpawnResult

PlayLane = Callable[[Lane], Ending]


def play_inside(lane: Lane, role: Role, play_lane: PlayLane) -> Ending | None:
    """Play a role's lanes. Returns an ending if the whole play must end for now."""
    if lane.state.started is None:
        lane.write(announcement(lane, role, lane.play.next_number(), lane.names(role)))
    lanes = _members(lane, role) if role.parallel else [_child(lane, role)]
    endings = _side_by_side(lanes, play_lane)
    for inner, ending in zip(lanes, endings, strict=True):
        if ending.outcome in (Outcome.PAUSED, Outcome.INTERRUPTED) or inner.state.is_stuck:
            return ending
    if any(ending.outcome is Outcome.EXHAUSTED for ending in endings):
        control = lane.play.run.control
        if refusal := control.refusal(for_agent=True) or lane.overspent(for_agent=True):
            return refusal  # the budget that ran out is not the inner playbook's own
    passed = all(ending.outcome is Outcome.COMPLETED for ending in endings)
    text = "\n\n".join(ending.problem for ending in endings if ending.reason)
    assert lane.state.started
    result = SpawnResult(text, 0 if passed else 1)
    lane.write(
        SpawnFinished(spawn=lane.state.started.spawn, role=role.name, kind=role.kind, result=result)
    )
    return None


def _members(lane: Lane, role: Role) -> list[Lane]:
    members = []
    for name in role.parallel or ():
        member = Lane(lane.play, lane.playbook, lane, name)
        if name not in lane.state.lanes:
            assert lane.state.step
            member.write(Opened(member=Step(name, lane.state.step.message)))
        members.append(member)
    return members


def _child(lane: Lane, role: Role) -> Lane:
    playbook = lane.playbook.children[role.playbook or ""]
    child = Lane(lane.play, playbook, lane, role.name)
    if role.name not in lane.state.lanes:
        given = {"task": lane.state.message, **lane.value(role.vars, lane.names(role))}
        snapshot = lane.play.files.snapshot() if child.prover else None
        child.write(Opened(vars=variables.resolve(playbook, given), snapshot=snapshot))
    return child


def _side_by_side(lanes: list[Lane], play_lane: PlayLane) -> list[Ending]:
    if len(lanes) == 1:
        return [play_lane(lanes[0])]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(lanes)) as threads:
        return list(threads.map(play_lane, lanes))
