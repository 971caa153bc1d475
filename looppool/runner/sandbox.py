"""A role's sandbox: from its keys and its folder to the paths and the variables that it reaches.

claude, codex and bubblewrap are all given the same `Sandbox`.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from looppool.errors import LooppoolError, TemplateError, storing
from looppool.runner.environment import OFFLINE, secret_variables
from looppool.runner.lane import Lane
from looppool.runner.proof import keys_of
from looppool.system import bubblewrap
from looppool.system.files import remove_if_no_files
from looppool.system.globs import matching
from looppool.types.access import Sandbox
from looppool.types.playbook import Command, Role, SandboxKeys
from looppool.workspace import toolchains
from looppool.workspace.git import find_git_folder
from looppool.workspace.guards.protected import protected_paths
from looppool.workspace.ignore import HOME

if TYPE_CHECKING:
    from looppool.workspace.working_copy import WorkingCopy

_AGENT_FOLDERS = (".claude", ".codex")
_RUN_OUTSIDE = (".git", ".mcp.json", *_AGENT_FOLDERS)
"""These say what git or an agent is to run, and it would do so outside the sandbox."""


def confined(
    lane: Lane, role: Role, keys: SandboxKeys, env: dict[str, str], copy: "WorkingCopy | None"
) -> tuple[dict[str, str], Sandbox]:
    """The environment and the sandbox for a program in `copy`, or else in the play's folder."""
    if shutil.which("go", path=env.get("PATH")):  # with no cache, each command would build it all
        cache = str(lane.play.run.temporary_folder / "go-build")
        env, keys = env | {"GOCACHE": cache}, replace(keys, writable=(*keys.writable, cache))
    sandbox = _sandbox(lane, role, keys, env, copy)
    return env if sandbox.network else OFFLINE | env, sandbox


def _sandbox(
    lane: Lane, role: Role, keys: SandboxKeys, env: Mapping[str, str], copy: "WorkingCopy | None"
) -> Sandbox:
    """Hide the home folder, show what work needs, hide what is private, and fix what must stay."""
    play = lane.play
    run, copy = play.run, copy or play.copy
    cwd, project = copy.cwd if copy else play.cwd, run.info.project
    agent = run.config.agent_of(role)
    uses_bubblewrap = not (agent and agent.has_own_sandbox)
    folders = [copy.root, copy.aside] if copy else [cwd]
    _make_folders(folders)
    opened = [_writable(role, path, cwd) for path in keys.writable if path]
    writable = [path.resolve() for path in (*folders, *opened)]
    # Only what exists can be made read-only.
    for made in _make_folders(cwd / name for name in _AGENT_FOLDERS):
        run.cleanup.callback(remove_if_no_files, made)

    covered = [*toolchains.homes(env), *(bubblewrap.SCRATCH if uses_bubblewrap else ())]
    sandbox = Sandbox(
        writable=tuple(writable),
        hidden=tuple({path.resolve() for path in covered}.difference(writable)),
        secrets=secret_variables(env, role, agent, run.masker),
        network=keys.network or bool(agent and uses_bubblewrap),  # that agent needs its model
    )
    top, *git_folders = _checkout(project)
    asked = _located(keys.readable, cwd)
    linked = toolchains.linked_projects(project, env)
    sandbox = _showing(sandbox, [top, *git_folders, *asked, *linked, *_tools(role, env, copy)])

    private = [*toolchains.logins(env), *(folder / "looppool" for folder in git_folders)]
    private += [project / HOME, *_hidden_tests(lane)]
    if run.manifest.worktrees:
        private.append(Path(run.manifest.worktrees))
    wanted = {*writable, *(path.resolve() for path in asked)}
    sandbox = _hiding(sandbox, (path for path in private if path.resolve() not in wanted))
    if play.copy and play.copy is not copy:  # a clean copy may borrow the play's packages
        sandbox = _showing(sandbox, play.copy.package_folders())
    sandbox = _hiding(sandbox, (p for root in {cwd, project} for p in _matching(keys.hide, root)))

    fixed = [*git_folders, *(folder / name for folder in {cwd, *folders} for name in _RUN_OUTSIDE)]
    fixed += protected_paths(role.protect, cwd) if role.protect else []
    kept = (path for path in _existing(fixed) if sandbox.reach(path) == "writable")
    return replace(sandbox, readable=(*sandbox.readable, *(p for p in kept if p not in wanted)))


def _writable(role: Role, written: str, cwd: Path) -> Path:
    """Only what exists can be opened, so a path that is missing is made, as a folder."""
    (path,) = _located([written], cwd)
    if os.path.lexists(path):
        return path
    problem = f"{role.name}: {written} under sandbox.writable cannot be made"
    if _expanded(written).startswith("$"):
        raise LooppoolError(f"{problem}: its variable is not set (set it, or mend the path)")
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        raise LooppoolError(f"{problem}: {error} (mend the path)") from None
    return path


def _make_folders(paths: Iterable[Path]) -> list[Path]:
    """Returns those that did not exist."""
    missing = [path for path in paths if not os.path.lexists(path)]
    for path in missing:
        with storing(path):
            path.mkdir(parents=True, exist_ok=True)
    return missing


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
    return [Path(os.path.normpath(folder / _expanded(path))) for path in paths if path]


def _matching(globs: Sequence[str], folder: Path) -> Iterator[Path]:
    yield from _located(globs, folder)  # a name such as `[id].key` also stands for itself
    for pattern in map(_expanded, filter(None, globs)):
        yield from (folder / path for path in matching(pattern, folder, hidden=True))


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))
