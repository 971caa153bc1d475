"""Edits of whole files: as a patch, and taken out of files that have changed since."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from looppool.workspace.file_contents import File, Files
from looppool.workspace.git import Git, GitFailed
from looppool.workspace.object_store import ObjectStore

_MOST_CONFLICTS = 127
"""`git merge-file` exits with the number of conflicts, up to this, and with more if it fails."""


class Edit(NamedTuple):
    """None is a file that is not there."""

    before: File | None
    after: File | None


Edits = dict[str, Edit]
"""By their paths from the top of the repository."""


class Entangled(Exception):
    """A later change is to the same lines as the edit that was to be taken out."""


def between(git: Git, old: str, new: str) -> Edits:
    """What leads from one commit to another. Submodules are left out."""
    raw = git.paths("diff-tree", "-r", "-z", "--ignore-submodules", old, new)
    rows = {path: facts[1:].split() for facts, path in zip(raw[::2], raw[1::2], strict=True)}
    blobs = git.blobs({id for _, _, *ids, _ in rows.values() for id in ids})

    def file(mode: str, id: str) -> File | None:
        return File(mode, blobs[id]) if id in blobs else None

    return {
        path: Edit(file(old_mode, old_id), file(new_mode, new_id))
        for path, (old_mode, new_mode, old_id, new_id, _) in rows.items()
    }


def without(edit: Edit, now: File | None, *, by_words: bool = False) -> File | None:
    """A file as it is now, less an earlier edit. Raises `Entangled`.

    Git takes changes of neighbouring lines for a conflict, which `by_words` avoids.
    """
    before, after = edit
    if now in (before, after):
        return before
    if now is None:  # whoever deleted it has taken the edit out too
        return None
    if not (before and after) or any(f.is_link or b"\0" in f.content for f in (before, after, now)):
        if before and after and after.content == now.content:  # only the mode has changed since
            return File(now.mode, before.content)
        raise Entangled
    texts = [file.content for file in (now, after, before)]
    content = _merged_by_words(texts) if by_words else _merged(texts)
    return File(before.mode if now.mode == after.mode else now.mode, content)


def _merged_by_words(texts: list[bytes]) -> bytes:
    """Each word and sign gets a line of its own, in hexadecimal since it may be a line end."""
    lines = ["".join(f"{word.hex()}\n" for word in re.findall(rb"\w+|\W", text)) for text in texts]
    return bytes.fromhex(_merged([text.encode() for text in lines]).decode())


def _merged(texts: list[bytes]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="looppool-") as folder:
        for name, text in zip("abc", texts, strict=True):
            Path(folder, name).write_bytes(text)
        try:
            return Git(Path(folder)).raw("merge-file", "--stdout", "a", "b", "c")
        except GitFailed as error:
            if not 0 < error.exit_code <= _MOST_CONFLICTS:
                raise
            raise Entangled from None


class Patches:
    """Git's own patches of edits, made in a scratch repository that no user's settings reach."""

    def __init__(self, store: ObjectStore) -> None:
        self._store, self._empty = store, store.git("mktree")

    @classmethod
    @contextmanager
    def opened(cls, algorithm: str) -> Iterator["Patches"]:
        with tempfile.TemporaryDirectory(prefix="looppool-") as folder:
            yield cls(ObjectStore(Path(folder, "objects"), Path(folder, "git"), algorithm, None))

    def patch(self, edits: Edits) -> bytes:
        return self._compared(edits, "--patch", "--binary")

    def stat(self, edits: Edits, columns: int) -> bytes:
        return self._compared(edits, f"--stat={columns}")

    def _compared(self, edits: Edits, *form: str) -> bytes:
        old = self._tree({path: edit.before for path, edit in edits.items()})
        new = self._tree({path: edit.after for path, edit in edits.items()})
        return self._store.git.raw("diff-tree", "-r", "-M", *form, old, new)

    def _tree(self, files: Files) -> str:
        there = ((path, file.mode, file.content) for path, file in files.items() if file)
        return self._store.write(self._empty, there)
