"""A Markdown or text file that is one task. No part of it has to be valid YAML."""

import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, takewhile
from typing import Any

from looppool.system.markdown import first_line, prose_lines, split_front_matter
from looppool.tasks import words
from looppool.tasks.entry import Entry
from looppool.types.tasks import Task

_IN_THE_BODY = ("role", "status", "priority", "needs")
"""The keys of the other fields are such common words that only front matter can have them."""
_KEY = "|".join(key.replace(" ", "[ _-]?") for name in _IN_THE_BODY for key in words.FIELDS[name])
# Before 3.11.5, Python gets `(?:…)*+` wrong, so an atomic group stands for it here.
_MARKS = r"(?>(?:[\s#*_+\[\]|-]|\d+[.)]|(?<=\[)[xX]\])*)"
"""The Markdown punctuation of lists, headings, tables and emphasis that may precede a field."""
_YAML_FIELD = re.compile(r"[\"']?(\w[\w -]*+)[\"']?[ \t]*:(.*)")
_FIELD = re.compile(rf"{_MARKS}({_KEY}|id)[*_ \t]*(?:[:|](.*)|#*$)", re.I)
_SENTENCE = re.compile(rf"{_MARKS}(depends on|blocked by)[*_]* +(\S.*)", re.I)
_BESIDE = re.compile(rf"[|·•;,](?=[\s*_]*(?:{_KEY})[*_ ]*:)", re.I)
_TABLE_RULE = re.compile(r"\|?(?>(?:[ :]*+-++[ :]*+\|)+)[ :-]*+")
_UNTICKED, _TICKED = re.compile(r"\s*[-*+] \[ \]"), re.compile(r"^\s*[-*+] \[[xX]\]")
_ITEM = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_LISTED = re.compile(
    r"""\[[^\[\]\n]*+\]\(<?([^()<>\n]++)>?\)|"([^"\n]++)"|'([^'\n]++)'|`([^`\n]++)`"""
    r"|([^\s,;|\[\]*](?:[^,;|\[\]\n(]|\([^()\n]*+\))*)"
)
"""One item of a list: the target of a link, a quoted text, or the words up to a comma."""
_NOTHING = re.compile(r"\W*((none|null|nothing|n/?a|no( \w+)?)\b.*)?", re.I)
_ESCALATION = re.compile(rf"{_MARKS}ESCALATION(?![A-Za-z])")
_LISTS = {words.squeezed(key) for key in words.FIELDS["needs"]}
_TRIES = 50


def parse_task(text: str) -> dict[str, Any]:
    """Read the text of a task file, as `read_task` in a template does.

    Returns its `role`, `state`, `escalated`, `open`, `id`, `title` and `needs`.
    """
    document = _Document(text)
    state = words.meaning(document.status or "")
    has_entry = any(map(_ESCALATION.match, document.prose))
    escalated = state not in words.CLOSED and (state == "escalated" or has_entry)
    return {
        "role": document.role,
        "state": state,
        "escalated": escalated,
        "open": escalated or state not in (*words.CLOSED, None),
        "id": document.id,
        "title": document.title,
        "needs": list(document.items("needs")),
    }


def entry_of(text: str, path: str, *, is_yaml: bool = False) -> Entry:
    """The whole of a YAML file is read as front matter."""
    document = _Document(text, is_yaml)
    stem = os.path.splitext(os.path.basename(path))[0]
    task = Task(
        id=document.id or stem,
        title=document.title or stem,
        text=text,
        needs=document.items("needs"),
        path=path,
        status=document.status,
    )
    entry = Entry(task, path, path, blocks=document.items("blocks"))
    entry.note_priority(document.field("priority"))
    # In the body, words that are no status may be prose, as in `Status: 500 from the server`.
    if document.flag or document.field("status", 1) or words.is_known(document.status or ""):
        entry.finished = partial(_finished, text, is_yaml)
    if not text.strip():
        entry.doubts.append("it is empty, so the agents have only its name (write the task in it)")
    elif not (document.front_matter or is_yaml) and re.match(r"\s*---\s*\n\w+:", text):
        entry.doubts.append("its front matter has no end, so a field may be missed (add a ---)")
    return entry


def _finished(text: str, is_yaml: bool, done: str) -> str | None:
    """Replace the status. Its words may also be elsewhere, so each place is tried and read back."""
    document = _Document(text, is_yaml)
    old = words.first_words(document.field("status") or document.flag or "")
    new = words.in_case_of(done if document.field("status") else "true", old)
    for place in islice(re.finditer(rf"(?<![^\W_]){re.escape(old)}(?![^\W_])", text), _TRIES):
        edited = text[: place.start()] + new + text[place.end() :]
        if words.is_finished(_Document(edited, is_yaml).status):
            return edited
    return None


class _Document:
    """Front matter overrides the body, where the first mention of a field counts."""

    def __init__(self, text: str, is_yaml: bool = False) -> None:
        self.front_matter, body = (text, "") if is_yaml else split_front_matter(text)
        self.prose = [line for line in prose_lines(body) if line.strip()]
        self._places = [_yaml_fields(self.front_matter), _body_fields(self.prose)]

    def field(self, name: str, places: int = 2) -> str | None:
        """A field as it was written. With one of `places`, only the front matter is looked at."""
        keys = [words.squeezed(key) for key in words.FIELDS[name]]
        written = (fields.get(key) for fields in self._places[:places] for key in keys)
        return next((value for value in written if value and words.first_words(value)), None)

    def items(self, name: str) -> tuple[str, ...]:
        lines = (_ITEM.sub("", line) for line in (self.field(name) or "").split("\n"))
        found = (
            "".join(item).strip()
            for line in lines
            if not _NOTHING.fullmatch(line.strip())
            for item in _LISTED.findall(re.sub(r" and (?=\S*\d)", ", ", line))
        )
        return tuple(dict.fromkeys(item for item in found if re.search(r"[^\W_]", item)))

    @property
    def role(self) -> str | None:
        written = self.field("role") or ""
        is_people = re.match(r"\n|\[\W*@", written)
        return None if is_people else words.meaning(written)

    @property
    def flag(self) -> str | None:
        """A field such as `done: false`."""
        written = words.first_words(self.field("passes") or "")
        return written if written.lower() in ("true", "false") else None

    @property
    def status(self) -> str | None:
        if self.flag and self.flag.lower() == "true":
            return "done"
        return words.first_words(self.field("status") or "") or (self.flag and "todo")

    @property
    def id(self) -> str | None:
        if written := self.field("id", 1):
            return _scalar(written)
        found = re.fullmatch(r"\W*([\w.-]*\d\w*)\W*", (self.field("id") or "")[:100])
        return found[1] if found else None

    @property
    def title(self) -> str:
        others = "".join(line for line in self.prose if not _FIELD.match(line.rstrip()))
        return first_line(_scalar(self.field("title") or "")) or first_line(others)


def _scalar(written: str) -> str:
    """The text of a YAML value, which may be quoted, or folded over several lines."""
    text = " ".join(re.sub(r"\A[|>][+-]?\n", "", written).split())
    if quoted := re.fullmatch(r"""(["'])(.*)\1""", text):
        return quoted[2].replace("''", "'") if quoted[1] == "'" else quoted[2].replace('\\"', '"')
    return text


def _yaml_fields(front_matter: str) -> dict[str, str]:
    """Read the top-level fields with the lines below them. The last of a repeated key counts."""
    lines = [line for line in front_matter.split("\n") if line.strip()[:1] not in ("", "#")]
    indent = len(lines[0]) - len(lines[0].lstrip()) if lines else 0
    fields: dict[str, list[str]] = {}
    key, value = "", list[str]()
    for line in lines:
        if field := _YAML_FIELD.match(line, indent):
            key, line = words.squeezed(field[1]), field[2]
            value = fields[key] = []
        # `#12` would be a comment to YAML, but whoever wrote it meant a task.
        comment = r"(?:^|\s)#(?!\d).*" if key in _LISTS else r"(?:^|\s)#.*"
        value.append((line if key in ("title", "id") else re.sub(comment, "", line)).strip())
    return {key: "\n".join(value) for key, value in fields.items()}


def _body_fields(lines: list[str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    lines = list(_one_field_a_line(lines))
    for at, line in enumerate(lines):
        field = _FIELD.match(line.rstrip()) or _SENTENCE.match(line)
        if not field or (key := words.squeezed(field[1])) in fields:
            continue
        value = field[2] if words.first_words(field[2] or "") else _below(lines, at, key in _LISTS)
        if key in _LISTS or words.first_words(value):
            fields[key] = value.strip()
    return fields


def _below(lines: list[str], at: int, is_list: bool) -> str:
    """The value of a field whose own line has none, such as a heading."""
    rest = (lines[below] for below in range(at + 1, len(lines)))
    if is_list and _ITEM.match("".join(lines[at + 1 : at + 2])):
        items = takewhile(lambda line: _ITEM.match(line) and not _FIELD.match(line), rest)
        return "\n".join(map(str.strip, items))
    following = next((line for line in rest if not _UNTICKED.match(line) or _FIELD.match(line)), "")
    is_other = ":" in following and (_FIELD.match(following) or not lines[at].startswith("#"))
    return "" if following.startswith("#") or is_other else _TICKED.sub("", following)


def _one_field_a_line(lines: list[str]) -> Iterator[str]:
    """Split fields that share a line, or are the columns of a table, into a line each."""
    for line, rule, row in zip(lines, [*lines[1:], ""], [*lines[2:], "", ""], strict=False):
        if _TABLE_RULE.fullmatch(rule.strip()):
            names, values = (text.strip().strip("|").split("|") for text in (line, row))
            yield from (f"{name}: {value}" for name, value in zip(names, values, strict=False))
        yield from _BESIDE.split(line)
