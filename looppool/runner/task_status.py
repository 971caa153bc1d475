"""Finishing a play's task in the commit that merges it.

This is done on top of the merge, and not on the play's branch, where the boxes of neighbouring
tasks would conflict.
"""

from looppool.errors import WorkspaceError
from looppool.runner.lane import Lane
from looppool.tasks.entry import Unreadable
from looppool.tasks.files import mark_done
from looppool.tasks.trailers import FINISHES, MARKS, Trailers
from looppool.workspace.clean_copy import CleanCopy


def finish_task(lane: Lane, copy: CleanCopy, base: str) -> str:
    """Amend the merge that the copy has made onto `base`, and return its commit."""
    git, value = copy.git, lane.play.task_to_finish
    first = lane.play.run.manifest.base_commit
    if value in Trailers(copy.root, f"{first}..{base}").standing:
        raise WorkspaceError("other work has finished its task meanwhile, so this is not merged")
    log = ("log", "--no-show-signature", "--format=%B")
    # If an agent committed all its work itself, no commit has the trailer yet.
    is_named = f"{FINISHES}: {value}" in git(*log, f"{base}..HEAD", "--").split("\n")
    keys = [] if is_named else [FINISHES]
    if _mark(lane, copy):
        keys.append(MARKS)
    if keys:
        trailers = (f"--trailer={key}: {value}" for key in keys)
        message = git.raw(*log, "-1")
        git.commit(git("interpret-trailers", "--no-divider", *trailers, stdin=message), "--amend")
    return git("rev-parse", "HEAD")


def _mark(lane: Lane, copy: CleanCopy) -> bool:
    """Set and stage the task's own status. False if it has none, or that cannot be set."""
    backlog, task = lane.play.run.manifest.backlog, lane.play.info.task
    if not (backlog and task and task.path and task.status) or backlog.form == "other":
        return False
    path = copy.repository.prefix + task.path
    try:
        if not copy.git("ls-files", "--stage", "--", f":(literal){path}").startswith("100"):
            raise Unreadable(f"no commit has {task.path} as a plain file")
        if copy.repository.has_uncommitted(path):
            raise Unreadable(f"{task.path} has uncommitted changes")  # git would refuse the merge
        is_done = mark_done(task, copy.cwd, backlog.done, is_checklist=backlog.form == "checklist")
    except Unreadable as error:
        text = f"the task is not marked as done, since {error} (its commit's trailer finishes it)"
        lane.warn(text, once=True)
        return False
    copy.git.on_paths([path], "add", "--force")
    return is_done
