"""Listing the available playbooks. No plugin is loaded, so listing runs nobody's code."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from looppool.errors import UsageError
from looppool.playbook.discovery import shipped_playbooks
from looppool.playbook.loader import read_extended
from looppool.playbook.values import fields_of
from looppool.playbook.yaml import mapping, read_yaml
from looppool.system.files import read_text
from looppool.types.playbook import KINDS, PlaybookKeys

_PLAYBOOK_KEY = re.compile(r"""(^|[{,])[^\S\n]*["']?(roles|extends)["']?\s*:""", re.M)
_KIND_KEY = re.compile(rf"\b({'|'.join(KINDS)}) *:")


class CatalogEntry(Struct, frozen=True):
    name: str
    """The name or path to give to `looppool play`."""
    shipped: bool
    description: str = ""
    vars: dict[str, Any] = {}
    readable: bool = True


def shipped() -> list[CatalogEntry]:
    return [_entry(name, file, is_shipped=True) for name, file in shipped_playbooks().items()]


def local(folder: Path) -> Iterator[CatalogEntry]:
    """Yield the playbooks in a folder, and in the folders directly under it."""
    ours = {file.resolve() for file in shipped_playbooks().values()}
    for pattern in ("[!.]*.y*ml", "[!.]*/[!.]*.y*ml"):
        for file in sorted(folder.glob(pattern)):
            if os.path.isfile(file) and file.resolve() not in ours and _is_playbook(file):
                yield _entry(str(file), file.absolute(), is_shipped=False)


def _is_playbook(file: Path) -> bool:
    """True if a file looks like a playbook. Other tools' files have `roles` and `extends` too."""
    try:
        if not _PLAYBOOK_KEY.search(text := read_text(file)):
            return False
        data = read_yaml(str(file), []).data
    except OSError:
        return False
    except UsageError:
        return bool(_KIND_KEY.search(text))
    if not isinstance(data, dict):
        return False
    if any(mapping(role).keys() & KINDS.keys() for role in mapping(data.get("roles")).values()):
        return True
    others = data.keys() - {"extends"}
    is_ours = not others or bool(others & fields_of(PlaybookKeys).keys())
    return isinstance(data.get("extends"), str) and is_ours


def _entry(name: str, file: Path, *, is_shipped: bool) -> CatalogEntry:
    try:
        data = read_extended(str(file), []).data
    except UsageError:
        return CatalogEntry(name, is_shipped, readable=False)
    description = " ".join(str(data.get("description") or "").split())
    return CatalogEntry(name, is_shipped, description, mapping(data.get("vars")))
