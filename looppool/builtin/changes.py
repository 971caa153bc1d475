"""Notes which files each spawn changed in a git workspace, for `record` and the report's diff.

A look at the files must end before the next spawn begins, or it would blame the wrong one. So it
cannot be left to a thread, and is kept cheap instead: one spawn's "after" is the next one's
"before", and agents that cannot write get no look at all.
"""

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

from looppool import PlayInfo, SpawnRequest, hookimpl
from looppool.workspace.git import in_repository

if TYPE_CHECKING:
    from looppool.workspace.tracking import Tracker

_trackers: "dict[Path, Tracker]" = {}
"""By the folder of each play that is going, of any run in this process."""


@hookimpl
def looppool_play_start(play: PlayInfo) -> None:
    if in_repository(play.run.project):
        from looppool.workspace.tracking import Tracker

        _trackers[play.folder] = Tracker(play.run.mask)


@hookimpl(tryfirst=True)
def looppool_before_spawn(request: SpawnRequest) -> None:
    if _trackers and (tracker := _trackers.get(request.host.folder)):
        tracker.note(request, "before")


@hookimpl(wrapper=True)
def looppool_after_spawn(request: SpawnRequest) -> Generator[None, list[str], list[str]]:
    """A plugin that refuses a reply may put files back: what the spawn did is noted first."""
    tracker = _trackers.get(request.host.folder) if _trackers else None
    if tracker and (request.may_write or request.kind != "agent"):
        tracker.note(request, "during")
    refusals = yield
    if tracker and any(refusals):
        tracker.note(request, "after")
    return refusals


@hookimpl
def looppool_play_end(play: PlayInfo) -> None:
    _trackers.pop(play.folder, None)
