"""What `looppool.diff` and `looppool.undo` give."""

from pathlib import Path

from msgspec import Struct


class Patch(Struct, frozen=True, kw_only=True):
    """The work of some plays."""

    content: bytes
    """What `git apply` takes, with paths from the top of the repository, or else the statistics."""
    files: tuple[str, ...] = ()
    """The paths that are in it."""
    notes: tuple[str, ...] = ()
    """Sentences for people, which say what is not in it, and why."""

    @property
    def text(self) -> str:
        """The content as text, with any bytes that are not UTF-8 replaced."""
        return self.content.decode(errors="replace")


class UndoResult(Struct, frozen=True, kw_only=True):
    """What `undo` did about one play."""

    play: str
    """The play's id."""
    undone: bool
    """False if the play had changed nothing, or was undone already."""
    how: str
    """A sentence for people, which says what was done."""
    commit: str | None = None
    """The commit that reverts its work, if one was made."""
    saved: Path | None = None
    """The patch that brings back what was removed from the files, or with a branch."""
    notes: tuple[str, ...] = ()
    """Sentences for people, which say what was left in place, such as a pushed branch."""
