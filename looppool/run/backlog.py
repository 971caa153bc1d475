"""A run's tasks: which are left to play, and what each of them needs."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from looppool.errors import StorageError, TemplateError, UsageError
from looppool.playbook import variables
from looppool.rules.context import names_for
from looppool.rules.state import State
from looppool.run.config import Config
from looppool.run.matrix import Matrix, Plays
from looppool.store.stored_run import StoredRun, stored_runs
from looppool.tasks import words
from looppool.tasks.entry import Entry, Unreadable
from looppool.tasks.references import References
from looppool.tasks.trailers import Trailers
from looppool.templates.renderer import Templates
from looppool.types.playbook import Axis
from looppool.types.tasks import DEFERRED, ON_BRANCH, Backlog, TaskText
from looppool.types.text import listed
from looppool.views.format import gist
from looppool.views.next_steps import asking
from looppool.workspace.git import Git, branch_named, in_repository

_OPEN_BOX = re.compile(r"^[-*+] \[ \]", re.M)


def read_backlog(config: Config, matrix: Matrix, plays: Plays) -> tuple[Backlog, list[str]]:
    """Returns the tasks, and warnings about those of `plays` that may have been misread."""
    variable = config.playbook.task_variable or ""
    chosen = {values[variable] for values in plays.values()}
    entries, warnings = _without_readme(matrix.entries)
    _require_own_names(entries)
    left, stale = _open_entries(entries, Trailers(config.project))
    warnings += stale
    backlog = Backlog(
        variable=variable,
        form=_form(config.playbook.matrix[variable], is_checklist=matrix.is_checklist),
        # The backlog is stored with the run, which needs the text of only the tasks that it plays.
        tasks={
            name: entry.task if name in chosen else replace(entry.task, text="")
            for name, entry in left.items()
        },
        needs=_needs(entries, left),
        finished=len(entries) - len(left),
        done=words.word_for_done(entry.task.status for entry in entries),
        is_shared=any(len(each) > 1 for name, each in matrix.axes.items() if name != variable),
    )
    held = {name: DEFERRED for name in left if words.is_deferred(left[name].task.status)}
    held |= dict(_on_their_branches(config, backlog, matrix.plays))
    runs = runs_with_tasks(config.project)
    held |= dict(in_other_runs(runs, backlog))
    if own := [run for run in runs if run.manifest.source.name == config.playbook.name]:
        warnings += _unanswered(own[-1], left, held)
    for name, entry in left.items():
        if name in chosen and name not in held:
            doubts = _doubts(entry, is_alone=len(entries) == 1)
            warnings += (f"{entry.place}: {doubt}" for doubt in doubts)
    return replace(backlog, held=held), warnings


def _form(axis: object, *, is_checklist: bool) -> Literal["files", "checklist", "other"]:
    if is_checklist:
        return "checklist"
    return "files" if isinstance(axis, Axis) and axis.glob is not None else "other"


def without(backlog: Backlog, names: Collection[str]) -> Backlog:
    """The backlog, once some of its tasks hold no other up."""
    needs = {
        name: tuple(n for n in needs if n not in names) for name, needs in backlog.needs.items()
    }
    return replace(backlog, needs={name: others for name, others in needs.items() if others})


def runs_with_tasks(project: Path) -> list[StoredRun]:
    found = []
    for run in stored_runs(project):
        with suppress(StorageError):  # `looppool runs` reports a run that cannot be read
            if run.manifest.backlog:
                found.append(run)
    return found


def _unanswered(last: StoredRun, left: Collection[str], held: Collection[str]) -> list[str]:
    """Warn of the open tasks about which the playbook's last run has a question."""
    assert last.manifest.backlog
    variable = last.manifest.backlog.variable
    names = [last.manifest.plays[play_id][variable] for play_id in asking(last.result())]
    way_out = f"`looppool show {last.id}` has it, and the command that answers it"
    fates = {name: "left out" if name in held else "begun afresh" for name in names if name in left}
    return [f"{name} has a question, and is {fate} ({way_out})" for name, fate in fates.items()]


def _without_readme(entries: list[Entry]) -> tuple[list[Entry], list[str]]:
    """Leave out the page that explains a folder of tickets, and return a warning of that."""
    tasks, warnings = [], []
    for entry in entries:
        is_page = os.path.basename(entry.name).lower() == "readme.md" and not entry.marked
        if is_page and entry.name == entry.task.path and len(entries) > 1:
            warnings.append(f"{entry.name} is left out (if it is a task, give it a status)")
        else:
            tasks.append(entry)
    return tasks, warnings


def _open_entries(entries: list[Entry], trailers: Trailers) -> tuple[dict[str, Entry], list[str]]:
    """The entries that no status and no commit has finished, and a warning if those disagree."""
    warnings = []
    unfinished = [entry for entry in entries if not words.is_finished(entry.task.status)]
    left = {e.name: e for e in unfinished if not trailers.have_finished(e.name, e.task)}
    if stale := [entry.name for entry in unfinished if entry.marked and entry.name not in left]:
        way_out = "mark it as done, or revert that commit to have it played"
        warnings.append(f"open, but finished by a commit's trailer: {listed(stale)} ({way_out})")
    return left, warnings


def _require_own_names(entries: list[Entry]) -> None:
    first: dict[str, Entry] = {}
    for entry in entries:
        if (other := first.setdefault(entry.name, entry)) is not entry:
            complaint = f"the id {entry.task.id!r} is also that of {other.place}"
            raise Unreadable(f"{entry.place}: {complaint} (give each task its own)")


def _needs(entries: list[Entry], left: Mapping[str, Entry]) -> dict[str, tuple[str, ...]]:
    """For each task that is left, those that it needs and that are left too.

    A reference that names no task, or several, is noted among its entry's `doubts`.
    """
    references = References(entries)
    needs: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for entry in left.values():
        meant = {written: references.meant(written, entry) for written in entry.task.needs}
        if unknown := [repr(gist(written, 60)) for written in meant if not meant[written]]:
            way_out = "unless that is finished, mend the name"
            entry.doubts.append(f"it needs {listed(unknown)}, which is no task here ({way_out})")
        for written, others in meant.items():
            names = [other.name for other in others if other is not entry or len(others) == 1]
            if len(others) > 1:
                entry.doubts.append(f"{gist(written, 60)!r} is read as {listed(names)}")
            needs[entry.name] |= dict.fromkeys(name for name in names if name in left)
        for written in entry.blocks:
            for other in references.meant(written, entry):
                if other.name in left:
                    needs[other.name][entry.name] = None
    _require_no_cycle(needs, left)
    return {name: tuple(others) for name, others in needs.items() if others}


def _require_no_cycle(needs: Mapping[str, Collection[str]], left: Mapping[str, Entry]) -> None:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle: list[str] = error.args[1][::-1]
        steps = ", and ".join(f"{one} needs {other}" for one, other in pairwise(circle))
        complaint = f"tasks wait for each other in a cycle: {steps} (take one of those off)"
        raise UsageError(f"{left[circle[0]].place}: {complaint}") from None


def _on_their_branches(config: Config, backlog: Backlog, plays: Plays) -> Iterator[tuple[str, str]]:
    """Yield each task whose `workspace.branch` exists already, here or on a remote."""
    playbook = config.playbook
    template = playbook.workspace and playbook.workspace.branch
    if not (template and in_repository(config.project)):
        return
    refs = Git(config.project)("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
    branches = set(re.findall(r"^refs/(?:heads|remotes/[^/]+)/(.+)", refs, re.M))
    templates = Templates(playbook.source)
    vars = variables.resolve(playbook, config.given)
    for values in plays.values():
        name = values[backlog.variable]
        if task := backlog.tasks.get(name):
            state = State(vars=vars | values | {backlog.variable: TaskText.of(name, task)})
            names = {**config.extensions.functions, **names_for(playbook, state, None)}
            with suppress(TemplateError):  # the play has more names, and reports a mistake
                if (branch := branch_named(templates.text(template, names))) in branches:
                    yield name, f"{ON_BRANCH} {branch}"


def in_other_runs(runs: list[StoredRun], backlog: Backlog) -> Iterator[tuple[str, str]]:
    """Yield each task that a run which is still going has a play for."""
    names = {(task.path, task.id): name for name, task in backlog.tasks.items()}
    for run in (run for run in runs if run.is_going):
        for play_id in run.manifest.plays:
            task = run.manifest.task_of(play_id)
            if task and (name := names.get((task.path, task.id))):
                yield name, f"in run {run.id}"


def _doubts(entry: Entry, *, is_alone: bool) -> Iterator[str]:
    task = entry.task
    yield from entry.doubts
    if task.status and not words.is_known(task.status):
        way_out = "write done or deferred to have it left out"
        yield f"the status {task.status!r} is not known to be open, but it is played ({way_out})"
    elif words.meaning(task.status or "") == "blocked" and not task.needs:
        yield "it is blocked by no task, so it is played (write deferred to have it left out)"
    is_plain_file = entry.name == task.path and not task.status
    if is_alone and is_plain_file and len(_OPEN_BOX.findall(task.text)) > 1:
        yield "it is played as one task (for a play of each box, set checklist to true)"
