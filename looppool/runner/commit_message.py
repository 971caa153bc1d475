"""The message of a play's commit, as a careful colleague would write it.

An agent's words stay words in it: nothing that they hold can colour a terminal or sign for anyone.
"""

import re
import textwrap
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from looppool.rules.tries import Tries
from looppool.runner.lane import Lane
from looppool.system.files import read_text
from looppool.system.markdown import first_line
from looppool.system.terminal import one_line, printable
from looppool.types.outcomes import Ending, Outcome
from looppool.types.text import listed, shorten
from looppool.types.tries import overall

_SUBJECT_CHARS = 72
_LEAST_TITLE_CHARS = 40
_BODY_CHARS = 2000
_TICKET_SUFFIXES = (".md", ".markdown", ".txt", ".rst")
_MEANINGFUL_LINE = re.compile(r"^[ \t]*(\w+(?:-\w+)+[ \t]*:|---|diff -|Index: )", re.M)
"""A line that git or a forge would read as a trailer, or as the start of a patch."""


def commit_message(lane: Lane, ending: Ending, changed: Collection[str], is_later: bool) -> str:
    """Write the whole message, with its trailers.

    `changed` has the paths that the play changed, from its folder. `is_later` is true if the
    commit follows the one that holds the files that were graded.
    """
    play, workspace = lane.play, lane.playbook.workspace
    template = (workspace and workspace.commit) or ""
    trailers = {"Run": play.run.info.id, "Play": play.id}
    if ending.outcome is not Outcome.COMPLETED:
        text = f"Unfinished: {_subject(lane, changed)}\n\nThe play was {ending.outcome}: "
        text += shorten(ending.problem, _BODY_CHARS)
    else:
        text = lane.text(template, lane.names(None)).strip()
        text = text or f"{_subject(lane, changed)}\n\n{summary(lane)}"
        evidence = lane.state.evidence.outdated() if is_later else lane.state.evidence
        trailers["Proof"] = str(evidence.graded.proof.grade if evidence.graded else "unproved")
        if task := play.task_to_finish:
            trailers["Task"] = task
    subject, _, body = printable(play.run.masker.text(text)).strip().partition("\n")
    body = _with_meaningful_lines_quoted(body, template)
    last = [f"Looppool-{key}: {one_line(play.run.masker.text(v))}" for key, v in trailers.items()]
    # Git reads only the last paragraph as trailers, so the user's own must be in it.
    last_paragraph = body.strip().split("\n\n")[-1]
    ends_in_trailers = all(_MEANINGFUL_LINE.match(line) for line in last_paragraph.split("\n"))
    gap = "\n" if ends_in_trailers else "\n\n"
    return f"{subject}\n{body}{gap}" + "\n".join(last) + "\n"


def _with_meaningful_lines_quoted(body: str, template: str) -> str:
    """A trailer that the user's own template has is left as it is."""
    own = {line[1] for line in _MEANINGFUL_LINE.finditer(template)}
    return _MEANINGFUL_LINE.sub(lambda line: line[0] if line[1] in own else f"> {line[0]}", body)


def is_own(lane: Lane, message: str) -> bool:
    """True if looppool wrote this message for the play, in this release or an earlier one."""
    play = lane.play
    is_old_form = message.startswith(tuple(f"{play.id}: {outcome}" for outcome in Outcome))
    named = f"Looppool-Run: {play.run.info.id}\nLooppool-Play: {one_line(play.id)}\n"
    return is_old_form or named in f"{message}\n"


def summary(lane: Lane) -> str:
    """What the agent that did the work said of it, and not of a conflict that it resolved later."""
    state = lane.state
    if state.tries.gains:
        return _gains(state.tries)
    return state.summary or lane.account_of_work(reversed(state.history))


def _gains(tries: Tries) -> str:
    """Tell of the tries that were kept. What was said of the others is about nothing in it."""
    lines = [f"Measured: {overall(tries.final)}.", ""] if tries.final else []
    for gain in tries.gains:
        number = ""
        if tries.standing and gain.value is not None:
            number = f" ({tries.standing.shown(gain.value)})"
        lines.append(f"- Try {gain.number}{number}: {one_line(gain.summary) or listed(gain.files)}")
    return "\n".join(lines)


def _subject(lane: Lane, changed: Collection[str]) -> str:
    """The ticket's title, or else the task. In a pool, the task is followed by what it is for."""
    play = lane.play
    if play.info.task and (title := first_line(play.info.task.title)):
        return _cut(title, _SUBJECT_CHARS)
    task = str(lane.state.configured_vars.get("task") or "")
    for value in play.run.manifest.plays[play.id].values():
        if task and isinstance(value, str) and value in changed:
            continue  # a text file that the task was applied to is no ticket
        if title := _title(value, play.cwd):
            return _cut(title, _SUBJECT_CHARS)
    label = play.id.removeprefix(lane.playbook.name)[1:-1]
    if not (title := first_line(task) or first_line(lane.state.task) or first_line(summary(lane))):
        return f"{lane.playbook.name}: {label}" if label else f"Play {play.id}"
    ending = f" ({label})" if label and label not in title.split() else ""
    return _cut(title, max(_SUBJECT_CHARS - len(ending), _LEAST_TITLE_CHARS)) + ending


def _title(value: Any, cwd: Path) -> str:
    if isinstance(value, Mapping):
        return first_line(str(value.get("title") or ""))
    if not (isinstance(value, str) and value.lower().endswith(_TICKET_SUFFIXES)):
        return ""
    from looppool.tasks.document import Document

    try:
        return Document(read_text(cwd / value)).title
    except OSError:  # the value only looks like the name of a file
        return ""


def _cut(title: str, chars: int) -> str:
    """A long title is cut after its first sentence if that fits, and else after a word."""
    if len(title) <= chars:
        return title
    sentence = title.partition(". ")[0]
    return sentence if 20 < len(sentence) <= chars else textwrap.wrap(title, chars - 1)[0] + "…"
