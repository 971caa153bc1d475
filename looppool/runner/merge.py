"""A play in a worktree: setup, the play itself, and then commit, verify and merge.

A merge is made and verified in the play's own worktree. The user's branch then only ever moves
by a fast-forward, which git refuses where it would overwrite their uncommitted work.
"""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from looppool.errors import LooppoolError, WorkspaceError
from looppool.runner.lane import Lane
from looppool.runner.loop import play_lane
from looppool.runner.request import bare_request, fill_prompt
from looppool.store.layout import slug
from looppool.types.outcomes import Ending, Outcome
from looppool.types.playbook import SHELL, Role, Workspace
from looppool.types.records import Committed, Merged, Prepared
from looppool.types.text import shorten
from looppool.workspace.worktree import Repository, Worktree

if TYPE_CHECKING:
    from looppool.runner.play import Play

_MERGE_ATTEMPTS = 100
"""The user, or a play on another machine, may move the branch while a merge is being verified."""


def play_in_worktree(play: "Play", repository: Repository, resumed: bool) -> Ending:
    workspace = play.playbook.workspace or Workspace()
    worktree = Worktree(
        repository, play.run.store.layout.worktrees / slug(play.id), play.run.uplink
    )
    if play.state.merged and play.state.conclusion:
        worktree.remove(with_branch=True)
        return play.state.conclusion
    if branched := worktree.open(play.state, from_latest=workspace.merge, resumed=resumed):
        play.write(branched)
    lane = play.enter(worktree.cwd)
    if workspace.setup and not play.state.prepared:
        if problem := _run(lane, "setup", workspace):
            return problem
        play.write(Prepared())
    ending = play_lane(lane)
    if ending.outcome is Outcome.INTERRUPTED:
        return ending
    play.end_conversations(ending.outcome)
    summary = shorten(play.run.masker.text(ending.reason), 2000).replace("\0", "")
    commit = worktree.commit(f"{play.id}: {ending.outcome}\n\n{summary}\n", play.state.branch_start)
    play.write(Committed(commit=commit))
    play.journal.sync()
    play.files.freeze()
    try:
        if ending.outcome is Outcome.COMPLETED:
            check = (
                _merge(lane, worktree, commit, workspace)
                if workspace.merge
                else _run(lane, "verify", workspace)
            )
            ending = _kept(check, worktree) if check else ending
    except LooppoolError as error:
        ending = _kept(Ending(Outcome.FAILED, str(error)), worktree)
    worktree.remove(with_branch=play.state.merged)
    return ending


def _kept(problem: Ending, worktree: Worktree) -> Ending:
    where = f"the work is on branch {worktree.branch}; `looppool resume` tries again from there"
    return replace(problem, reason=f"{problem.reason}\n({where})")


def _merge(lane: Lane, worktree: Worktree, commit: str, workspace: Workspace) -> Ending | None:
    repository, control = worktree.repository, lane.play.run.control
    into = repository.manifest.base_branch or ""
    with repository.merging:
        for _ in range(_MERGE_ATTEMPTS):
            if control.interrupted.raised:
                return control.halt_ending
            base = worktree.trunk.latest()
            merged = _merge_onto(lane.play, worktree, base, commit, into)
            if problem := _run(lane, "verify", workspace):
                return problem
            if worktree.trunk.advance(base, merged):
                lane.write(Merged(commit=merged, into=into))
                return None
    raise WorkspaceError(f"{into} kept moving while the merge was verified")


def _merge_onto(play: "Play", worktree: Worktree, base: str, commit: str, into: str) -> str:
    git, start = worktree.git, play.state.branch_start
    if start and start != base and not git.holds(base, start) and git.holds(commit, start):
        raise WorkspaceError(
            f"{into} was rewritten during the play, and a merge would bring back what was dropped "
            f"(run `git rebase --onto {into} {start[:12]} {worktree.branch}`, then go back)"
        )
    git("checkout", "--quiet", "--force", "--detach", base)
    message = f"Merge {play.id}"
    try:
        git("merge", "--quiet", "--ff", "--no-edit", "-m", message, commit)
    except WorkspaceError:
        if conflicts := git.paths("diff", "-z", "--name-only", "--diff-filter=U"):
            raise WorkspaceError(f"conflict with {into} in {', '.join(conflicts)}") from None
        raise
    return git("rev-parse", "HEAD")


def _run(lane: Lane, key: str, workspace: Workspace) -> Ending | None:
    """Run `setup` or `verify`, if there is one. Returns an ending unless it passed."""
    if not (command := getattr(workspace, key)):
        return None
    role = Role(name=key, kind="run", run=command, timeout=workspace.timeout)
    names = lane.names(None)
    request, host = bare_request(lane, role, 0, names)
    fill_prompt(request, lane, role, names, ())
    host.purpose = key
    result = host.run([*SHELL, request.prompt], merge_stderr=True)
    host.end()
    if result.interrupted:
        return lane.play.run.control.halt_ending
    if result.ok:
        return None
    output = shorten(lane.play.run.masker.text(result.output.strip()), 2000)
    problem = f"workspace.{key} failed, {result.error}\n{output}".strip()
    return Ending.caused_by(f"workspace.{key}", Outcome.FAILED, problem)
