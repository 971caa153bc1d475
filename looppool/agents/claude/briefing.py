"""What claude is told, in its system prompt, of how things stand."""

from collections.abc import Iterator

from looppool.agents.claude.settings import runs_any_command
from looppool.types.access import Sandbox
from looppool.types.spawns import SpawnRequest

_UNATTENDED = (
    "A program has started you, and nobody is watching. Nobody can answer a question or approve "
    "anything, so decide for yourself."
)
_PLAINLY = (
    "Type a command plainly, from the working folder. A pipe into `tail` or `grep` is fine. If "
    "you add a shell variable, `$(…)`, `source` or a path outside that folder, the whole line is "
    "denied. Then type it once more without that."
)
_DENIED = (
    "A tool or a plain command that is denied stays denied. Do not try it again, or in other "
    "words. Carry on without it, and say in your reply what you could not do or check."
)


def briefing(request: SpawnRequest) -> str:
    """A role with no tools can be denied nothing, and is told nothing."""
    if request.config.get("tools") == ():
        return ""
    return "\n\n".join(["# How things stand", _UNATTENDED, *_rights(request), _DENIED])


def _rights(request: SpawnRequest) -> Iterator[str]:
    config, access = request.config, request.access
    if config["permissions"] == "read" and not config.get("allow"):
        yield "You may read files, and may not change any."
    if "Bash" in (config.get("tools") or ["Bash"]):
        yield from _commands(request)
    if rules := config.get("allow"):
        yield f"These permission rules allow more: {', '.join(rules)}"
    if access.sandbox:
        yield " ".join(_confinement(access.sandbox, config["permissions"] != "read"))
    if protected := config.get("protect"):
        yield f"Do not change, add or delete these, since that is undone: {', '.join(protected)}"


def _commands(request: SpawnRequest) -> Iterator[str]:
    if runs_any_command(request):
        yield "You may run any command."
        if request.access.commands:
            yield f"The project's own are:\n{_listed(request)}"
        return
    usual = "commands that only read, such as `ls`, `grep` and `git diff`"
    if request.config["permissions"] != "read":
        usual += ", and `mkdir`, `mv` and `rm` in the working folder"
    if request.access.commands:
        yield f"You may run {usual}. You may also run these, with other arguments too:"
        yield _listed(request)
        yield f"Expect any other to be denied, such as `python -c` or `git commit`. {_PLAINLY}"
    else:
        yield f"You may run {usual}. Expect any other to be denied, the tests too. {_PLAINLY}"


def _listed(request: SpawnRequest) -> str:
    return "\n".join(f"    {command}" for command in request.access.commands)


def _confinement(sandbox: Sandbox, may_edit: bool) -> Iterator[str]:
    yield "Your commands run in a sandbox."
    if not sandbox.network:
        yield "There is no network, so nothing can be installed."
    if may_edit:
        yield "Write only in the working folder and in $TMPDIR."
        yield "git can read, but cannot stage, commit or stash: leave changes in the files."
    yield "The folder seems to hold files such as `.bashrc` and `.mcp.json` that cannot be read."
    yield "They are the sandbox's own, so ignore what `git status` or `grep -r` says of them."
