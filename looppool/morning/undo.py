"""`looppool undo`: taking the work of a run's plays out.

Invariants:
- All that could refuse is worked out before anything is changed.
- What no commit will hold is saved as a patch before it is removed.
- The journal is written last, and every step before it can be taken again. So after a kill, the
  same command finishes the job.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from looppool.errors import UsageError, storing
from looppool.morning.branches import Branches
from looppool.morning.checkout import CutOff, Removal
from looppool.morning.work import Work, checkout_of
from looppool.store.journal import Journal
from looppool.store.run_store import RunStore
from looppool.store.stored_run import StoredRun
from looppool.system.files import replace_file
from looppool.types.masker import Masker
from looppool.types.records import Undone
from looppool.types.text import listed
from looppool.types.work import UndoResult
from looppool.workspace.edits import Edits, Patches


def undo(
    run: StoredRun, play_ids: Sequence[str], cut_off: CutOff | None, spare: Sequence[str]
) -> list[UndoResult]:
    """Take the plays' work out. Raises `UsageError` if it cannot, and has then changed nothing."""
    if run.is_going:
        raise UsageError(f"run {run.id} is still going (`looppool stop` pauses it)")
    has_branches = run.manifest.source.has_worktrees or run.manifest.away is not None
    if has_branches and spare:
        raise UsageError(f"run {run.id} had worktrees, and --spare is for your own folder")
    checkout = checkout_of(run)
    works = [Work(run, play_id, checkout) for play_id in play_ids]
    with closing(RunStore(run.layout.project, run.id)) as store:
        journals = {w.id: Journal(store.layout.journal(w.id), Masker()) for w in works}
        if any(journals[work.id].state.last_at != work.state.last_at for work in works):
            raise UsageError(f"run {run.id} was resumed meanwhile (look at it, and try again)")
        begun = [work for work in works if work.state.source]
        works = sorted(begun, key=Work.merged_at, reverse=True)
        left = [work for work in works if _is_left(work, journals[work.id].state.undone)]
        if has_branches:
            results = _from_branches(left, store)
        else:
            results = (_from_the_checkout(work, cut_off, spare) for work in left)
        done = {result.play: _journaled(result, journals[result.play]) for result in results}
    return [done.get(work.id) or _undone_already(work) for work in works]


def _is_left(work: Work, undone: Undone | None) -> bool:
    """True if some of a play's work may still be there to take out.

    Work that an earlier undo did not find in the checkout may have come back, as from a stash.
    """
    return not undone or not (undone.saved or work.state.branch or work.commits)


def _from_the_checkout(work: Work, cut_off: CutOff | None, spare: Sequence[str]) -> UndoResult:
    removal = Removal(work, cut_off, spare)
    if work.state.undone and not removal.removed:
        return _undone_already(work)
    if not removal.has_work:
        return _changed_nothing(work)
    saved = _save(work, removal.removed)
    removal.carry_out()
    if removal.removed:
        how = f"Its work was taken out of {listed(removal.names)}."
    else:
        how = "Its work was no longer in the files."
    notes = (*work.notes, *removal.notes())
    return UndoResult(play=work.id, undone=True, how=how, saved=saved, notes=notes)


def _from_branches(works: list[Work], store: RunStore) -> Iterator[UndoResult]:
    if not works:
        return
    branches = Branches(works, store.held_fds)
    branches.revert()
    for work in works:
        saved = _save(work, branches.lost[work.id])
        if how := branches.clear(work):
            commit = branches.reverts.get(work.id)
            notes = (*work.notes, *branches.notes(work))
            yield UndoResult(
                play=work.id, undone=True, how=how, commit=commit, saved=saved, notes=notes
            )
        else:
            yield _changed_nothing(work)


def _undone_already(work: Work) -> UndoResult:
    return UndoResult(play=work.id, undone=False, how="It was undone already.")


def _changed_nothing(work: Work) -> UndoResult:
    return UndoResult(play=work.id, undone=False, how="It changed nothing.", notes=(*work.notes,))


def _save(work: Work, removed: Edits) -> Path | None:
    """Write the patch that brings back what is removed, and return its file.

    A different patch is never replaced, since an undo that was killed may have written it.
    """
    if not removed:
        return None
    with Patches.opened(work.checkout.algorithm) as patches:
        patch = patches.patch(removed)
    file, number = work.folder / "undone.patch", 1
    while file.exists() and file.read_bytes() != patch:
        number += 1
        file = work.folder / f"undone-{number}.patch"
    with storing(file):
        replace_file(file, patch)
    return file


def _journaled(result: UndoResult, journal: Journal) -> UndoResult:
    if result.undone:
        with closing(journal):
            saved = result.saved.name if result.saved else None
            journal.append(Undone(how=result.how, commit=result.commit, saved=saved))
            journal.sync()
    return result
