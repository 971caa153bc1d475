"""Which changes break a role's guards, and how the role is told."""

import os
import stat
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from looppool.system.files import decode
from looppool.system.markdown import split_front_matter
from looppool.types.text import listed
from looppool.workspace.guards.ledger import FileState
from looppool.workspace.guards.originals import FILE_BYTES, Originals
from looppool.workspace.guards.scope import Rules, Scope


class FileChange(NamedTuple):
    before: FileState | None
    after: FileState | None

    @property
    def verb(self) -> str:
        if not self.before:
            return "added"
        return "changed" if self.after else "deleted"


def find(
    root: Path, scope: Scope, changes: Mapping[str, FileChange], originals: Originals
) -> dict[bytes, str]:
    """Map each path that breaks a guard to the key and the change, such as `protect added`."""
    keys = {path: scope.key_for(path) for path in changes}
    return {
        os.fsencode(path): f"{key} {changes[path].verb}"
        for path, key in keys.items()
        if key and not (key == "append_only" and _has_grown(root / path, changes[path], originals))
    }


def _has_grown(file: Path, change: FileChange, originals: Originals) -> bool:
    before, after = change
    if not after or not all(stat.S_ISREG(version.mode) for version in change if version):
        return False
    if not before:
        return True
    try:
        with file.open("rb") as stream:
            content = stream.read(2 * FILE_BYTES)
    except OSError:
        return False
    return any(_body(content).startswith(_body(old)) for _, old in originals.read([before.blob]))


def _body(content: bytes) -> str:
    """Return a file's body, ignoring what editors change: encoding, line ends and outer blanks.

    The result ends in a newline, so that extending the last line counts as rewriting it.
    """
    _, body = split_front_matter(decode(content))
    text = "\n".join(line.rstrip() for line in body.splitlines()).strip("\n")
    return f"{text}\n" if text else ""


def explain(breaches: Mapping[bytes, str], rules: Rules) -> str:
    writable = f"only {listed(rules.writes)}" if rules.writes else "no file"
    rule_of = {
        "protect": "protected",
        "writes": f"this role may change {writable}",
        "append_only": "append-only: below the front matter, text may only be added at the end",
    }
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for path, breach in sorted(breaches.items()):
        key, verb = breach.split()
        found[key, verb].append(os.fsdecode(path))
    return "; ".join(
        f"{verb} {listed(paths)} ({rule_of[key]})" for (key, verb), paths in found.items()
    )
