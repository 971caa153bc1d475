"""Resuming a stored run."""

from collections.abc import Collection, Mapping
from contextlib import closing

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
    variables.resolve(playbook, config.given)  # this refuses a value of the wrong type
    with closing(RunStore(config.project, stored.id)) as store:
        run = _reopen(config, store)
        states = {i: run.journals[i].state for i in select_stored(stored, config.keyword)}
        over = {}
        if run.manifest.backlog:
            from looppool.run.task_changes import catch_up  # most runs have no tasks

            over = catch_up(run, run.manifest.backlog)
        chosen = [i for i, state in states.items() if state.is_resumable and i not in over]
        input: list[AnyRecord] = [Told(text=message)] if message else []
        if approve is not None:
            asking = [play_id for play_id in chosen if states[play_id].questions()]
            _require_question(run, asking, states, over)
            if message and len(asking) > 1 and run.manifest.backlog and not config.keyword:
                way_out = "choose one with -k; `looppool show` has each one's command"
                raise UsageError(f"{len(asking)} tasks have a question each ({way_out})")
            # A trial that failed comes before any spawn, and has held up the other plays too.
            is_trial = any(not states[play_id].spawns for play_id in asking)
            freed = [i for i in run.needs().behind(asking) if i not in over]
            chosen = list(dict.fromkeys([*asking, *(chosen if is_trial else ()), *freed]))
            input = [Answered(answer=Answer(approve, message or ""))]
        away = run.manifest.away
        warnings = [] if chosen or away else [f"run {stored.id} has nothing left to play"]
        if any(state.undone for state in states.values()):
            warnings.append("what was undone is not resumed (`looppool play --lf` plays it anew)")
        if over:
            warnings.append(_left_out(over))
        if away and (input or playbook.source != stored.manifest.source):
            warnings.append(f"{len(away)} plays are elsewhere, and go on as they were")
        return run.play(chosen, input=input, warnings=warnings)


def _require_question(
    run: Run, asking: Collection[str], states: Mapping[str, State], over: Mapping[str, str]
) -> None:
    """Refuse an answer that no play would take."""
    if asking:
        return
    if any(states[play_id].questions() for play_id in over.keys() & states.keys()):
        raise UsageError(f"{_left_out(over)} (put a task back as it was, or play it afresh)")
    raise UsageError(f"run {run.manifest.id} is waiting for no answer (resume it without one)")


def _left_out(over: Mapping[str, str]) -> str:
    changed = listed(f"{play_id} ({why})" for play_id, why in over.items())
    return f"left out, since their tasks have changed meanwhile: {changed}"


def stop_remote_plays(stored: StoredRun, *, now: bool) -> RunResult:
    """Stop the plays that a runner has left going on other machines."""
    config = Config.of_run(stored, plugins_of(stored))
    config.require_sound()
    with closing(RunStore(config.project, stored.id)) as store:
        return _reopen(config, store).play((), stop=inbox.Stop(now))


def _reopen(config: Config, store: RunStore) -> Run:
    """The manifest is read again under the lock, since the last runner may only just have left."""
    return Run(config, store, StoredRun(config.project, store.layout.run_id).manifest)
