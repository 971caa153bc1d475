"""The trial of a proof's command, before any agent is paid.

With worktrees it is run in a fresh copy, once for the run, and plugins judge what comes of it. In
the user's checkout it is only seen to be a command that can be started.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

from looppool.errors import TemplateError
from looppool.runner.claim import BaseClaim, Interrupted
from looppool.runner.commands import CommandFailed, Commands
from looppool.runner.lane import Lane
from looppool.runner.proof import keys_of
from looppool.runner.request import bare_request, fill_prompt
from looppool.store import layout
from looppool.types.outcomes import Ending, Outcome
from looppool.types.playbook import SHELL, Role
from looppool.types.proof import TestRun
from looppool.types.records import Tried
from looppool.workspace.file_contents import File, Files

_PROGRAM = re.compile(r"([\w./+-]+)(?:\s|$)(?!\s*\()")


def trial(lane: Lane, role: Role, commit: str | None = None) -> Ending | None:
    """Try the command, and return the play's ending if it must not go on.

    `commit` is where its worktree will start. It is None for a play in the checkout.
    """
    play, run, answer = lane.play, lane.play.run, lane.state.answer
    if play.state.spawns:
        return None
    try:
        role = lane.role(role.name)
        command = lane.command(role)
        keys_of(lane, role)
    except TemplateError:  # it uses a name that a route has yet to set
        return None

    def note(stage: Literal["begun", "failed", "passed", "waived"]) -> None:
        lane.write(Tried(command=command, stage=stage))

    with run.control.trial_lock:
        if answer and answer.approved:
            note("waived")
        if not command or any(journal.state.is_tried for journal in run.journals.values()):
            return None
        if halt := run.control.halt_ending:
            if halt.cause == "trial":
                note("failed")
            return halt
        if commit:
            note("begun")
        try:
            problem = _in_a_copy(lane, role, commit) if commit else _unknown_program(lane, role)
        except Interrupted:
            return run.control.halt_ending
        except CommandFailed:  # the play's own `setup` will fail too, and say so
            return None
        if not problem:
            if commit:
                note("passed")
            return None
        note("failed")
        reason = f"No agent was paid, since {problem}\n{_how_to_change(lane, role)}"
        ending = Ending.caused_by("trial", Outcome.PAUSED, reason)
        run.control.halt(ending)
        return ending


def _how_to_change(lane: Lane, role: Role) -> str:
    names, command = lane.names(role), lane.command(role)
    holders = (word for word in re.findall(r"\w+", role.run or "") if names.get(word) == command)
    key = next((f"vars.{name}" for name in holders), f"roles.{role.name}.run")
    return f"For another command, resume with --set '{key}=COMMAND'."


def _unknown_program(lane: Lane, role: Role) -> str | None:
    """Say so if the command's program does not exist, unless the task is to write it."""
    command = lane.command(role)
    is_first = lane.playbook.opening[0].to == role.name
    if is_first or not (word := _PROGRAM.match(command)):
        return None
    if "/" in word[1] and word[1].rpartition("/")[2] in lane.state.task:
        return None
    _, host = bare_request(lane, role, 0, lane.names(role))
    host.purpose = "proof"
    result = host.run([*SHELL, f"command -v {shlex.quote(word[1])}"])
    host.end()
    if result.interrupted:
        raise Interrupted
    return None if result.ok else f"`{command}` cannot run: there is no program {word[1]}."


def _in_a_copy(lane: Lane, role: Role, commit: str) -> str | None:
    with TrialClaim(lane, role, commit) as claim:
        problem = "\n".join(lane.play.run.hook.looppool_trial(claim=claim))
    if problem:  # the user may mend something that no remembered result depends on
        for key in claim.asked:
            lane.play.run.results.forget(key)
    return problem


class TrialClaim(BaseClaim):
    """A claim that has changed nothing. Its first run is the start of the plays' proofs too."""

    obstacle = None
    changed: Sequence[str] = ()
    ignored: Sequence[str] = ()

    def __init__(self, lane: Lane, role: Role, commit: str) -> None:
        request, _ = bare_request(lane, role, 0, lane.names(role))
        fill_prompt(request, lane, role, lane.names(role), ())
        super().__init__(lane, role, request, keys_of(lane, role))
        self._copies, self._commit = lane.play.run.clean_copies(), commit
        self._git, self._prefix = self._copies.repository.git, self._copies.repository.prefix
        self.asked: list[object] = []
        """The keys under which its results are remembered."""

    @cached_property
    def result(self) -> TestRun:
        if self._lane.play.run.uplink:  # the user's checkout is on another machine
            return self.run()
        return self._run_in(None)

    @cached_property
    def files(self) -> Sequence[str]:
        return self._git.at(self._lane.play.cwd).paths(
            "ls-tree", "-rz", "--name-only", self._commit
        )

    @cached_property
    def uncommitted(self) -> Sequence[str]:
        return self._git.at(self._lane.play.cwd).paths("ls-files", "-zmo", "--exclude-standard")

    def before(self, path: str) -> bytes | None:
        name = f"{self._commit}:{self._prefix}{path}"
        return self._git.blobs([name]).get(name)

    after = before

    def run(
        self,
        files: Mapping[str, bytes | None] | None = None,
        *,
        at_start: bool = False,
        with_ignored: bool = False,
        again: bool = False,
        is_secret: bool = False,
        timeout_seconds: float | None = None,
    ) -> TestRun:
        play = self._lane.play
        laid: Files = {
            self._prefix + path: None if content is None else File("100644", content)
            for path, content in (files or {}).items()
        }

        def work_out() -> TestRun:
            with self._copies.borrow(layout.kept(play.info.folder)) as copy:
                copy.check_out(self._commit)
                Commands(self._lane).furnish_clean(copy)
                copy.lay(laid)
                return self._run_in(copy, timeout_seconds, is_secret=is_secret)

        tree = self._git("rev-parse", f"{self._commit}^{{tree}}")
        self.asked.append(self._key(tree, laid, again and "again", is_secret and "secret"))
        return play.run.results.get(self.asked[-1], work_out)
