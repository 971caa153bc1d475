"""The loop.

It keeps nothing of its own: each turn looks at the state that the journal gives, and takes the
one step that is due. So resuming a play is no different from playing it.
"""

from contextlib import closing

from looppool.rules.routes import begin, divert
from looppool.runner.gate import measure_outcome, needs_proof, note_start
from looppool.runner.lane import Lane
from looppool.runner.nested import play_inside
from looppool.runner.spawn import judge, spawn
from looppool.runner.tries import completes_with_gains, settle
from looppool.runner.waits import wait_if_due
from looppool.types.outcomes import Ending
from looppool.types.playbook import CONTAINER_KINDS


def play_lane(lane: Lane) -> Ending:
    """Play a lane to its end. If a budget ends it with tries kept, it goes on to prove those."""
    with closing(lane):
        ending = _loop(lane)
        if completes_with_gains(lane, ending):
            ending = _loop(lane)
        return measure_outcome(lane, ending)


def _loop(lane: Lane) -> Ending:
    while lane.state.tries.due or not lane.state.conclusion or needs_proof(lane):
        state = lane.state
        if state.tries.due:
            settle(lane)
            continue
        if state.step is None:
            note_start(lane)
            lane.write(begin(lane.playbook, state, lane))
            continue
        role = lane.role(state.step.role)
        if state.finished:
            judge(lane, role)
        elif detour := divert(lane.playbook, role, state, lane):
            lane.write(detour)
        elif refusal := lane.refusal(role):
            return refusal
        elif wait_if_due(lane, role):
            continue
        elif role.kind in CONTAINER_KINDS:
            if standstill := play_inside(lane, role, play_lane):
                return standstill
        else:
            judge(lane, role, spawn(lane, role))
    return lane.state.conclusion
