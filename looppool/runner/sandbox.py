"""A role's sandbox: from its keys and its folder to the paths and the variables that it reaches.

claude, codex and bubblewrap are all given the same `Sandbox`.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from looppool.errors import TemplateError, storing
from looppool.runner.environment import secret_variables
from looppool.runner.lane import Lane
from looppool.runner.proof import keys_of
from looppool.system import bubblewrap
from looppool.types.access import Sandbox
from looppool.types.playbook import Command, Role, SandboxKeys
from looppool.workspace import toolchains
from looppool.workspace.git import find_git_folder
from looppool.workspace.guards.protected import protected_paths
from looppool.workspace.ignore import HOME

if TYPE_CHECKING:
    from looppool.workspace.working_copy import WorkingCopy

_RUN_OUTSIDE = (".git", ".claude", ".codex", ".mcp.json")
"""These say what git or an agent is to run, and it would do so outside the sandbox."""


def sandbox_for(
    lane: Lane, role: Role, keys: SandboxKeys, env: Mapping[str, str], copy: "WorkingCopy | None"
) -> Sandbox:
    """The sandbox for a program in `copy`, or else in the play's own folder."""
    play = lane.play
    run, copy = play.run, copy or play.copy
    cwd, project = copy.cwd if copy else play.cwd, run.info.project
    agent = run.config.agent_of(role)
    uses_bubblewrap = not (agent and agent.has_own_sandbox)
    folders = [copy.root, copy.aside] if copy else [cwd]
    writable = [path.resolve() for path in (*folders, *_located(keys.writable, cwd))]
    for path in writable:
        with storing(path):
            if not path.exists():
                path.mkdir(parents=True)

    covered = [*toolchains.homes(env), *bubblewrap.SCRATCH * uses_bubblewrap]
    sandbox = Sandbox(
        writable=tuple(writable),
        hidden=tuple({path.resolve() for path in covered}.difference(writable)),
        secrets=secret_variables(env, role, agent, run.masker),
        network=keys.network or bool(agent and uses_bubblewrap),  # that agent needs its model
    )
    checkout = list(_checkout(project))
    asked = _located(keys.readable, cwd)
    sandbox = _showing(sandbox, [*checkout, *asked, *_tools(role, env, copy)])

    private = [*toolchains.logins(env), *(folder / "looppool" for folder in checkout[1:])]
    private += [project / HOME, *map(Path, filter(None, [run.manifest.worktrees]))]
    private += _hidden_tests(lane)
    wanted = {*writable, *(path.resolve() for path in asked)}
    sandbox = _hiding(sandbox, (path for path in private if path.resolve() not in wanted))
    sandbox = _hiding(sandbox, [*_located(keys.hide, cwd), *_located(keys.hide, project)])

    fixed = [*checkout[1:], *(folder / name for folder in {cwd, *folders} for name in _RUN_OUTSIDE)]
    fixed += protected_paths(role.protect, cwd) if role.protect else []
    kept = (path for path in _existing(fixed) if sandbox.reach(path) == "writable")
    return replace(sandbox, readable=(*sandbox.readable, *(p for p in kept if p not in wanted)))


def _checkout(project: Path) -> Iterator[Path]:
    """The top of the user's checkout, and then git's folders for it."""
    if not (found := find_git_folder(project)):
        yield project
        return
    yield from found
    if (pointer := found[1] / "commondir").is_file():  # the checkout is itself a worktree
        yield (found[1] / os.fsdecode(pointer.read_bytes()).strip()).resolve()


def _hidden_tests(lane: Lane | None) -> Iterator[Path]:
    while lane:
        with suppress(TemplateError):  # the key uses a name that a route has yet to set
            if lane.prover and (folder := keys_of(lane, lane.prover).hidden):
                yield Path(folder)
        lane = lane.outer


def _tools(role: Role, env: Mapping[str, str], copy: "WorkingCopy | None") -> Iterator[Path]:
    yield from toolchains.toolchains(env)
    yield Path("/etc/resolv.conf")  # it often leads into /run
    for layer in copy.python_layers() if copy else ():
        yield from toolchains.installation(layer / "bin")
    if isinstance(role.agent, Command) and os.path.isabs(program := role.agent.command[0]):
        yield from toolchains.installation(Path(program).parent)


def _showing(sandbox: Sandbox, paths: Iterable[Path]) -> Sandbox:
    """Make paths readable where they are hidden. A link needs its target too."""
    ends = (end for path in paths for end in (path.parent.resolve() / path.name, path.resolve()))
    for path in sorted({end for end in ends if os.path.exists(end)}.difference(sandbox.hidden)):
        if sandbox.reach(path) == "hidden":
            sandbox = replace(sandbox, readable=(*sandbox.readable, path))
    return sandbox


def _hiding(sandbox: Sandbox, paths: Iterable[Path]) -> Sandbox:
    shown = [path for path in _existing(paths) if sandbox.reach(path) != "hidden"]
    return replace(sandbox, hidden=tuple(sorted({*sandbox.hidden, *shown})))


def _existing(paths: Iterable[Path]) -> list[Path]:
    return sorted({path.resolve() for path in paths if os.path.exists(path)})


def _located(paths: Iterable[str], folder: Path) -> list[Path]:
    return [Path(os.path.normpath(folder / os.path.expanduser(path))) for path in paths if path]
