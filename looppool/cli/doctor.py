"""`looppool doctor`. It calls no model, so it costs nothing."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from looppool.agents.claude import sandbox
from looppool.agents.claude.command_line import (
    OLDEST_VERSION,
    TESTED_VERSION,
    find_claude,
    version_in,
)
from looppool.agents.claude.failures import LOGIN
from looppool.agents.claude.payer import payer
from looppool.cli.arguments import Parser
from looppool.errors import WorkspaceError
from looppool.system import bubblewrap
from looppool.system.terminal import printable
from looppool.types.limits import MIB
from looppool.workspace.git import Git, in_repository

_TIMEOUT_SECONDS = 30
_OLDEST_GIT = (2, 29, 0)
_GIB = 1024 * MIB
_LEAST_FREE_BYTES = _GIB


class Diagnosis(NamedTuple):
    subject: str
    status: Literal["ok", "warning", "error"]
    text: str


def parser() -> Parser:
    parser = Parser("doctor", epilog="The exit code is 1 if there is an error, and else 0.")
    parser.add_json("print one list on stdout")
    return parser


def main(argv: Sequence[str]) -> int:
    args = parser().parse(argv)
    project = Path.cwd()
    diagnoses = [*_claude(project), *_git(project), _sandbox(), _disk(project)]
    if args.json:
        print(json.dumps([diagnosis._asdict() for diagnosis in diagnoses]))
    else:
        print(printable("\n".join(f"{d.status:<8} {d.subject:<8} {d.text}" for d in diagnoses)))
    return 1 if any(diagnosis.status == "error" for diagnosis in diagnoses) else 0


def _claude(project: Path) -> Iterator[Diagnosis]:
    try:
        claude = find_claude(os.environ)
    except FileNotFoundError as error:
        yield Diagnosis("claude", "error", str(error))
        return
    said = _output(claude, "--version")
    if not (version := version_in(said)):
        yield Diagnosis("claude", "error", f"{claude} gave no version: {said} (install it again)")
        return
    found = f"{_dotted(version)} at {claude}"
    if version < OLDEST_VERSION:
        older = f"older than {_dotted(OLDEST_VERSION)}, the oldest that looppool was tried with"
        yield Diagnosis("claude", "warning", f"{found} is {older} (run `claude update`)")
    elif version < TESTED_VERSION:
        lacks = f"`session: terminal` and the sandbox need {_dotted(TESTED_VERSION)}"
        yield Diagnosis("claude", "ok", f"{found}; {lacks}")
    else:
        yield Diagnosis("claude", "ok", found)
    login = _login(claude)
    yield login
    if login.status != "error":
        who = payer(os.environ, {}, project)
        text = "; ".join(part for part in (who.name, who.warning) if part)
        yield Diagnosis("paid by", "warning" if who.warning else "ok", text)
    if os.geteuid() == 0:
        refusal = "claude refuses `permissions: bypass` to root (use `shell`, or another user)"
        yield Diagnosis("user", "warning", refusal)


def _login(claude: str) -> Diagnosis:
    try:
        status = json.loads(_output(claude, "auth", "status"))
        if not status["loggedIn"]:
            return Diagnosis("login", "error", f"claude is not logged in ({LOGIN})")
    except (ValueError, LookupError, TypeError):
        return Diagnosis("login", "warning", "claude did not say (try `claude auth status`)")
    method = status.get("authMethod", "logged in")
    return Diagnosis("login", "ok", f"{method}; only a request can show that it is still good")


def _git(project: Path) -> Iterator[Diagnosis]:
    if not (version := version_in(_output("git", "--version"))):
        yield Diagnosis("git", "error", "git was not found on PATH (install it)")
        return
    if version < _OLDEST_GIT:
        needs = f"worktrees need {_dotted(_OLDEST_GIT)} (update it)"
        yield Diagnosis("git", "warning", f"{_dotted(version)}, and {needs}")
    else:
        yield Diagnosis("git", "ok", _dotted(version))
    try:
        yield _project(project)
    except WorkspaceError as error:
        yield Diagnosis("project", "warning", str(error))


def _project(project: Path) -> Diagnosis:
    git = Git(project)
    if not (in_repository(project) and git.commit_of("HEAD")):
        risk = "no commit here, so an agent's changes cannot be undone (`git init`, and commit)"
        return Diagnosis("project", "warning", risk)
    if git("status", "--porcelain"):
        risk = "uncommitted changes will be mixed with an agent's (commit them first)"
        return Diagnosis("project", "warning", risk)
    return Diagnosis("project", "ok", f"{project} is committed")


def _sandbox() -> Diagnosis:
    """Only a run that asks for a sandbox needs one, so the lack of one is no error."""
    if why := sandbox.obstacle(os.environ) or bubblewrap.obstacle():
        return Diagnosis("sandbox", "warning", f"--sandbox would be refused: {why}")
    if excluded := ", ".join(sandbox.excluded_commands(os.environ)):
        why = "your claude settings list them under sandbox.excludedCommands (remove them there)"
        return Diagnosis("sandbox", "warning", f"it works, but denies {excluded}: {why}")
    return Diagnosis("sandbox", "ok", "bubblewrap starts, and claude has what its own needs")


def _disk(project: Path) -> Diagnosis:
    if not os.access(project, os.W_OK):
        return Diagnosis("disk", "error", f"runs cannot be stored in {project} (allow writing)")
    free = shutil.disk_usage(project).free
    if free < _LEAST_FREE_BYTES:
        return Diagnosis("disk", "warning", f"only {free // MIB} MiB free (make room)")
    return Diagnosis("disk", "ok", f"{free // _GIB:,} GiB free")


def _output(*argv: str) -> str:
    """Return what a program prints, or else why it could not be run."""
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (done.stdout or done.stderr).decode(errors="replace").strip()


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
