"""Before a resume: what another run or a person has done to the run's tasks meanwhile."""

from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from looppool.playbook import variables
from looppool.rules.state import State
from looppool.run.backlog import in_other_runs, runs_with_tasks, without
from looppool.run.config import Config
from looppool.run.matrix import Matrix
from looppool.run.run import Run
from looppool.tasks import words
from looppool.tasks.files import entries_in
from looppool.tasks.trailers import Trailers
from looppool.types.tasks import DEFERRED, REOPENED, Backlog, Task
from looppool.workspace.git import Git

_FINISHED = "finished"


def catch_up(run: Run, backlog: Backlog) -> dict[str, str]:
    """Bring the run's backlog up to date, and return the plays that are over, with the reason.

    Those of them that never began are taken out of the run. Open tasks get their latest text.
    """
    manifest, workspace = run.manifest, run.config.playbook.workspace
    if Git(run.config.project).branch() != (manifest.base_branch or ""):
        return {}  # another branch's files say nothing of these tasks
    names = {i: values[backlog.variable] for i, values in manifest.plays.items()}
    states = {i: journal.state for i, journal in run.journals.items()}
    begun = {names[i] for i in names if states[i].source}
    now = _read_again(run.config, backlog, has_pending=not begun.issuperset(names.values()))
    reasons = dict(_changes(run, backlog, now, begun))
    over = {i: reasons[names[i]] for i in names if names[i] in reasons and states[i].is_resumable}
    finished = {name for name, reason in reasons.items() if reason == _FINISHED}
    held = {name: why for name, why in backlog.held.items() if name not in begun}
    held |= {name: reasons[name] for name in reasons.keys() - finished}
    latest = {
        name: task
        for name, task in now.items()
        if task and _is_open(task) and backlog.tasks[name].text  # only the run's own have a text
    }
    backlog = replace(backlog, tasks=backlog.tasks | latest, held=held)
    if workspace and workspace.merge:  # or else plays start from the run's first commit
        backlog = without(backlog, finished)
    staying = [i for i in names if i not in over or states[i].source]
    run.keep_only(staying or list(names), backlog)  # a run cannot be left with no play
    return over


def _changes(
    run: Run, backlog: Backlog, now: Mapping[str, Task | None], begun: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield each task that the run must not play, or must not count as merged, with the reason."""
    manifest = run.manifest
    merged = set()
    own = set()  # if these have changed, that may be this run's doing
    for play_id, values in manifest.plays.items():
        name = values[backlog.variable]
        state = run.journals[play_id].state
        # What an executor merges is on a remote, which the user's checkout may lag behind.
        if state.merge_commit and manifest.away is None and not backlog.is_shared:
            merged.add(name)
        elif play_id in (manifest.away or ()) or _is_landing(run, state):
            own.add(name)
    others = [other for other in runs_with_tasks(run.config.project) if other.id != manifest.id]
    taken = dict(in_other_runs(others, backlog))
    # An agent may itself take its task off a tracker's list, or out of the user's checkout.
    may_go_missing = backlog.form == "other" or not run.config.playbook.workspace
    for name, task in now.items():
        if name in merged:
            if task and not words.is_finished(task.status):
                yield name, REOPENED
        elif name in own or (may_go_missing and name in begun and not task):
            continue
        elif not task:
            yield name, "gone"
        elif not _is_open(task):
            yield name, _FINISHED if words.is_finished(task.status) else DEFERRED
        elif name in taken:
            yield name, taken[name]


def _is_open(task: Task) -> bool:
    return not (words.is_finished(task.status) or words.is_deferred(task.status))


def _is_landing(run: Run, state: State) -> bool:
    """True if a play's own merge may be why its task looks finished, perhaps only in part."""
    if not (verified := state.verified):
        return False
    if state.merge_commit or not verified.base:
        return True
    git = Git(run.config.project)
    branch = f"refs/heads/{run.manifest.base_branch}"
    if not ((tip := git.commit_of(branch)) and git.has_commit(verified.commit)):
        return False
    return tip == verified.base or git.holds(branch, verified.commit)


def _read_again(config: Config, backlog: Backlog, *, has_pending: bool) -> dict[str, Task | None]:
    """Each task as it is now, or None if it is gone."""
    tasks = list(backlog.tasks.values())
    if backlog.form != "other":
        paths = {task.path for task in tasks if task.path and (config.project / task.path).exists()}
        entries = entries_in(paths, config.project, is_checklist=backlog.form == "checklist")
        tasks = [entry.task for entry in entries]
    elif has_pending:  # the plays that have begun can go on while a tracker is down
        entries = Matrix(config, variables.resolve(config.playbook, config.given)).entries
        tasks = [entry.task for entry in entries]
    found = {(task.path, task.id): task for task in tasks}
    trailers = Trailers(config.project)
    return {
        name: replace(task, status="done")
        if trailers.have_finished(name, task)
        else found.get((task.path, task.id))
        for name, task in backlog.tasks.items()
    }
