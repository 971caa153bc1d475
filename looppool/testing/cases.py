"""A `test_*.yml` file: its keys, and reading them so that every mistake is found at once."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct

from looppool.errors import suggest
from looppool.playbook.values import convert, fields_of
from looppool.playbook.yaml import read_yaml
from looppool.types.limits import MIB
from looppool.types.proof import Grade
from looppool.types.source import KeyPath, KeyProblem, Place, PlaybookError, Problem, Source
from looppool.types.units import parse_duration

FileTexts = dict[str, str | None]
"""Each file's text, by its path in the project. None means that the file does not exist."""
_OutcomeName = Literal["completed", "aborted", "exhausted", "failed", "paused", "interrupted"]
_MAX_BYTES = 16 * MIB
"""The limit is high, since a test recorded from a long run is far larger than a playbook."""
_Struct = TypeVar("_Struct", bound=Struct)


class ScriptedReply(Struct, frozen=True, kw_only=True):
    text: str = ""
    data: Any = None
    write: FileTexts = {}
    exit_code: int | None = None
    error: str | None = None
    cost: Annotated[float, Meta(ge=0)] = 0.0
    tokens: Annotated[int, Meta(ge=0)] = 0
    timeout: bool = False
    usage_limit: bool | float = False
    """The seconds until the limit resets, or True for a limit with no reset time."""
    denied: tuple[str, ...] = ()
    fatal: bool = False
    outage: bool = False
    broken: bool = False
    declined: bool = False
    interrupted: bool = False


class Expected(Struct, frozen=True, kw_only=True):
    outcome: _OutcomeName | None = None
    grade: Grade | None = None
    path: tuple[str, ...] | None = None
    reason: str | None = None
    prompts: dict[str, str | list[str | list[str] | None]] = {}
    files: FileTexts = {}


class PlayCase(Struct, frozen=True, kw_only=True):
    replies: dict[str, list[ScriptedReply]] = {}
    expect: Expected = Expected()


class Case(PlayCase, frozen=True, kw_only=True):
    task: str = ""
    vars: dict[str, Any] = {}
    set: dict[str, Any] = {}
    files: FileTexts = {}
    only: tuple[str, ...] = ()
    plays: dict[str, PlayCase] = {}


class Suite(Struct, frozen=True, kw_only=True):
    playbook: str = ""
    cases: dict[str, Case] = {}


def read_suite(file: str) -> tuple[Suite, Source]:
    """Read a test file, or raise `PlaybookError` with all of its mistakes."""
    problems: list[Problem] = []
    source = read_yaml(file, problems, _MAX_BYTES)
    if not isinstance(source.data, dict):
        complaint = "the file is not a mapping (give it the keys `playbook` and `cases`)"
        raise PlaybookError([Problem(Place(file, 1), complaint)])
    reader = _SuiteReader()
    suite = reader.keys(Suite, source.data, ())
    if not source.data.get("playbook"):
        reader.complain(("playbook",), "no playbook is named (add `playbook:`, a path or a name)")
    if not source.data.get("cases"):
        reader.complain(("cases",), "there are no cases (add one under `cases`, by its name)")
    problems += [Problem(source.place(path), text) for path, text in reader.findings]
    if any(not problem.warning for problem in problems):
        raise PlaybookError(problems)
    return suite, source


def read_reply(written: Any) -> ScriptedReply:
    """Read one reply that is given in Python as it would be in YAML. Raises `ValueError`."""
    reader = _SuiteReader()
    reply = reader.reply(written, ("a reply",))
    if reader.findings:
        raise ValueError("\n".join(text for _, text in reader.findings))
    return reply


class _SuiteReader:
    """Reads what it can, and notes each mistake in `findings` instead of stopping at it."""

    def __init__(self) -> None:
        self.findings: list[KeyProblem] = []

    def complain(self, path: KeyPath, text: str) -> None:
        self.findings.append((path, text))

    def keys(self, struct: type[_Struct], data: Any, path: KeyPath) -> _Struct:
        fields = fields_of(struct)
        values = {}
        for key, value in self._mapping(data, path).items():
            if key not in fields:
                self.complain((*path, key), f"unknown key {key!r} ({suggest(key, fields)})")
            elif value is not None:
                try:
                    values[key] = self._value(key, value, fields[key].type, (*path, key))
                except ValueError as error:
                    self.complain((*path, key), str(error))
        return struct(**values)

    def reply(self, written: Any, path: KeyPath) -> ScriptedReply:
        if written is None or isinstance(written, list):
            way_out = 'quote text that is empty or begins with [, as in "[DONE]"'
            self.complain(path, f"a reply is a text or a mapping ({way_out})")
            return ScriptedReply()
        keys = written if isinstance(written, dict) else {"text": written}
        return self.keys(ScriptedReply, keys, path)

    def _value(self, key: str, value: Any, annotation: Any, path: KeyPath) -> Any:
        match key:
            case "cases" | "plays":
                struct = Case if key == "cases" else PlayCase
                named = self._mapping(value, path).items()
                return {name: self.keys(struct, keys, (*path, name)) for name, keys in named}
            case "expect":
                return self.keys(Expected, value, path)
            case "replies":
                scripts = self._mapping(value, path).items()
                return {role: self._script(script, (*path, role)) for role, script in scripts}
            case "files" | "write":
                files = self._mapping(value, path).items()
                return {name: self._file(name, text, (*path, name)) for name, text in files}
            case "outcome":
                return convert(key, value, _OutcomeName)
            case "grade":
                return convert(key, value, Grade)
            case "timeout":  # in a playbook, that key is a duration
                return convert("a reply's timeout", value, annotation)
            case "usage_limit":
                return value if isinstance(value, bool) else parse_duration(value)
        return convert(key, value, annotation)

    def _script(self, script: Any, path: KeyPath) -> list[ScriptedReply]:
        if not isinstance(script, list):
            return [self.reply(script, path)]
        return [self.reply(reply, (*path, index)) for index, reply in enumerate(script)]

    def _file(self, name: str, text: Any, path: KeyPath) -> str | None:
        where = PurePosixPath(name)
        if where.is_absolute() or ".." in where.parts or not where.parts or "\0" in name:
            self.complain(path, f"{name!r} is not a file in the project (give a path inside it)")
        if isinstance(text, dict | list):
            self.complain(path, f"the content of {name} is not text (quote it, or use |)")
            return None
        return None if text is None else str(convert("text", text, str))

    def _mapping(self, data: Any, path: KeyPath) -> dict[str, Any]:
        if isinstance(data, dict):
            return data
        if data is not None:
            self.complain(path, f"{path[-1]} is not a mapping (write `name: …` lines under it)")
        return {}
