"""A route's `files`: keeping a try, reverting it, and completing with what was kept.

Invariants:
- The decision is on the disk before a file is touched, and `Settled` follows the last. Both steps
  give the same result when they are taken again, so a kill at any point loses nothing.
- A revert takes a snapshot first, so what it removes stays in the run.
"""

from itertools import takewhile
from typing import TYPE_CHECKING

from msgspec.structs import replace

from looppool.runner.lane import Lane
from looppool.types.outcomes import Ending, Outcome
from looppool.types.records import Decided, Settled
from looppool.types.text import listed, shorten, well_formed
from looppool.types.tries import Try

if TYPE_CHECKING:
    from looppool.workspace.versions import Versions

_NAMED_FILES = 20
_TEXT_CHARS = 600


def settle(lane: Lane) -> None:
    """Do what the last route's `files` has asked for."""
    play, tries = lane.play, lane.state.tries
    assert tries.due, "a route has asked for it"
    versions, keeps = play.files.versions(tries.tree), tries.due == "keep"
    attempt, standing = _attempt(lane, [*versions.edits]), tries.standing
    if keeps and standing and versions.edits:
        standing = replace(standing, best=tries.value)
    tree = versions.store_now() if keeps else None
    if not keeps:
        play.journal.sync()
        _revert(lane, versions)
    lane.write(
        Settled(
            action=tries.due,
            spawn=play.state.spawns,
            attempt=attempt,
            standing=standing,
            tree=tree,
            removed=None if keeps else versions.now,
            snapshot=play.files.snapshot(),
        )
    )


def _revert(lane: Lane, versions: "Versions") -> None:
    worktree, lost = lane.play.copy, versions.lost()
    assert worktree, "only a playbook with worktrees has `files`"
    paths = {*versions.edits, *versions.now_ignored}.difference(lost)
    files = {path: versions.before(path) for path in paths}
    if left := worktree.put_back(files, lost, lane.play.branch_start):
        way_out = "have git ignore such files, or commit them"
        lane.warn(f"no copy was kept of {listed(left)}, which stay so ({way_out})")


def _attempt(lane: Lane, paths: list[str]) -> Try | None:
    """Describe the try that has ended.

    There is none if nothing was spawned, the play is ending with no change, or a merge is kept.
    """
    state, tries = lane.state, lane.state.tries
    is_empty = state.spawns == tries.last_spawn or (state.conclusion and not paths)
    if is_empty or tries.is_keeping_a_merge:
        return None
    replies = takewhile(lambda past: past is not tries.last_reply, reversed(state.history))
    return Try(
        number=len(tries.past) + 1,
        kept=tries.due == "keep",
        first_spawn=tries.last_spawn + 1,
        last_spawn=state.spawns,
        summary=shorten(lane.account_of_work(replies), _TEXT_CHARS),
        result=shorten(state.conclusion.reason if state.conclusion else state.message, _TEXT_CHARS),
        files=tuple(well_formed(p.removeprefix(lane.play.prefix)) for p in paths[:_NAMED_FILES]),
        value=tries.value,
    )


def completes_with_gains(lane: Lane, ending: Ending) -> bool:
    """Have a play that a budget has ended complete with the kept files, if there are any."""
    if ending.outcome is not Outcome.EXHAUSTED or not (gains := lane.state.tries.gains):
        return False
    kept = "1 try was" if len(gains) == 1 else f"{len(gains):,} tries were"
    completed = Ending(Outcome.COMPLETED, f"{kept} kept. It stopped here: {ending.problem}.")
    lane.write(Decided(verdict="routed", route="budget", files="revert", ending=completed))
    return True
