"""A play in a worktree: `setup`, the play itself, and then commit, verify, merge and publish.

Each step can be taken again after a kill, and what is done already is told by the journal.
"""

import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from looppool.errors import LooppoolError, TemplateError, WorkspaceError
from looppool.rules.routes import hand_back
from looppool.runner.commands import CommandFailed, Commands
from looppool.runner.commit_message import commit_message, is_own, summary
from looppool.runner.lane import Lane
from looppool.runner.loop import play_lane
from looppool.runner.merge import Merger
from looppool.runner.verify import Hindrance, Verifier
from looppool.store import layout
from looppool.types.outcomes import Ending, Outcome
from looppool.types.playbook import Role, Workspace
from looppool.types.records import Committed, HandedBack, Prepared, Published
from looppool.types.text import listed
from looppool.workspace.clean_copy import CleanCopies
from looppool.workspace.git import branch_named
from looppool.workspace.stash import put_back_taken
from looppool.workspace.worktree import Worktree

if TYPE_CHECKING:
    from looppool.runner.play import Play

_HOW_TO_RESOLVE = (
    "Other work was merged meanwhile, and yours cannot be until this is resolved: {reason}.\n"
    "Edit those files so that they keep the intent of both sides, and remove the conflict markers. "
    "A file without markers was deleted by one side: keep it or delete it. You need not run git."
)
_HOW_TO_INCLUDE = (
    "Your work cannot be merged, since no commit would hold all of it: {reason}\n"
    "Put what the change needs where git does not ignore it, or make an exception in .gitignore."
)


class WorktreePlay:
    def __init__(self, play: "Play", copies: CleanCopies) -> None:
        self._play, self._workspace = play, play.playbook.workspace or Workspace()
        kept = layout.kept(play.info.folder)
        self._worktree = Worktree(copies.repository, layout.slug(play.id), play.run.uplink, kept)
        self._worktree.branch = play.state.branch or self._worktree.branch
        self._lane = lane = Lane(play, play.playbook)
        self._commands = Commands(lane)
        self._verifier = Verifier(lane, self._worktree, copies)
        self._merger = Merger(lane, self._worktree, copies)

    def play(self) -> Ending:
        play = self._play
        self._merger.finish_cut_off_merge()
        is_over = play.state.published is not None or not self._workspace.publish
        if play.state.merge_commit and play.state.conclusion and is_over:
            return self._put_away(play.state.conclusion)
        prover = self._lane.prover
        if prover and not play.state.branch and (halt := self._try(prover)):
            return halt
        try:
            self._open()
        except CommandFailed as failure:
            return failure.ending
        while (ending := play_lane(self._lane)).outcome is not Outcome.INTERRUPTED:
            play.run.control.require_project()
            play.end_conversations(ending.outcome)
            if ending.outcome is not Outcome.COMPLETED:
                self._commit(ending)
                return self._put_away(ending)
            if final := self._land(ending):
                return final
        return ending

    def _try(self, prover: Role) -> Ending | None:
        """The trial comes before the branch, which is then made from what the user has mended."""
        from looppool.runner.trial import trial

        self._play.load_functions(self._play.cwd)
        commit = self._worktree.first_commit(from_latest=bool(self._workspace.merge))
        return trial(self._lane, prover, commit)

    def _open(self) -> None:
        play, worktree = self._play, self._worktree
        name = None if play.state.branch else self._branch_name()
        if branched := worktree.open(play.state, name, from_latest=bool(self._workspace.merge)):
            play.write(branched)
            worktree.save_notes()
        if play.state.spawns and not play.state.conclusion:
            self._uncommit()
        play.enter(worktree.cwd, worktree)
        needs_setup = bool(self._workspace.setup) and not play.state.prepared
        if needs_setup or not worktree.notes.is_furnished:
            self._warn_of_what_is_lacking()
            self._commands.furnish(worktree, with_setup=needs_setup)
            if needs_setup:
                play.write(Prepared())
        worktree.restore_kept(layout.kept_files(play.info.folder).get(worktree.kept, ()))

    def _branch_name(self) -> str | None:
        if not (template := self._workspace.branch):
            return None
        lane, git = self._lane, self._worktree.repository.git
        self._play.load_functions(self._play.run.info.project)
        name = branch_named(lane.text(template, lane.names(None)))
        is_reserved = name.startswith("-") or name in ("HEAD", "@")
        if is_reserved or git.ask("check-ref-format", f"refs/heads/{name}") is None:
            place = lane.templates.place(template)
            raise TemplateError(f"{place}: git allows no branch named {name!r} (change the name)")
        return name

    def _warn_of_what_is_lacking(self) -> None:
        supplies, patterns = self._worktree.repository.supplies, self._commands.patterns()
        if unmatched := supplies.unmatched(patterns):
            self._lane.warn(
                f"workspace.copy finds no {listed(unmatched)} in the project (check the name)"
            )
        is_provided_for = self._commands.text("setup") or supplies.is_asked_for(patterns)
        if not is_provided_for and (lacking := supplies.env_files):
            self._lane.warn(
                f"worktrees lack {listed(lacking)} (if tests need that, give workspace.copy)"
            )

    def _land(self, ending: Ending) -> Ending | None:
        """Returns the play's ending, or None if its work was handed back to a role."""
        play, worktree = self._play, self._worktree
        if not (play.state.merge_commit or self._is_verified):
            if conflicts := worktree.unresolved(self._start, play.state.conflicts):
                reason = f"an unresolved merge in {listed(conflicts)}"
                return self._hand_back(Hindrance(reason, tuple(conflicts)))
            commit, taken = self._commit(ending)
            try:
                if taken:
                    raise WorkspaceError(taken)
                if hindrance := self._verify_and_merge(commit, ending):
                    return self._hand_back(hindrance)
            except CommandFailed as failure:
                return self._put_away(self._naming_the_branch(failure.ending))
            except LooppoolError as error:
                return self._put_away(self._naming_the_branch(Ending(Outcome.FAILED, str(error))))
        try:
            self._publish()
        except CommandFailed as failure:
            way_out = "`looppool resume` tries only this again"
            return replace(failure.ending, reason=f"{failure.ending.reason}\n({way_out})")
        return self._put_away(ending)

    @property
    def _start(self) -> str:
        return self._play.branch_start

    @property
    def _is_verified(self) -> bool:
        """True if only `publish` is left of a play that is not merged."""
        verified = self._play.state.verified
        if not verified or self._workspace.merge or not self._workspace.publish:
            return False
        return verified.commit == self._worktree.git.commit_of("HEAD")

    def _commit(self, ending: Ending) -> tuple[str, str | None]:
        """Returns the commit, and a complaint if that holds a stash of the user's."""
        play, worktree = self._play, self._worktree
        is_later = play.state.evidence.commit is not None
        commit = worktree.commit(lambda: self._message(ending, is_later=is_later), self._start)
        play.write(Committed(commit=commit))
        play.journal.sync()
        taken, notices = put_back_taken(worktree.git, worktree.notes.stashes, self._start, commit)
        if taken and ending.outcome is not Outcome.COMPLETED:  # a completed play fails for it
            notices.append(taken)
        for notice in notices:
            self._lane.warn(notice)
        return commit, taken

    def _message(self, ending: Ending, *, is_later: bool = False) -> str:
        git, prefix = self._worktree.git, self._worktree.repository.prefix
        changed = git.paths("diff-index", "-z", "--cached", "--name-only", self._start)
        changed = [path.removeprefix(prefix) for path in changed]
        return commit_message(self._lane, ending, changed, is_later)

    def _verify_and_merge(self, commit: str, ending: Ending) -> Hindrance | None:
        has_verify = self._verifier.has_command
        if not has_verify and (needed := self._worktree.ignored_modules(self._start)):
            return Hindrance(f"the change uses {listed(needed)}, which git ignores")
        if self._workspace.merge and self._play.state.tries.is_refuted:
            self._lane.warn("it is left on its branch, since the last measurement shows no gain")
        elif self._workspace.merge:
            return self._merger.merge(commit, self._message(ending))
        return self._verifier.verify_unmerged(commit)

    def _hand_back(self, hindrance: Hindrance) -> Ending | None:
        """Give the work to the role that can mend it. If there is none, returns the ending."""
        play, lane = self._play, self._lane
        reason, conflicts, base = hindrance
        told = (_HOW_TO_RESOLVE if conflicts else _HOW_TO_INCLUDE).format(reason=reason.strip())
        decided = hand_back(play.playbook, play.state, lane, told, is_conflict=bool(conflicts))
        if not decided:
            return self._give_up(hindrance, Ending(Outcome.FAILED, reason.strip()))
        if decided.ending:
            ending = replace(decided.ending, reason=decided.ending.reason.replace(told, reason))
            # After a pause there is no role to go back to, so the merge is what `resume` tries.
            is_pause = ending.outcome is Outcome.PAUSED
            play.write(replace(decided, ending=play.state.conclusion if is_pause else ending))
            return self._give_up(hindrance, ending)
        if base:
            self._worktree.move_onto(base, play.files.move_start)
        gist = reason.partition("\n")[0]
        play.write(HandedBack(reason=gist, conflicts=conflicts, start=base, summary=summary(lane)))
        self._uncommit()
        play.write(decided)
        return None

    def _give_up(self, hindrance: Hindrance, ending: Ending) -> Ending:
        """The work stays on its branch, or in the worktree if an agent's merge is unresolved."""
        if hindrance.conflicts and not hindrance.base:  # the markers are in the play's files
            if set(hindrance.conflicts).difference(self._play.state.conflicts):
                where = f"resolve it in {self._worktree.root}, and resume"
                return replace(ending, reason=f"{ending.reason} ({where})")
            self._commit(ending)
        return self._put_away(self._naming_the_branch(ending))

    def _uncommit(self) -> None:
        self._worktree.uncommit(lambda message: is_own(self._lane, message), self._start)

    def _publish(self) -> None:
        state, worktree = self._play.state, self._worktree
        has_changed = state.verified and state.verified.size.files
        if not (has_changed and state.published is None and self._commands.text("publish")):
            return
        self._play.files.freeze()
        if state.merge_commit:
            worktree.switch("-B", worktree.branch, state.merge_commit)
        with worktree.making():
            output = self._commands.run("publish", worktree)
            self._play.write(Published(output=re.split(r"[\r\n]", output)[-1].strip()))
            self._play.journal.sync()

    def _naming_the_branch(self, problem: Ending) -> Ending:
        where = f"the work is on branch {self._worktree.branch}"
        if problem.outcome.resumable:
            where += "; `looppool resume` tries again from there"
        return replace(problem, reason=f"{problem.reason}\n({where})")

    def _put_away(self, ending: Ending) -> Ending:
        """Remove the worktree, and the branch too if all of its work has been merged."""
        play = self._play
        play.files.freeze()
        has_landed = bool(self._workspace.merge) and ending.outcome is Outcome.COMPLETED
        self._worktree.remove((play.state.commit, play.state.merge_commit) if has_landed else ())
        return ending
