"""The files that are kept for claude in a play's folder."""

import hashlib

from looppool.store import layout
from looppool.types.spawns import Host, SpawnRequest


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def name_for_role(kind: str, request: SpawnRequest) -> str:
    return f"claude/{kind}-{digest(str([request.lane, request.role]))}"


def file_with(text: str, host: Host, name: str) -> str:
    """Return the path of a file that holds a text. The `{}` in `name` gets the text's digest."""
    name = f"claude/{name.format(digest(text))}"
    path = layout.saved(host.folder, name)
    return str(path if path.exists() else host.save(name, text.encode(errors="replace")))
