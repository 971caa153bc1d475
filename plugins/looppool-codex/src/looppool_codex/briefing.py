"""What codex is told, in its developer instructions, of how things stand."""

from collections.abc import Iterator

from looppool import SpawnRequest
from looppool_codex.permissions import only_reads

_UNATTENDED = (
    "A program has started you, and nobody is watching. Nobody can answer a question or approve "
    "anything, so decide for yourself."
)
_DENIED = (
    "What is denied stays denied. Do not try it again, or in other words. Carry on without it, "
    "and say in your reply what you could not do or check."
)


def briefing(request: SpawnRequest) -> str:
    """Return the briefing, which is empty for a role with no tools."""
    if request.config["tools"] == ():
        return ""
    return "\n\n".join(["# How things stand", _UNATTENDED, *_rights(request), _DENIED])


def _rights(request: SpawnRequest) -> Iterator[str]:
    config, access = request.config, request.access
    if only_reads(config):
        yield "You may read files, and may not change any. You may run any command that only reads."
    else:
        yield "You may run any command."
    if access.commands:
        yield "\n    ".join(["The project's own commands are:", *access.commands])
    if access.sandbox or config["permissions"] != "bypass":
        yield " ".join(_confinement(request))
    if protected := config.get("protect"):
        yield f"Do not change, add or delete these, since that is undone: {', '.join(protected)}"


def _confinement(request: SpawnRequest) -> Iterator[str]:
    config, sandbox = request.config, request.access.sandbox
    yield "Your commands run in a sandbox."
    if not only_reads(config):
        yield "Write only in the working folder and in the temporary one."
        yield "git can read, but cannot stage, commit or stash: leave changes in the files."
    elif sandbox:
        yield "They can write only in $TMPDIR."
    has_network = sandbox.network if sandbox else config["permissions"] == "shell"
    if not has_network:
        yield "There is no network, so nothing can be installed."
