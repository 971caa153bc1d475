"""Comparing a run with what its case expects, and describing the differences."""

import difflib
from collections.abc import Callable, Iterator

from looppool.errors import WorkspaceError
from looppool.testing.cases import Case, Expected, FileTexts
from looppool.testing.played import Played, grade_of
from looppool.testing.scratch import Scratch
from looppool.types.outcomes import PlayResult
from looppool.types.records import Committed
from looppool.types.source import KeyPath, KeyProblem
from looppool.types.text import shorten

_SHOWN_CHARS = 1500
_WHOLE_AT: KeyPath = ("expect",)
"""Where a case has what it expects of the whole run."""


def differences(
    case: Case, keys: dict[str, str], played: Played, scratch: Scratch
) -> Iterator[KeyProblem]:
    """Yield each unmet expectation. `keys` maps a play's id to its key under `plays`."""
    yield from _ending(case.expect, _WHOLE_AT, "", played.outcome, played.reason)
    yield from _files(case.expect.files, _WHOLE_AT, "", lambda name: _in_project(scratch, name))
    for play in played.result.plays:
        yield from _of_play(case, keys.get(play.id), play, played, scratch)
    for play_id in keys.keys() & played.result.pending:
        why = played.result.waiting.get(play_id) or played.reason
        yield ("plays", keys[play_id]), f"{play_id} was never started: {why}"


def expected_path(case: Case, key: str | None) -> tuple[str, ...] | None:
    own = case.plays[key].expect.path if key else None
    return case.expect.path if own is None else own


def _of_play(
    case: Case, key: str | None, play: PlayResult, played: Played, scratch: Scratch
) -> Iterator[KeyProblem]:
    """The case's `grade`, `path` and `prompts` hold for each play that has none of its own."""
    whole = case.expect
    own = case.plays[key].expect if key else Expected()
    at = ("plays", key, "expect") if key else _WHOLE_AT
    where = f" of {play.id}" if len(played.result.plays) > 1 else ""
    if not (own.outcome or whole.outcome) and play.outcome != "completed":
        way_out = "if that is right, say so with `expect: {outcome: …}`"
        yield at, f"the outcome{where} is {play.outcome}, not completed ({way_out})"
    yield from _ending(own, at, where, play.outcome, play.reason)
    if (grade := own.grade or whole.grade) and grade != grade_of(play):
        notes = _quoted("\n".join(play.proof.notes)) if play.proof and play.proof.notes else ""
        grade_at = at if own.grade else _WHOLE_AT
        yield (*grade_at, "grade"), f"the grade{where} is {grade_of(play)}, not {grade}{notes}"
    path = expected_path(case, key)
    if path is not None and path != play.path:
        path_at = _WHOLE_AT if own.path is None else at
        yield (*path_at, "path"), f"the path{where} {_first_difference(path, play.path)}"
    for role, wanted in (whole.prompts | own.prompts).items():
        prompts_at = at if role in own.prompts else _WHOLE_AT
        prompts = played.prompts(role, play.id)
        yield from _prompts(wanted, (*prompts_at, "prompts", role), role + where, prompts)
    yield from _files(own.files, at, where, lambda name: _left_by(play, played, scratch, name))


def _ending(
    expected: Expected, at: KeyPath, where: str, outcome: str | None, reason: str
) -> Iterator[KeyProblem]:
    if expected.outcome and outcome != expected.outcome:
        yield (*at, "outcome"), f"the outcome{where} is {outcome}, not {expected.outcome}"
    if expected.reason is not None and expected.reason not in reason:
        yield (*at, "reason"), f"the reason{where} lacks {expected.reason!r}:{_quoted(reason)}"


def _first_difference(expected: tuple[str, ...], actual: tuple[str, ...]) -> str:
    for number, (wanted, taken) in enumerate(zip(expected, actual, strict=False), 1):
        if wanted != taken:
            return f"has {taken} at spawn {number}, not {wanted}"
    if len(actual) < len(expected):
        return f"ends before spawn {len(actual) + 1}, which was to be {expected[len(actual)]}"
    return f"goes on to {actual[len(expected)]} at spawn {len(expected) + 1}"


def _prompts(
    wanted: str | list[str | list[str] | None], at: KeyPath, who: str, prompts: list[str]
) -> Iterator[KeyProblem]:
    if isinstance(wanted, str):
        if not prompts:
            yield at, f"{who} was never spawned, so no prompt holds {wanted!r}"
        elif not any(wanted in prompt for prompt in prompts):
            yield at, f"no prompt of {who} holds {wanted!r}; the last was:{_quoted(prompts[-1])}"
        return
    if len(wanted) != len(prompts):
        counts = f"{len(wanted)} listed, {len(prompts)} given"
        yield at, f"the prompts of {who}: {counts} (list one for each spawn; null takes any)"
    for index, (entry, prompt) in enumerate(zip(wanted, prompts, strict=False)):
        texts = [entry] if isinstance(entry, str) else entry or []
        if lacking := ", ".join(repr(text) for text in texts if text not in prompt):
            yield (*at, index), f"prompt {index + 1} of {who} lacks {lacking}:{_quoted(prompt)}"


def _files(
    files: FileTexts, at: KeyPath, where: str, read: Callable[[str], str | None]
) -> Iterator[KeyProblem]:
    for name, wanted in files.items():
        if (actual := read(name)) == wanted:
            continue
        if wanted is None or actual is None:
            text = "exists, and should not" if wanted is None else "does not exist"
        else:
            text = f"differs (- expected, + actual):{_quoted(_difference(wanted, actual))}"
        yield (*at, "files", name), f"{name}{where} {text}"


def _difference(wanted: str, actual: str) -> str:
    if wanted.split() == actual.split():  # only white space differs, which a diff would hide
        return f"-{wanted!r}\n+{actual!r}"
    lines = difflib.unified_diff(wanted.splitlines(), actual.splitlines(), lineterm="")
    return "\n".join(list(lines)[2:])  # the first two would name the files


def _in_project(scratch: Scratch, name: str) -> str | None:
    try:
        return (scratch.project / name).read_bytes().decode(errors="replace")
    except IsADirectoryError:
        return "(a folder)"
    except OSError:
        return None


def _left_by(play: PlayResult, played: Played, scratch: Scratch, name: str) -> str | None:
    """A play's worktree is gone by now, so its files are read from its last commit."""
    commits = [r.commit for r in played.records(play.id) if isinstance(r, Committed)]
    if not commits:
        return _in_project(scratch, name)
    try:
        return scratch.git.raw("show", f"{commits[-1]}:./{name}").decode(errors="replace")
    except WorkspaceError:
        return None


def _quoted(text: str) -> str:
    return "".join(f"\n    {line}" for line in shorten(text, _SHOWN_CHARS).split("\n"))
