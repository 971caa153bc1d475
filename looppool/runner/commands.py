"""The commands under `workspace`: `setup`, `verify` and `publish`."""

import re
from collections.abc import Sequence

from looppool.runner.lane import Lane
from looppool.runner.request import bare_request, fill_prompt
from looppool.types.outcomes import Ending, Outcome
from looppool.types.playbook import SHELL, Role, Workspace
from looppool.types.text import shorten
from looppool.workspace.clean_copy import CleanCopy
from looppool.workspace.working_copy import WorkingCopy

_OUTPUT_CHARS = 2000
_SAID = ("message", "reply", "replies", "history", "proof")
"""The names in templates that hold what agents and tests have said."""
_OWN_VARIABLE = re.compile(r"LOOPPOOL_(?:PLAY|WORKER)")
_BUILDS = re.compile(
    r"\b(build|compile|generate|tsc|make)\b|\binstall(\s+(?!-e\b|--editable)-\S+)*\s+['\"]?\.(?!\w)"
)
"""Matches a `setup` that seems to make something from the project's own code."""


class CommandFailed(Exception):
    """A command did not pass, or was interrupted."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def require_no_interrupt(lane: Lane) -> None:
    """Raise `CommandFailed` if the run has been interrupted."""
    control = lane.play.run.control
    if control.interrupted.raised and control.halt_ending:
        raise CommandFailed(control.halt_ending)


class Commands:
    def __init__(self, lane: Lane) -> None:
        self._lane, self._workspace = lane, lane.playbook.workspace or Workspace()

    def text(self, key: str) -> str:
        """A command as people would read it. It is empty if there is none."""
        lane, command = self._lane, getattr(self._workspace, key)
        return lane.templates.command(command, lane.names(None)).display.strip() if command else ""

    def patterns(self) -> Sequence[str]:
        """The entries of `workspace.copy`. A template among them may give a list, or nothing."""
        entries = self._lane.value(self._workspace.copy, self._lane.names(None))
        lists = (entry if isinstance(entry, list) else [entry] for entry in entries)
        return [str(pattern) for patterns in lists for pattern in patterns if pattern]

    def furnish(self, copy: WorkingCopy, *, with_setup: bool = True) -> None:
        with copy.furnishing(self.patterns(), self.text("setup")):
            if with_setup:
                self.run("setup", copy)

    def furnish_clean(self, copy: CleanCopy) -> None:
        """Run `setup` again only if it builds, or if it or what it is to install differs."""
        setup = self.text("setup")
        env = self._lane.play.environment({}, copy)
        variables = [env[name] for name in _OWN_VARIABLE.findall(setup)]
        recipe = (self.patterns(), setup, variables, copy.dependency_files() if setup else None)
        if recipe == copy.recipe and not _BUILDS.search(setup):
            copy.reuse()
        else:
            copy.unfurnish()
            self.furnish(copy)
            copy.remember(recipe)

    def run(self, key: str, copy: WorkingCopy) -> str:
        """Run a command if there is one, and return its output. Raises `CommandFailed`."""
        if not self.text(key):
            return ""
        lane, workspace = self._lane, self._workspace
        role = Role(
            name=key,
            kind="run",
            run=getattr(workspace, key),
            timeout=workspace.timeout,
            sandbox=None if key == "verify" else False,  # the others install and push
        )
        names = lane.names(None)
        if key == "publish":  # what agents and tests said may be about to leave the machine
            names |= {name: lane.play.run.masker.within(names[name]) for name in _SAID}
        request, host = bare_request(lane, role, 0, names, copy)
        fill_prompt(request, lane, role, names, ())
        host.purpose, host.timeout_key = key, "workspace.timeout"
        # What `publish` is to report, such as an address, must not be lost among its warnings.
        result = host.run([*SHELL, request.prompt], merge_stderr=key != "publish")
        host.end()
        output = lane.play.run.masker.text(result.output.strip())
        if result.interrupted:
            require_no_interrupt(lane)
        if not result.ok:
            output = "" if output in (result.error or "") else shorten(output, _OUTPUT_CHARS)
            problem = f"workspace.{key} failed, {result.error}\n{output}".strip()
            raise CommandFailed(Ending.caused_by(f"workspace.{key}", Outcome.FAILED, problem))
        return output
