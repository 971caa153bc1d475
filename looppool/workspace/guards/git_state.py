"""What guards ask of git. Outside a repository every answer is empty."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from looppool.errors import WorkspaceError
from looppool.workspace.git import Git, in_repository

_LOOK_CLOSELY = ("core.fsmonitor=false", "core.trustctime=true", "core.checkStat=default")


class Place(NamedTuple):
    top: Path
    prefix: bytes
    algorithm: str
    exclude_files: tuple[Path, ...]


class Checkout:
    def __init__(self, root: Path) -> None:
        self._root = root

    def locate(self) -> Place | None:
        facts = ("--show-toplevel", "--show-prefix", "--show-object-format")
        lines = self._ask("rev-parse", *facts, "--git-path", "info/exclude").split(b"\n")
        if len(lines) != 5:
            return None
        top, _, algorithm, own, _ = map(os.fsdecode, lines)
        configured = os.fsdecode(self._ask("config", "--path", "core.excludesFile")).strip("\n")
        settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        users = Path(top, configured or f"{settings}/git/ignore")
        return Place(Path(top), lines[1], algorithm, (users, self._root / own))

    def tracked(self) -> bytes:
        return self._ask("ls-files", "-z")

    def head(self) -> str | None:
        return self._ask("rev-parse", "--verify", "-q", "HEAD").decode().strip() or None

    def clean_blobs(self) -> dict[str, str]:
        """The blob of each file that git has looked at, and found the same as in its index.

        A line's tag is `H` unless git was told not to look, as by `--assume-unchanged`.
        """
        settings = (word for setting in _LOOK_CLOSELY for word in ("-c", setting))
        try:
            git = Git(self._root)
            differing = git.paths(*settings, "diff-files", "-z", "--name-only", "--relative")
            lines = [line.partition("\t") for line in git.paths("ls-files", "-zsv")]
        except WorkspaceError:
            return {}
        blobs = {path: entry[9:-2] for entry, _, path in lines if entry[0] == "H"}
        for path in differing:
            blobs.pop(path, None)
        return blobs

    def sizes(self, blobs: Collection[str]) -> dict[str, int]:
        """Of those blobs that git has."""
        asked = "\n".join([*blobs, ""]).encode()
        said = self._ask("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked)
        answers = zip(blobs, said.splitlines(), strict=False)
        return {blob: int(size) for blob, size in answers if size.isdigit()}

    def read(self, blobs: Collection[str]) -> dict[str, bytes]:
        """Those blobs that git has."""
        said = self._ask("cat-file", "--batch", stdin="\n".join([*blobs, ""]).encode())
        found, at = {}, 0
        while (end := said.find(b"\n", at)) > 0:
            blob, kind, *size = said[at:end].decode().split()
            at = end + 1
            if kind == "blob":
                found[blob] = said[at : at + int(size[0])]
                at += int(size[0]) + 1
        return found

    def committed_since(self, head: str) -> set[str]:
        names = self._ask("diff-tree", "-rz", "--name-only", "--relative", head, "HEAD")
        return set(os.fsdecode(names).split("\0"))

    def unstage(self, head: str, refused: Mapping[str, str | None]) -> None:
        """Where the index holds a refused blob (None: a deletion), give it `head`'s again."""
        changes = self._ask("diff-index", "--cached", "-z", "--relative", head)
        fields = os.fsdecode(changes).split("\0")
        paths = [
            f":(literal){path}"
            for change, path in zip(fields[::2], fields[1::2], strict=False)
            if refused.get(path, "") == (None if change.endswith("D") else change.split()[3])
        ]
        if paths:
            listed = os.fsencode("\0".join(paths))
            self._ask(
                "reset", "-q", head, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed
            )

    def _ask(self, *args: str, stdin: bytes = b"") -> bytes:
        with suppress(WorkspaceError):
            return Git(self._root).raw(*args, stdin=stdin) if in_repository(self._root) else b""
        return b""
