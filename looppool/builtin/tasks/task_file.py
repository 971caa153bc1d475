"""Task files, as people and models write them. No part of one has to be valid YAML."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from looppool import markdown_lines, split_front_matter

_KEYS = {"role": ("role", "assignee", "assigned to"), "state": ("state", "status")}
_SPELLINGS = {
    "implementer": "implementor",
    "to do": "todo",
    **dict.fromkeys(("in review", "needs review", "ready for review", "awaiting review"), "review"),
    "canceled": "cancelled",
    "complete": "done",
    "completed": "done",
}
_CLOSED = ("done", "cancelled")

_KEY = "|".join(key.replace(" ", "[ _-]") for keys in _KEYS.values() for key in keys)
# Before 3.11.5, Python gets `(?:…)*+` wrong, so an atomic group stands for it here.
_MARKS = r"(?>(?:[\s#*_+\[\]|-]|\d+[.)]|(?<=\[)[xX]\])*)"
"""The Markdown punctuation of lists, headings, tables and emphasis that may precede a field."""
_YAML_FIELD = re.compile(rf"^([ \t]*)[\"']?({_KEY})[\"']?[ \t]*:(.*)", re.I | re.M)
_FIELD = re.compile(rf"{_MARKS}({_KEY})[*_ \t]*(?:[:|](.*)|#*$)", re.I)
_BESIDE = re.compile(rf"[|·•;,](?=[\s*_]*(?:{_KEY})[*_ ]*:)", re.I)
_TABLE_RULE = re.compile(r"\|?(?>(?:[ :]*+-++[ :]*+\|)+)[ :-]*+")
_UNTICKED, _TICKED = re.compile(r"\s*[-*+] \[ \]"), re.compile(r"^\s*[-*+] \[[xX]\]")
_VALUE = re.compile(r"[\W_]*+(\w+(?:[ \t-]\w+)*)")
_COMMENT = re.compile(r"`[^`\n]*`|(<!--)")
_ESCALATION = re.compile(rf"{_MARKS}ESCALATION(?![A-Za-z])")


def parse_task(text: str) -> dict[str, Any]:
    """Read a task's fields. Front matter overrides the body, where the first mention counts."""
    front_matter, body = split_front_matter(text)
    prose = [line for line in prose_lines(body) if line.strip()]
    places = [_yaml_fields(front_matter), _body_fields(prose)]
    role, state = (
        next((fields[key] for fields in places for key in keys if key in fields), None)
        for keys in _KEYS.values()
    )
    has_entry = any(map(_ESCALATION.match, prose))
    escalated = state not in _CLOSED and (state == "escalated" or has_entry)
    is_open = escalated or state not in (*_CLOSED, None)
    return {"role": role, "state": state, "escalated": escalated, "open": is_open}


def _yaml_fields(front_matter: str) -> dict[str, str]:
    """Read the top-level fields. As in YAML, the last of a repeated key counts."""
    first = re.search(r"^([ \t]*)[^\s#]", front_matter, re.M)
    found = (
        (key, _value(re.sub(r"(?:^|\s)#.*", "", written)))
        for indent, key, written in _YAML_FIELD.findall(front_matter)
        if first and indent == first[1]
    )
    return {_plain(key): value for key, value in found if value}


def _body_fields(lines: list[str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    lines = [line for line in lines if not _UNTICKED.match(line) or _FIELD.match(line.rstrip())]
    lines = list(_one_field_a_line(lines))
    for line, following in pairwise([*lines, ""]):
        if not (field := _FIELD.match(line.rstrip())):
            continue
        is_other = ":" in following and (_FIELD.match(following) or not line.startswith("#"))
        below = "" if following.startswith("#") or is_other else following
        if value := _value(field[2] or "") or _value(_TICKED.sub("", below)):
            fields.setdefault(_plain(field[1]), value)
    return fields


def _one_field_a_line(lines: list[str]) -> Iterator[str]:
    """Split fields that share a line, or are the columns of a table, into a line each."""
    for line, rule, row in zip(lines, [*lines[1:], ""], [*lines[2:], "", ""], strict=False):
        if _TABLE_RULE.fullmatch(rule.strip()):
            names, values = (text.strip().strip("|").split("|") for text in (line, row))
            yield from (f"{name}: {value}" for name, value in zip(names, values, strict=False))
        yield from _BESIDE.split(line)


def _value(text: str) -> str | None:
    """Take the words that a value begins with: `**Implementor** (backend)` is `implementor`."""
    words = _VALUE.match(text)
    value = words[1].strip("_").lower() if words else ""
    return None if value in ("", "null", "none") else _SPELLINGS.get(_plain(value), value)


def _plain(words: str) -> str:
    return re.sub(r"[\s_-]+", " ", words.lower())


def prose_lines(body: str) -> Iterator[str]:
    """Yield the lines outside code fences, without their HTML comments."""
    in_comment = False
    for line, is_prose in markdown_lines(body):
        kept, at = [], 0
        while at < len(line) and (is_prose or in_comment):
            if in_comment:
                closing = line.find("-->", at)
                in_comment = closing < 0
                at = len(line) if in_comment else closing + len("-->")
            elif opening := next((hit for hit in _COMMENT.finditer(line, at) if hit[1]), None):
                kept.append(line[at : opening.start()])
                at, in_comment = opening.end(), True
            else:
                kept.append(line[at:])
                break
        yield "".join(kept)


_PATH = re.compile(r"(?<![\w./-])(?>(?:[\w.-]*+/)*?tasks/)[\w./-]+\.md\b")
_NUMBERED = re.compile(r"\d+[-_ ]\D")


def task_files(board: str, project: Path) -> list[tuple[str, str]]:
    """List the folder and the name of each task that a board may mention without its folder."""
    folders = ["tasks", os.path.join(os.path.dirname(os.path.dirname(board)), "tasks")]
    return [
        (folder, str(file.relative_to(project / folder)))
        for folder in dict.fromkeys(folders)
        for file in (project / folder).glob("**/*.md")
    ]


def mentioned_tasks(text: str, board: str, files: list[tuple[str, str]]) -> list[str]:
    """List the paths that may be tasks, in text order. A task is Markdown in a `tasks` folder."""
    text = unquote(text).replace("\\_", "_").replace("\\", "/")
    beside = os.path.dirname(board)
    found = [
        (path.start(), os.path.join(start, path[0]))
        for path in _PATH.finditer(text)
        for start in ("", beside)
    ]
    found += ((at, f"{folder}/{name}") for folder, name in files for at in _places(name, text))
    return [path for _, path in sorted(found)]


def _places(name: str, text: str) -> Iterator[int]:
    """Yield each offset that names a task. Its folder is optional, as is `.md` if numbered."""
    stem = name.removesuffix(".md")
    if stem in text:
        ending = r"(?:\.md)?" if _NUMBERED.match(stem) else r"\.md"
        pattern = rf"(?:(?<=tasks/)|(?<![^\W_]|[./-])){re.escape(stem)}{ending}(?![^\W_]|[-_.]\w)"
        yield from (mention.start() for mention in re.finditer(pattern, text))
