"""Finding a playbook's file, from its path or from the name of a shipped playbook."""

import os
from pathlib import Path

from looppool.errors import UsageError, suggest
from looppool.types.source import KeyPath, Source, pointer

_PACKAGE = Path(__file__).resolve().parent.parent


def shipped_folder() -> Path:
    """The folder that holds `playbooks/` and `prompts/`, in the wheel or in a checkout."""
    in_wheel = _PACKAGE / "shipped"
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent


def shipped_playbooks() -> dict[str, Path]:
    files = sorted((shipped_folder() / "playbooks").glob("*.yml"))
    return {file.stem: file for file in files if not file.name.startswith("test_")}


def is_shipped(source: Source, path: KeyPath) -> bool:
    """True if the key at `path` is written in a shipped playbook, and not in the user's own."""
    place = source.places.get(pointer(path))
    return place is not None and Path(place.file).parent == shipped_folder() / "playbooks"


def locate(reference: str, folder: str | Path) -> str:
    """The absolute path of a playbook: a file relative to `folder`, or else a shipped name."""
    path = os.path.abspath(os.path.join(folder, os.path.expanduser(reference)))
    if os.path.isfile(path):
        return path
    if shipped := shipped_playbooks().get(reference):
        return str(shipped)
    nearby = [file.name for file in Path(folder).glob("*.y*ml")]
    way_out = suggest(reference, [*shipped_playbooks(), *nearby])
    raise UsageError(f"{reference!r} is neither a file nor a shipped playbook ({way_out})")
