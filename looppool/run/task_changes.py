"""Before a resume: what another run or a person has done to the run's tasks meanwhile."""

from msgspec.structs import replace

from looppool.playbook import variables
from looppool.rules.state import State
from looppool.run.backlog import without
from looppool.run.config import Config
from looppool.run.matrix import Matrix
from looppool.run.run import Run
from looppool.tasks import words
from looppool.tasks.files import entries_in
from looppool.tasks.trailers import Trailers
from looppool.types.tasks import DEFERRED, Backlog, Task
from looppool.workspace.git import Git


def catch_up(run: Run, backlog: Backlog) -> dict[str, str]:
    """Returns the plays that are no longer to be played, with the reason.

    Those of them that never began are taken out of the run. Open tasks get their latest text.
    """
    manifest, workspace = run.manifest, run.config.playbook.workspace
    if Git(run.config.project).branch() != (manifest.base_branch or ""):
        return {}  # another branch's files say nothing of these tasks
    names = {i: values[backlog.variable] for i, values in manifest.plays.items()}
    states = {i: journal.state for i, journal in run.journals.items()}
    own = {names[i] for i in names if i in (manifest.away or ()) or _is_landing(run, states[i])}
    begun = {names[i] for i in names if states[i].source}
    tasks, reasons = dict(backlog.tasks), {}
    for name, task in _read_again(run.config, backlog, bool({*names.values()} - begun)).items():
        if name in own or (name in begun and not task):
            continue
        if not task or words.is_deferred(task.status):
            reasons[name] = DEFERRED if task else "gone"
        elif words.is_finished(task.status):
            reasons[name] = "finished"
        elif tasks[name].text:
            tasks[name] = task
    over = {i: reasons[names[i]] for i in names if names[i] in reasons and states[i].is_resumable}
    finished = {name for name, reason in reasons.items() if reason == "finished"}
    held = backlog.held | {name: reasons[name] for name in reasons.keys() - finished}
    backlog = replace(backlog, tasks=tasks, held=held)
    if workspace and workspace.merge:  # or else plays start from the run's first commit
        backlog = without(backlog, finished)
    run.keep_only([i for i in names if i not in over or states[i].source] or list(names), backlog)
    return over


def _is_landing(run: Run, state: State) -> bool:
    """True if a play's own merge may be why its task looks finished, perhaps only in part."""
    if not (verified := state.verified) or state.merge_commit or not verified.base:
        return verified is not None
    git, tip = Git(run.config.project), f"refs/heads/{run.manifest.base_branch}"
    is_stored = git.commit_of(tip) and git.commit_of(f"{verified.commit}^{{commit}}")
    return bool(is_stored) and (
        git.commit_of(tip) == verified.base or git.holds(tip, verified.commit)
    )


def _read_again(config: Config, backlog: Backlog, has_pending: bool) -> dict[str, Task | None]:
    """Each task as it is now, or None if it is gone."""
    tasks = list(backlog.tasks.values())
    if backlog.form != "other":
        paths = {task.path for task in tasks if task.path and (config.project / task.path).exists()}
        entries = entries_in(paths, config.project, is_checklist=backlog.form == "checklist")
        tasks = [entry.task for entry in entries]
    elif has_pending:  # the plays that have begun can go on while a tracker is down
        entries = Matrix(config, variables.resolve(config.playbook, config.given)).entries
        tasks = [entry.task for entry in entries]
    found, trailers = {(task.path, task.id): task for task in tasks}, Trailers(config.project)
    return {
        name: replace(task, status="done")
        if trailers.have_finished(name, task)
        else found.get((task.path, task.id))
        for name, task in backlog.tasks.items()
    }
