"""`looppool diff`: the work of a run's plays, as one patch.

A patch with a mask in it would write that mask into a file. So a file whose change holds a secret
is left out, unless the patch is only for reading.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from looppool.errors import UsageError
from looppool.morning.work import Work, checkout_of
from looppool.store.stored_run import StoredRun
from looppool.system.terminal import one_line
from looppool.types.masker import MASK
from looppool.types.text import listed
from looppool.types.work import Patch
from looppool.workspace.changes import KEY_FILE
from looppool.workspace.edits import Edit, Edits, Patches
from looppool.workspace.file_contents import File
from looppool.workspace.stamps import blob_id

Secrets = Literal["left out", "masked", "shown"]


def diff(
    run: StoredRun,
    play_ids: Sequence[str],
    mask: Callable[[str], str],
    *,
    spawn: int | None = None,
    stat: bool = False,
    secrets: Secrets = "left out",
) -> Patch:
    if spawn and len(play_ids) > 1:
        raise UsageError(
            f"--spawn needs one play, and there are {len(play_ids)} (choose it with -k)"
        )
    checkout = checkout_of(run)
    works = sorted((Work(run, play_id, checkout) for play_id in play_ids), key=Work.merged_at)
    is_alone = len(works) == 1
    content = b""
    files: list[str] = []
    notes: list[str] = []
    with Patches.opened(checkout.algorithm) as patches:
        for work in works:
            part = _Part(work, patches, mask)
            part.gather(spawn, is_alone=is_alone)
            if not stat and secrets != "shown":
                part.hide_secrets(leaves_out=secrets == "left out")
            if part.edits:
                if not is_alone:
                    content += f"# {one_line(work.id)}\n".encode()
                content += part.stat() if stat else patches.patch(part.edits)
            if not work.state.merge_commit and (shared := [p for p in part.edits if p in files]):
                way_out = "so the patch may not apply as a whole: choose one play with -k"
                part.notes.append(f"another play also changed {listed(shared)}, {way_out}")
            files += part.edits
            notes += (note if is_alone else f"{work.id}: {note}" for note in part.notes)
            notes += work.notes
    if not (files or notes):
        notes.append(f"spawn {spawn} changed no file" if spawn else "no file was changed")
    said = tuple(map(mask, dict.fromkeys(notes)))
    return Patch(content=content, files=tuple(dict.fromkeys(files)), notes=said)


@dataclass
class _Part:
    """One play's part of the patch."""

    work: Work
    patches: Patches
    mask: Callable[[str], str]
    edits: Edits = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def gather(self, spawn: int | None, *, is_alone: bool) -> None:
        work = self.work
        if work.state.undone and not is_alone:
            self.notes.append("it has been undone, and is left out")
            return
        if work.state.undone:
            self.notes.append("it has been undone")
        self.edits = work.edits_of(spawn) if spawn else work.edits()
        self.notes += self._gaps(spawn)

    def _gaps(self, spawn: int | None) -> Iterator[str]:
        """Say what the patch lacks of the play's work, and what it may hold of the user's."""
        work = self.work
        if work.unknown:
            yield f"left out, since a version is not stored: {work.unknown_files()}"
        if work.entangled:
            yield f"your edits from a pause are in the same lines of {listed(work.entangled)}"
        if not spawn and (unsure := listed(work.changed_in_cuts())):
            yield f"any edits of yours between a kill and the resume are in it too: {unsure}"
        if work.is_going and not (work.state.ending or spawn):
            yield "it is still playing, and this is its work up to the last spawn that has ended"
        elif (cut := work.cut_off_spawn) and spawn in (None, cut) and not work.state.undone:
            if work.state.branch:
                place = "its worktree may hold more"
            else:
                place = f"changed since: {listed(work.since_the_cut()) or 'no file'}"
            yield f"spawn {cut} was cut off, and what it did is left out ({place})"

    def stat(self) -> bytes:
        return self.patches.stat(self.edits, shutil.get_terminal_size().columns)

    def hide_secrets(self, *, leaves_out: bool) -> None:
        """Leave out the files of secrets, and mask or leave out any change that holds one."""
        keys = [path for path in self.edits if KEY_FILE.search(path)]
        for path in keys:
            del self.edits[path]
        revealing = []
        for path, edit in list(self.edits.items()):
            masked = Edit(self._masked(edit.before), self._masked(edit.after))
            if masked != edit and self._shows(path, masked):
                revealing.append(path)
                if leaves_out:
                    del self.edits[path]
                else:
                    self.edits[path] = masked
        if keys:
            self.notes.append(f"left out, as a file of secrets: {listed(keys)} (add --secrets)")
        if revealing:
            how = "left out, since a secret is in the change of" if leaves_out else "masked in"
            self.notes.append(f"{how} {listed(revealing)} (add --secrets)")

    def _shows(self, path: str, masked: Edit) -> bool:
        """True if the exact patch of a file would show one of its secrets."""
        counts = {file.content.count(MASK.encode()) if file else 0 for file in masked}
        if masked.before == masked.after or len(counts) > 1:
            return True
        exact, hidden = (self.patches.patch({path: edit}) for edit in (self.edits[path], masked))
        if b"\n@@" not in exact:  # the patch of a binary file has no hunks, and holds all of it
            return True
        return exact.partition(b"\n@@")[2] != hidden.partition(b"\n@@")[2]

    def _masked(self, file: File | None) -> File | None:
        """Mask a file. The run's own text is used if there is one, since it knew more secrets."""
        if not file:
            return None
        known = self.work.log.texts.get(blob_id(file.content, self.work.checkout.algorithm))
        text = self.mask(known or file.content.decode(errors="surrogateescape"))
        return File(file.mode, text.encode(errors="surrogateescape"))
