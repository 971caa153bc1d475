"""The files of a case: those that its replies write, and those that it must start with.

It starts with the files that were changed, the matrix's, and those that templates may have read.
No hook tells which those are, so they are found by name: the files that the playbook, a variable
or a reply's data mentions, and the files that those mention, as a board does its tasks.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from looppool import StoredRun
from looppool.errors import WorkspaceError
from looppool.store.codec import encode
from looppool.templates.renderer import Templates, texts_in
from looppool.types.playbook import Axis, Playbook
from looppool.workspace.change_log import ChangeLog
from looppool.workspace.changes import MODES, Baseline, Change, SnapshotReader, Version
from looppool.workspace.format_1 import Began
from looppool.workspace.git import Checkout
from looppool.workspace.ignore import FrozenRules
from looppool.workspace.object_store import TreeEntry

if TYPE_CHECKING:
    from looppool.views.recorder.plays import RecordedPlay

_Text = TypeVar("_Text")
_WORD = re.compile(r"(?<![\w.@+/-])[\w.@+/-]*\w")
_READS = re.compile(r"\bread\w*\s*\(")
_NAMESAKES = 3
"""A bare name that more files have, such as `index.js`, stands for none of them."""
_MENTIONED_FILES = 500


def written(changes: dict[str, Change], log: ChangeLog, spawn: int) -> dict[str, str | None]:
    """Return a reply's `write`. Deletions come first, as a file may have made way for a folder."""
    files: dict[str, str | None] = {path: None for path, new in changes.items() if not new.after}
    for path, (_, after) in changes.items():
        if after:
            files[path] = _or_placeholder(log.text(after), after, f"after spawn {spawn}")
    return _inside(files)


def _or_placeholder(text: str | None, version: Version, when: str) -> str:
    """Guards and `budget.stall` still need to see that the file is there, and that it changes."""
    return f"Not recorded {when}: it is {version.withheld or 'lost'}.\n" if text is None else text


def at_the_start(
    run: StoredRun, playbook: Playbook, plays: Sequence["RecordedPlay"], notes: list[str]
) -> dict[str, str]:
    """Return the case's `files`, and add to `notes` if some are missing."""
    paths = _changed_paths(play.log for play in plays)
    own = [text for source in playbook.source.family() for text in _texts(source.data)]
    own += [text for source in playbook.source.family() for text in source.templates.values()]
    with ExitStack() as stack:
        start = _Start(run, playbook, plays, notes, stack)
        matrix = _of_the_matrix(run, playbook, plays, start)
        if playbook.plugins or any(_READS.search(text) for text in own):
            paths |= start.mentioned([*own, *_values(plays)])
        return _inside(dict(sorted((start.texts(paths) | matrix).items())))


def _changed_paths(logs: Iterable[ChangeLog]) -> set[str]:
    return {path for log in logs for changed in log.changes for path in changed.files}


def _inside(files: dict[str, _Text]) -> dict[str, _Text]:
    """A case has only the play's folder, though in a worktree a play can change what is above."""
    return {path: text for path, text in files.items() if not path.startswith("../")}


def _texts(value: object) -> Iterator[str]:
    return (text for _, text in texts_in(value))


def _values(plays: Sequence["RecordedPlay"]) -> Iterator[str]:
    """Yield the texts that a template could have taken a path from."""
    for play in plays:
        yield from _texts(play.history.vars)
        for _, decided in play.history.decisions:
            yield from _texts([decided.vars, decided.data])
            if len(decided.content.split()) == 1:
                yield decided.content


def printed_axes(playbook: Playbook) -> dict[str, str]:
    """Name a file to stand in for each command or plugin that fills a name of the matrix."""
    axes = ((name, axis) for name, axis in playbook.matrix.items() if isinstance(axis, Axis))
    return {name: f"matrix-{name}.json" for name, axis in axes if axis.run or axis.plugin_keys}


def _of_the_matrix(
    run: StoredRun, playbook: Playbook, plays: Sequence["RecordedPlay"], start: "_Start"
) -> dict[str, str]:
    """Return the files from which the case's matrix gets the values that these plays had."""
    files: dict[str, str] = {}
    for name, axis in playbook.matrix.items():
        values = [str(play.history.vars.get(name)) for play in plays]
        tasks = [run.manifest.task_of(play.id) for play in plays if name == playbook.task_variable]
        if file := printed_axes(playbook).get(name):
            printed = map(encode, tasks or [play.history.vars.get(name) for play in plays])
            files[file] = (b"[%b]\n" % b",\n".join(dict.fromkeys(printed))).decode()
        elif isinstance(axis, Axis) and axis.lines:
            known = {"task": "", **plays[0].history.vars}
            file = Templates(playbook.source).text(axis.lines, known)
            files[file] = "".join(f"{value}\n" for value in values)
        elif isinstance(axis, Axis):
            paths = [task.path for task in tasks if task and task.path] or values
            files |= dict.fromkeys(paths, "") | start.texts(paths)
    return files


class _Start:
    """The project as the run found it."""

    def __init__(
        self,
        run: StoredRun,
        playbook: Playbook,
        plays: Sequence["RecordedPlay"],
        notes: list[str],
        stack: ExitStack,
    ) -> None:
        self._notes = notes
        self._logs = [play.log for play in plays]
        self._kept = {name: text for log in self._logs for name, text in log.texts.items()}
        """The texts that have been read, by the ids of their versions."""
        self._files: dict[str, Version | TreeEntry | None] = {}
        """Each path's first version. A `TreeEntry` is unread, and None means no such file."""
        try:
            self._list(run, None if playbook.matrix else plays[0], stack)
        except WorkspaceError:
            notes.append(
                "The run's first commit is gone, so files that were only read are missing."
            )
        for log in self._logs:  # a later play may have begun on an earlier one's work
            first = dict(log.began.files) if isinstance(log.began, Began) else {}
            for changed in log.changes:
                first = {path: change.before for path, change in changed.files.items()} | first
            self._files = first | self._files if playbook.matrix else self._files | first

    def _list(self, run: StoredRun, only: "RecordedPlay | None", stack: ExitStack) -> None:
        """List the first snapshot of a run's only play, or else the run's first commit."""
        began = only.log.began if only else None
        start = began.start if isinstance(began, Baseline) else run.manifest.base_commit
        if not start:
            return
        checkout = Checkout.of(run.layout.project)
        baseline = Baseline(start, checkout.prefix, FrozenRules(algorithm=checkout.algorithm))
        if only and isinstance(began, Baseline):
            folder = only.history.folder
        else:  # a commit is all in the user's repository, so an empty folder serves as the play's
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._reader = stack.enter_context(
            SnapshotReader.of_play(folder, baseline, checkout.objects)
        )
        for path, entry in self._reader.store.listing(start).items():
            if path.startswith(checkout.prefix) and entry.mode in MODES:
                self._files[self._reader.relative(path)] = entry

    def texts(self, paths: Iterable[str]) -> dict[str, str]:
        """Return the text of each of these files that was there."""
        wanted = {path: file for path in paths if (file := self._files.get(path))}
        versions = {path: file for path, file in wanted.items() if isinstance(file, Version)}
        if unread := [(path, file) for path, file in wanted.items() if isinstance(file, TreeEntry)]:
            versions |= {
                path: version for (path, _), version in self._reader.versions(unread).items()
            }
            self._kept = self._reader.texts | self._kept
        return {
            path: _or_placeholder(None if v.withheld else self._kept.get(v.id), v, "at the start")
            for path, v in versions.items()
        }

    def mentioned(self, texts: Iterable[str]) -> set[str]:
        """Return the files that these texts name, and the files that those name in turn."""
        by_name: dict[str, list[str]] = {}
        for path in self._files.keys() | _changed_paths(self._logs):
            by_name.setdefault(path.rpartition("/")[2], []).append(path)
        direct = _named_in(texts, by_name)
        later = (
            log.text(each.files[path].after) or ""
            for log in self._logs
            for each in log.changes
            for path in direct & each.files.keys()
        )
        further = sorted(_named_in([*self.texts(direct).values(), *later], by_name) - direct)
        if left_out := further[_MENTIONED_FILES:]:
            self._notes.append(f"{len(left_out)} files that may have been read are left out.")
        return direct.union(further[:_MENTIONED_FILES])


def _named_in(texts: Iterable[str], by_name: dict[str, list[str]]) -> set[str]:
    """Return the files that the texts name, each by its path or by the end of it."""
    paths: set[str] = set()
    for word in {word for text in texts for word in (text, *_WORD.findall(text))}:
        word = re.sub(r"^(\.{0,2}/)+", "", word)
        namesakes = by_name.get(word.rpartition("/")[2], [])
        matches = [path for path in namesakes if f"/{path}".endswith(f"/{word}")]
        if len(matches) <= _NAMESAKES:
            paths.update(matches)
        elif word in matches:
            paths.add(word)
    return paths
