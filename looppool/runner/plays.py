"""One play, from its first record of this sitting to its last."""

from collections.abc import Sequence
from typing import Any

from looppool.errors import StorageError
from looppool.playbook import variables
from looppool.runner.loop import play_lane
from looppool.runner.merge import play_in_worktree
from looppool.runner.play import Play
from looppool.types.outcomes import Ending, Outcome, PlayResult
from looppool.types.records import Answered, Configured, Ended, Record, Resumed, Warned
from looppool.types.runs import Manifest
from looppool.workspace.worktree import Repository


def open_play(play: Play, manifest: Manifest, input: Sequence[Record]) -> None:
    """Write what a sitting begins with: the rules where they are new, and the user's `input`."""
    tally, playbook = play.journal.tally, play.run.playbook
    vars: dict[str, Any] = variables.resolve(playbook, manifest.given) | manifest.plays[play.id]
    changed = {k: v for k, v in vars.items() if tally.configured_vars.get(k, ...) != v}
    if tally.source:
        play.write(Resumed(moved=play.run.info.delegated))
    if changed or tally.source != playbook.source:
        play.write(
            Configured(
                source=playbook.source,
                vars=changed,
                budget=playbook.budget,
                base_commit=manifest.base_commit,
                pooled=bool(playbook.matrix),
            )
        )
    for record in input:
        if isinstance(record, Answered):
            for lane in play.state.questions():
                play.write(Answered(answer=record.answer, lane=lane))
        else:
            play.write(record)


def play_out(
    play: Play, manifest: Manifest, repository: Repository | None, input: Sequence[Record]
) -> PlayResult:
    """Play a play to an ending. Whatever goes wrong ends it as failed, and so resumable."""
    run, resumed = play.run, play.journal.tally.source is not None
    try:
        try:
            run.hook.looppool_play_start(play=play.info)
        finally:
            open_play(play, manifest, input)
        if repository:
            ending = play_in_worktree(play, repository, resumed, play_lane)
        else:
            ending = play_lane(play.main_lane())
    except Exception as error:
        ending = Ending(Outcome.FAILED, run.explain(error))
        if isinstance(error, StorageError):  # no other play could be journaled either
            run.control.halt(ending)
    return _close(play, ending)


def _close(play: Play, ending: Ending) -> PlayResult:
    """Each step is taken even if the one before it failed, and none changes the ending."""
    run, tally = play.run, play.journal.tally
    with run.surviving():
        play.end_conversations(ending.outcome)
    play.end_processes()
    if not ending.outcome.resumable:
        with run.surviving():
            for note in play.state.notes[play.state.notes_read :]:
                play.write(Warned(text=f"no agent was spawned after this note: {note}"))
    with run.surviving():
        play.write(Ended(ending=ending))
    if tally.state.ending is None:  # the disk is full, say
        tally.add(Ended(ending=ending))
    result = run.masker.within(tally.result)
    with run.surviving():
        run.hook.looppool_play_end(play=play.info, result=result)
    play.journal.release()
    return result
