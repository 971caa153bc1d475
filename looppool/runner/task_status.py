"""Finishing a play's task in the commit that merges it.

This is done on top of the merge, and not on the play's branch, where the boxes of neighbouring
tasks would conflict.
"""

from looppool.runner.lane import Lane
from looppool.tasks.entry import Unreadable
from looppool.tasks.files import mark_done
from looppool.tasks.trailers import trailer
from looppool.types.records import Warned
from looppool.workspace.clean_copy import CleanCopy


def finish_task(lane: Lane, copy: CleanCopy) -> str:
    """Amend the copy's last commit with the task's status and its trailer, and return it."""
    git, line = copy.git, trailer(lane.play.task_to_finish or "")
    has_marked = _mark(lane, copy)
    message = git("log", "-1", "--no-show-signature", "--format=%B").strip()
    if line not in message.split("\n"):  # the commit is an agent's own, or that of a merge
        git.commit(f"{message}\n\n{line}", "--amend")
    elif has_marked:
        git.commit(message, "--amend")
    return git("rev-parse", "HEAD")


def _mark(lane: Lane, copy: CleanCopy) -> bool:
    backlog, task = lane.play.run.manifest.backlog, lane.play.info.task
    if not (backlog and task and task.path and task.status) or backlog.form == "other":
        return False
    path, checkout = copy.repository.prefix + task.path, copy.repository.git
    literal = f":(literal){path}"
    try:
        if not copy.git("ls-files", "--stage", "--", literal).startswith("100"):
            raise Unreadable(f"no commit has {task.path} as a plain file")
        # git would refuse to move the user's branch.
        if checkout("status", "--porcelain", "--", literal):
            raise Unreadable(f"{task.path} has uncommitted changes")
        has_changed = mark_done(task, copy.cwd, backlog.done, is_checklist=backlog.form != "files")
    except Unreadable as error:
        text = f"the task is not marked as done, since {error} (its commit's trailer finishes it)"
        lane.write(Warned(text=text))
        return False
    copy.git.on_paths([path] * has_changed, "add", "--force")
    return has_changed
