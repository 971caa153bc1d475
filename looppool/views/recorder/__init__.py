"""A run as a `test_*.yml`.

A case is played by one worker with no resume, in a scratch repository, with every spawn scripted.
If the run was otherwise, the case comes as near as it can, and its notes say how it differs.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from looppool import StoredRun, UsageError
from looppool.playbook.discovery import shipped_playbooks
from looppool.playbook.extends import parse_setting
from looppool.playbook.loader import required_plugins
from looppool.types.masker import MASK, Masker
from looppool.types.playbook import Playbook
from looppool.views.history import FullHistory, playbook_of
from looppool.views.recorder import files
from looppool.views.recorder.plays import RecordedPlay
from looppool.views.recorder.yaml_text import dump

_PATH_KEYS = ("template", "playbook")


class Recording(NamedTuple):
    text: str
    notes: list[str]


def record(run: StoredRun, play_ids: Sequence[str], folder: Path, masker: Masker) -> Recording:
    """Record plays as one case. `folder` is where the file will be, as its paths start there."""
    histories = [FullHistory.read(run, play_id) for play_id in play_ids]
    histories = [history for history in histories if history.configured]
    if not histories:
        raise UsageError(f"run {run.id} has no started play to record (see `looppool show`)")
    playbook = playbook_of(run, histories)
    notes: list[str] = []  # each step below adds the ways in which the case differs from the run
    plays = _playable([RecordedPlay(run, history, playbook) for history in histories], notes)

    def relative(path: str) -> str:
        shipped = {str(file): name for name, file in shipped_playbooks().items()}
        return shipped.get(path) or os.path.relpath(path, folder)

    given = plays[0].history.given(run)
    case = {
        "task": given.pop("task", None),
        "vars": given,
        "set": dict(_settings(run, playbook, relative)) | _stand_ins(playbook, plays, notes),
        "files": files.at_the_start(run, playbook, plays, notes),
    }
    if playbook.matrix:
        case["only"] = [play.id for play in plays]
        case["plays"] = {play.id: play.keys() for play in plays}
    else:
        case |= plays[0].keys()
    for play in plays:
        notes += (f"{play.id}: {note}" if playbook.matrix else note for note in play.notes)
    if others := [spec for spec in run.manifest.options.plugins if not spec.endswith(".py")]:
        notes.append(f"The run had -p {', '.join(others)}, and the case has not.")
    notes = masker.within(notes)
    suite = {
        "playbook": relative(run.manifest.source.file),
        "cases": {f"run {run.id}": {key: value for key, value in case.items() if value}},
    }
    comments = [f"Recorded from {run.id}.", *notes]
    return Recording(dump(masker.within(suite), comments), notes)


def _playable(plays: list[RecordedPlay], notes: list[str]) -> list[RecordedPlay]:
    """Sort the plays by when they ended. No play can follow one that stops the whole run."""
    plays = sorted(plays, key=lambda play: (play.stops_the_run, play.history.periods[-1][1]))
    count = sum(not play.stops_the_run for play in plays) + 1
    if left_out := [play.id for play in plays[count:]]:
        notes.append(f"Left out, since only one play can stop the run: {', '.join(left_out)}.")
    return plays[:count]


def _settings(
    run: StoredRun, playbook: Playbook, relative: Callable[[str], str]
) -> Iterator[tuple[str, Any]]:
    """Yield what `--set` and `-p` gave, with masked values and whole paths from the journal."""
    for setting in run.manifest.sets:
        name = setting.partition("=")[0].strip()
        value = parse_setting(setting, "", []).data
        stored: Any = playbook.source.data
        for key in name.split("."):
            value = value[key]
            stored = stored.get(key) if isinstance(stored, dict) else None
        is_path = name.count(".") == 2 and name.endswith(_PATH_KEYS) and name.startswith("roles.")
        if is_path and isinstance(stored, str):
            yield name, relative(stored)
        else:
            yield name, stored if MASK in repr(stored) else value
    if added := [spec for spec in run.manifest.options.plugins if spec.endswith(".py")]:
        specs = dict.fromkeys([*(spec for spec, _ in required_plugins(playbook.source)), *added])
        yield "plugins", [relative(spec) if spec.endswith(".py") else spec for spec in specs]


def _stand_ins(playbook: Playbook, plays: list[RecordedPlay], notes: list[str]) -> dict[str, Any]:
    """Replace the commands that need the whole project, such as `setup` and `verify`."""
    settings: dict[str, Any] = {}
    if playbook.proof_role and any(play.went_through_the_gate for play in plays):
        settings[f"roles.{playbook.proof_role.name}.run"] = "exit 0"  # a case finds no tests
    for name, file in files.printed_axes(playbook).items():
        settings[f"matrix.{name}"] = {"run": f"cat {file}", "tasks": name == playbook.task_variable}
        notes.append(f"The source of matrix.{name} is replaced by {file}.")
    for key in ("setup", "verify", "publish"):
        if not getattr(playbook.workspace, key, None):
            continue
        failed = [play for play in plays if play.failed_in == key]
        settings[f"workspace.{key}"] = _failing_for(failed, playbook)
        notes.append(f"workspace.{key} is replaced by a command that only ends as it did.")
    return settings


def _failing_for(plays: list[RecordedPlay], playbook: Playbook) -> str:
    """Write a command that fails in these plays, which it knows by their values of the matrix."""
    if not plays:
        return "exit 0"
    if not playbook.matrix:
        return "exit 1"
    names = ", ".join(playbook.matrix)
    values = [[play.history.vars.get(name) for name in playbook.matrix] for play in plays]
    return f"exit {{{{ 1 if [{names}] in {values!r} else 0 }}}}"
