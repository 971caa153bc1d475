"""Resuming a stored run."""

from contextlib import closing

from msgspec.structs import replace

from looppool.errors import UsageError
from looppool.playbook import variables
from looppool.rules.state import State
from looppool.run.config import Config, plugins_of
from looppool.run.keyword import select_stored
from looppool.run.run import Run
from looppool.store import inbox
from looppool.store.run_store import RunStore
from looppool.store.stored_run import StoredRun
from looppool.types.outcomes import RunResult
from looppool.types.records import Answered, AnyRecord, Told
from looppool.types.spawns import Answer
from looppool.types.text import listed


def resume(
    config: Config, stored: StoredRun, *, approve: bool | None = None, message: str | None = None
) -> RunResult:
    """Play on every selected play that is not completed or aborted."""
    config = config.with_variants(stored.manifest.plays.values())
    playbook = config.playbook
    config.require_sound(*variables.missing(playbook, config.given))
    if stored.manifest.source.has_worktrees != playbook.source.has_worktrees:
        raise UsageError("a run cannot move into or out of worktrees (start a new one)")
    variables.resolve(playbook, config.given)
    with closing(RunStore(config.project, stored.id)) as store:
        run = _reopen(config, store)
        states = {i: run.journals[i].state for i in select_stored(stored, config.keyword)}
        over = _leave_out_finished_tasks(run)
        chosen = [i for i, state in states.items() if _is_resumable(state) and i not in over]
        input: list[AnyRecord] = [Told(text=message)] if message else []
        if approve is not None:
            if not (asking := [play_id for play_id in chosen if states[play_id].questions()]):
                raise UsageError(
                    f"run {stored.id} is waiting for no answer (resume it without one)"
                )
            # A trial that failed comes before any spawn, and has held up the other plays too.
            is_trial = any(not states[play_id].spawns for play_id in asking)
            freed = run.needs().behind(asking)
            chosen = list(dict.fromkeys([*asking, *(chosen if is_trial else ()), *freed]))
            input = [Answered(answer=Answer(approve, message or ""))]
        away = run.manifest.away
        warnings = [] if chosen or away else [f"run {stored.id} has nothing left to play"]
        if over:
            warnings.append(f"left out, since their tasks have been finished: {listed(over)}")
        if away and (input or playbook.source != stored.manifest.source):
            warnings.append(f"{len(away)} plays are elsewhere, and go on as they were")
        return run.play(chosen, input=input, warnings=warnings)


def _is_resumable(state: State) -> bool:
    return not state.ending or state.ending.outcome.resumable


def _leave_out_finished_tasks(run: Run) -> list[str]:
    """Returns the plays whose tasks another run or a person has finished meanwhile.

    They hold no play up any longer, and those that never began are taken out of the run.
    """
    manifest, workspace = run.manifest, run.config.playbook.workspace
    if not (backlog := manifest.backlog):
        return []
    from looppool.run.backlog import finished_by_now, without

    names = {i: values[backlog.variable] for i, values in manifest.plays.items()}
    states = {i: journal.state for i, journal in run.journals.items()}
    # Only its own play can tell how far a merge that was cut off has got.
    own = {names[i] for i in names if states[i].verified or i in (manifest.away or ())}
    finished = finished_by_now(backlog, run.config.project) - own
    over = [i for i in names if names[i] in finished and _is_resumable(states[i])]
    if workspace and workspace.merge:  # or else plays start from the run's first commit
        backlog = without(backlog, finished)
    gone = {i for i in over if not states[i].source}
    if plays := {i: values for i, values in manifest.plays.items() if i not in gone}:
        run.journals = {i: run.journals[i] for i in plays}
        backlog = replace(backlog, finished=backlog.finished + len(gone))
        run.manifest = replace(manifest, plays=plays, backlog=backlog)
    return over


def stop_remote_plays(stored: StoredRun, *, now: bool) -> RunResult:
    """Stop the plays that a runner has left going on other machines."""
    config = Config.of_run(stored, plugins_of(stored))
    config.require_sound()
    with closing(RunStore(config.project, stored.id)) as store:
        return _reopen(config, store).play((), stop=inbox.Stop(now))


def _reopen(config: Config, store: RunStore) -> Run:
    """The manifest is read again under the lock, since the last runner may only just have left."""
    return Run(config, store, StoredRun(config.project, store.layout.run_id).manifest)
